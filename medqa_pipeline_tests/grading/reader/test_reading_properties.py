"""What holds of the reply reader for any reply, however odd or long."""

from string import ascii_uppercase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medqa_pipeline.core.replies import without_reasoning
from medqa_pipeline.grading.reader import SUPPORTED, read_choice
from medqa_pipeline.grading.reader.markup import plain
from medqa_pipeline.prompting.controls import can_rotate

QUICK = settings(derandomize=True, max_examples=100, deadline=None, database=None)
NAMES = ("Pneumonia", "Bronchiectasis", "Sarcoidosis", "Asthma", "Gout", "Lupus", "Acne", "Rickets", "Scurvy", "Mumps")
PIECES = [
    *"ABCDEIacgבג .,:()[]*\n?\"'-{}İß①。120جو項项번",
    *("The answer is ", " or ", " and ", "not ", "if ", " is wrong", "Wait, ", "Asthma", "Gout", "正解は", "\\boxed{"),
    *("<think>", "</think>", '{"answer": ', "option ", "\nQuestion:", "**", "答案", "정답은 "),
]
replies = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
languages = st.sampled_from(sorted({*SUPPORTED, "it"}))
FRAMES = [
    ("en", "{letter}"),
    ("en", "**{letter}. {text}**"),
    ("en", "Answer: {letter}"),
    ("en", "The answer is {text}."),
    ("en", "The answer is {letter} since it fits."),
    ("en", "The answer is {letter} for this man."),
    ("en", "{small} is right because a rash is seen"),
    ("en", "It fits. The correct option is ({letter}), given the signs."),
    ("en", "The answer is option {number}."),
    ("es", "La respuesta correcta es la {letter}."),
    ("pt", "A resposta é a letra {letter}."),
    ("fr", "La bonne réponse est la {letter}."),
    ("de", "Antwort {letter} ist richtig."),
    ("he", "התשובה הנכונה היא {letter}."),
    ("ar", "الإجابة الصحيحة هي {letter}"),
    ("zh", "故选{letter}。"),
    ("ja", "正解は{letter}です。"),
    ("ko", "정답은 {letter}입니다."),
    ("it", "Risposta: {letter}"),
]
DENIALS = {
    "en": "It is not {}.",
    "es": "No es la {}.",
    "pt": "Não é a {}.",
    "fr": "Ce n'est pas la {}.",
    "de": "Es ist nicht {}.",
    "he": "זה לא {}.",
    "ar": "الإجابة ليست {}.",
    "zh": "不是{}。",
    "ja": "{}ではありません。",
    "ko": "{}는 아닙니다.",
    "it": "Non è {}.",
}


@QUICK
@given(replies, st.lists(replies, max_size=10) | st.just(NAMES), replies, st.booleans(), languages)
def test_a_choice_is_always_among_the_options(reply, options, question, truncated, language):
    reading = read_choice(reply, options, question, truncated=truncated, language=language)
    letters = reading.choice.split(",") if reading.choice else []
    assert letters == sorted(set(letters) & set(ascii_uppercase[: len(options)]))
    assert reading.rule
    assert len(reading.passage) <= 200


@QUICK
@given(st.lists(replies | st.sampled_from(NAMES), min_size=2, max_size=6), replies)
def test_whether_a_question_rotates_does_not_depend_on_its_rotation(options, question):
    assert can_rotate(options[1:] + options[:1], question) == can_rotate(options, question)
    assert not can_rotate([*options, "None of the above"], question)


@pytest.mark.parametrize(("language", "frame"), FRAMES)
def test_no_letter_is_favoured(language, frame):
    for number, (letter, text) in enumerate(zip(ascii_uppercase, NAMES, strict=False), 1):
        reply = frame.format(letter=letter, small=letter.lower(), text=text, number=number)
        assert read_choice(reply, NAMES, language=language).choice == letter


@pytest.mark.parametrize("pair", ["()", "[]", "{}", "<>", "（）", "【】", "「」", "《》", "〈〉", "〔〕", "«»", "⟨⟩"])
@pytest.mark.parametrize("lead", ["", "Answer: ", "It fits well. The answer is "])
def test_any_brackets_may_hold_any_letter(lead, pair):
    for letter in ascii_uppercase[: len(NAMES)]:
        for written in (letter, letter.lower()):
            assert read_choice(lead + pair[0] + written + pair[1], NAMES).choice == letter


@pytest.mark.parametrize("language", sorted({*SUPPORTED, "it"}))
def test_a_denied_option_is_never_the_choice(language):
    for named in (*ascii_uppercase[: len(NAMES)], *NAMES):
        assert read_choice(DENIALS[language].format(named), NAMES, language=language).choice is None


@QUICK
@given(replies, st.sampled_from("ABCD"), st.sampled_from("ABCD"))
def test_an_invented_question_never_changes_the_choice(question, letter, other):
    reply = f"The answer is {letter}.\n\nQuestion: {question.replace('think>', '')}\nThe answer is {other}."
    assert read_choice(reply, NAMES).choice == letter


@QUICK
@given(replies.filter(lambda text: "think>" not in text), replies.filter(lambda text: "think>" not in text))
def test_reasoning_never_changes_the_choice(thought, reply):
    assert read_choice(f"<think>{thought}</think>{reply}", NAMES).choice == read_choice(reply, NAMES).choice


@QUICK
@given(replies)
def test_being_cut_off_can_only_take_a_choice_away(reply):
    assert read_choice(reply, NAMES, truncated=True).choice in (None, read_choice(reply, NAMES).choice)


@QUICK
@given(replies)
def test_plain_text_keeps_every_position(reply):
    assert len(plain(reply).lower()) == len(reply)


@QUICK
@given(replies)
def test_no_reasoning_tag_is_left(reply):
    assert "<think>" not in without_reasoning(reply)


@pytest.mark.parametrize(
    "filler", [" ", "\n", "*", "(", "A ", "Answer: N/A. ", "not ", "The answer is ", "\\boxed{", "正解は", "</think>"]
)
def test_a_degenerate_megabyte_is_read_to_its_end(filler):
    body = "So " + filler * (1_000_000 // len(filler))
    assert read_choice(f"{body}.\nAnswer: C", NAMES[:4]).choice == "C"


def test_a_megabyte_of_repeated_answers_ends_in_its_last():
    assert read_choice("On reflection the answer is B, for many reasons. " * 20_000 + "Answer: C", NAMES).choice == "C"


def test_an_answer_between_two_loops_is_found():
    assert read_choice("B " * 5000 + "\nAnswer: C\n" + "D " * 5000, NAMES).choice == "C"


def test_deeply_nested_json_has_no_choice():
    assert read_choice('{"answer":' * 100_000, NAMES).choice is None
