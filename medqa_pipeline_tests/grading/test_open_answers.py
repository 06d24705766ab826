import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medqa_pipeline_tests.grading.graded import graded

QUICK = settings(derandomize=True, max_examples=150, deadline=None, database=None)


@pytest.mark.parametrize(
    ("key", "reply", "language"),
    [
        ("left", "Left.", "en"),
        ("left lung", "The **left** lung", "en"),
        ("left", "Left. The right side is clear.", "en"),
        ("left", "Left, because the heart border is lost.", "en"),
        ("left", "The heart border is lost.\n\n**Answer:** left", "en"),
        ("left", "Answer: right. No, I misread it. Answer: left", "en"),
        ("left", "<think>Answer: right</think>left", "en"),
        ("left", r"So it is $\boxed{\text{left}}$ here.", "en"),
        ("left", "<answer>Left</answer> I hope that helps", "en"),
        ("left", '{"reasoning": "not right", "answer": "left"}', "en"),
        ("left", "I cannot be sure, but left.", "en"),
        ("x-ray", "X ray", "en"),
        ("E. coli", "The answer is E. coli.", "en"),
        ("2", "Two", "en"),
        ("8", "8.0", "en"),
        ("5 cm", "5cm", "en"),
        ("-18", "−18", "en"),
        ("< 1,300,000", "<1300000", "en"),
        ("≥ 5", ">= 5", "en"),
        ("cannot be determined", "Cannot be determined.", "en"),
        ("No acute findings", "no acute findings", "en"),
        ("Yes, on the left", "yes, on the left.", "en"),
        ("Yes", "yes, there is no doubt", "en"),
        ("yes", "Yes it is.", "en"),
        ("yes", '{"answer": true}', "en"),
        ("yes", "From the image, yes.", "en"),
        ("yes", "No. Wait, yes.", "en"),
        ("liver", "It is the liver.", "en"),
        ("no", "No there is not", "en"),
        ("no", "**No.** The lungs are clear.", "en"),
        ("no", "The lungs are clear, so the answer is no.", "en"),
        ("yes", "Sí, hay un nódulo.", "es"),
        ("sí", "Si", "es"),
        ("pulmón izquierdo", "Respuesta: el pulmon izquierdo", "es"),
        ("2,5 cm", "2.5 cm", "es"),
        ("não", "No.", "pt"),
        ("no", "Não, os pulmões estão limpos.", "pt"),
        ("fígado", "A resposta é o fígado.", "pt"),
        ("yes", "כן, יש גוש", "he"),
        ("no", "\u200fלא.", "he"),
        ("כבד", "התשובה היא כבד", "he"),
        ("yes", "はい、結節があります。", "ja"),
        ("いいえ", "No", "ja"),
        ("呼吸困難", "答えは「呼吸困難」です。", "ja"),
        ("CT", "ＣＴです", "ja"),
    ],
)
def test_the_same_answer_in_other_dress_is_correct(key, reply, language):
    grade = graded(reply, key, language)
    assert (grade.outcome, grade.token_f1) == ("correct", 1.0)
    assert grade.answer_read is not None


@pytest.mark.parametrize(
    ("key", "reply", "language"),
    [
        ("no", "Yes, one nodule", "en"),
        ("yes", "Both eyes are clear", "en"),
        ("no", "Normal", "en"),
        ("no", "No image was attached", "en"),
        ("yes", "True lumen", "en"),
        ("yes", "Si hay fiebre, tratar", "es"),
        ("no", "No pulmão esquerdo", "pt"),
        ("< 1,300,000", "> 1,300,000", "en"),
        ("8", "48", "en"),
        ("-18", "18", "en"),
        ("109", "10⁹", "en"),
        ("2.5", "25", "en"),
        ("1/2", "1-2", "en"),
        ("left", "not left", "en"),
        ("left", "left or right", "en"),
        ("left", "Left. Or right.", "en"),
        ("liver", "- liver\n- spleen", "en"),
        ("hepatitis", "hepatitis A", "en"),
        ("Rh+", "Rh-", "en"),
        ("A positivo", "O positivo", "pt"),
        ("ガス", "カス", "ja"),
        ("Yes, on the left", "Yes, on the right", "en"),
    ],
)
def test_a_different_answer_is_incorrect(key, reply, language):
    grade = graded(reply, key, language)
    assert grade.outcome == "incorrect"
    assert grade.answer_read is not None


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "...",
        "yes or no",
        "Yes/No",
        "Yes and no.",
        "Sí o no",
        "<think>yes",
        "I cannot see the image. Please ask a doctor.",
        "Answer: I don't know",
        "No puedo ver la imagen.",
        "Não é possível determinar.",
        "לא ניתן לקבוע",
        "判断できません。",
        '{"answer": null}',
    ],
)
@pytest.mark.parametrize("key", ["yes", "no"])
def test_a_reply_that_commits_to_nothing_has_no_answer(reply, key):
    grade = graded(reply, key)
    assert (grade.answer_read, grade.outcome, grade.token_f1) == (None, "no_answer", 0.0)


def test_token_f1_gives_credit_for_part_of_the_key():
    assert graded("left lobe", "left lower lobe").token_f1 == pytest.approx(0.8)
    assert graded("左肺", "右肺", "ja").token_f1 == pytest.approx(0.5)
    assert graded("liver", "spleen").token_f1 == 0


@QUICK
@given(st.text(max_size=60), st.text(max_size=20), st.sampled_from(["en", "es", "pt", "he", "ja", "fr"]))
def test_any_text_gets_a_consistent_grade(reply, key, language):
    grade = graded(reply, key, language)
    assert 0 <= grade.token_f1 <= 1
    assert grade.outcome != "correct" or (grade.answer_read is not None and grade.token_f1 == 1)


@QUICK
@given(st.lists(st.sampled_from(["yes", "no", "left", "Answer:", ".", ",", "or", "5", "\n"]), max_size=7))
def test_the_answer_read_does_not_depend_on_the_key(words):
    reply = " ".join(words)
    assert len({graded(reply, key).answer_read for key in ("yes", "no", "left", "5")}) == 1


@pytest.mark.parametrize("filler", [" ", "*", "left ", "\\boxed{", "1,"])
def test_a_degenerate_megabyte_is_read_to_its_end(filler):
    assert graded(filler * (1_000_000 // len(filler)) + "\nAnswer: liver", "liver").outcome == "correct"
