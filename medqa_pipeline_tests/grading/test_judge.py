import pytest

from medqa_pipeline.core.items import ChoiceKey, NumberKey, TextKey
from medqa_pipeline.grading.judge import judge_prompt, judged_outcome
from medqa_pipeline.grading.keys import key_of
from medqa_pipeline_tests.grading.graded import item_of


@pytest.mark.parametrize(
    ("verdict", "outcome"),
    [
        ("CORRECT", "correct"),
        ("**Incorrect.**", "incorrect"),
        ("Verdict: correct", "correct"),
        ('{"verdict": "INCORRECT"}', "incorrect"),
        ("Correct side, wrong organ. INCORRECT", "incorrect"),
        ("Incorrect spelling, but the same organ: CORRECT", "correct"),
        ("Both name the same organ.\n\nCORRECT", "correct"),
        ("CORRECT - though the spelling is incorrect.", "correct"),
        ("INCORRECT. The correct answer is the spleen.", "incorrect"),
        ("Incorrect. The spleen would be correct.", "incorrect"),
        ("The reply is correct.", "correct"),
        ("The reply is not correct.", "incorrect"),
        ("It is NOT CORRECT.", "incorrect"),
        ("<think>CORRECT? No.</think>INCORRECT", "incorrect"),
        ("NO ANSWER", "no_answer"),
        ("The reply declines, so: NO ANSWER", "no_answer"),
        ("Correct side, wrong organ.", None),
        ("The side is correct, but the organ differs.", None),
        ("The correct answer is the spleen.", None),
        ("CORRECT or INCORRECT", None),
        ("Hmm", None),
        ("", None),
    ],
)
def test_the_verdict_is_the_judges_conclusion(verdict, outcome):
    assert judged_outcome(item_of("spleen"), verdict, "stop") == outcome


def test_a_judge_that_was_cut_off_or_blocked_has_no_verdict_unless_it_began_with_one():
    item = item_of("spleen")
    assert judged_outcome(item, "At first I would say CORRECT. However the", "length") is None
    assert judged_outcome(item, "CORRECT. Both name the", "length") == "correct"
    assert judged_outcome(item, "CORRECT", "blocked") is None


def test_for_options_and_numbers_the_judge_only_reads():
    choice, number = item_of(ChoiceKey("B"), options=("gout", "lupus")), item_of(NumberKey("14", 14))
    assert [judged_outcome(choice, said, "stop") for said in ("B", "A", "It names none.\nNO ANSWER", "Hmm")] == [
        *("correct", "incorrect", "no_answer", None)
    ]
    assert judged_outcome(number, "14 mEq/L", "stop") == "correct"
    assert "14" not in judge_prompt(number, "fourteenish")


@pytest.mark.parametrize("text", ["2025-03-07", "31 weeks 2 days"])
def test_a_date_or_an_age_is_put_to_the_judge_as_its_text_would_be(text):
    assert judge_prompt(item_of(key_of(text)), "soon") == judge_prompt(item_of(text), "soon")
    assert judged_outcome(item_of(key_of(text)), "CORRECT", "stop") == "correct"


def test_the_judge_sees_the_context_and_every_accepted_answer():
    prompt = judge_prompt(item_of(TextKey("gout", ("podagra",)), "What is it?", context="His toe hurts."), "a crystal")
    assert "<question>\nHis toe hurts.\n\nWhat is it?\n</question>" in prompt
    assert "<reference>\ngout\nor\npodagra\n</reference>" in prompt
