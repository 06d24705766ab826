import pytest

from medqa_pipeline.core.items import ChoiceKey, NumberKey, TextKey, Turn
from medqa_pipeline.core.replies import Reply
from medqa_pipeline.core.scores import Shown
from medqa_pipeline.grading.dates import key_of
from medqa_pipeline.grading.graders import Grading
from medqa_pipeline_tests.grading.graded import item_of

GOUT = item_of(ChoiceKey("B"), "Which is it?", options=("gout", "lupus"))
PLAIN = Shown()


def judged_outcome(item, said, finish="stop", shown=PLAIN, **grading):
    verdict = Grading(**grading).grader_for(item.key).read_verdict(item, shown, Reply(said, finish))
    return verdict and verdict.word


def judge_prompt(item, reply, shown=PLAIN, **grading):
    [asked] = Grading(**grading).grader_for(item.key).judge_prompts(item, shown, Reply(reply)).values()
    return asked.prompt.text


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
        ('{"correct": false}', "incorrect"),
        ('```json\n{"explanation": "It is correct. CORRECT", "correct": false}\n```', "incorrect"),
        ('{"reason": "Not the incorrect one.", "criteria_met": true}', "correct"),
        ('{"correct": "false"}', None),
        ('{"correct": true, "verdict": "INCORRECT"}', None),
        ('{"correct": true} {"correct": false}', None),
        ('{"correct": tr', None),
        ("correct: no", "incorrect"),
        ("CORRECT = false", "incorrect"),
        ("Correct: yes", "correct"),
        ("Incorrect: no", None),
        ("Correct? No.", None),
        ("PARTIALLY CORRECT", None),
        ("Verdict: mostly CORRECT", None),
        ("CORRECT - partly", None),
        ("CORRECT, but for the side", None),
        ("Organ: wrong\nSide: correct", None),
        ("Correct. On second thought the organ differs.", None),
        ("CORRECT\n\nWait, the organ differs.\n\nINCORRECT", None),
        ("Verdict: CORRECT\nReason: both name the spleen.", "correct"),
        ("<verdict>NO_ANSWER</verdict>", "no_answer"),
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


@pytest.mark.parametrize(
    ("said", "outcome"),
    [("B", "correct"), ("A", "incorrect"), ("It names none.\nNO ANSWER", "no_answer"), ("Hmm", None)],
)
def test_for_options_the_judge_only_reads(said, outcome):
    assert judged_outcome(GOUT, said) == outcome


def test_options_are_shown_and_read_as_the_model_saw_them():
    shown = Shown(order=[1, 0], numbered=True)
    assert "Which is it?\n1. lupus\n2. gout\n" in judge_prompt(GOUT, "Who knows", shown)
    assert judged_outcome(GOUT, "1", shown=shown) == "correct"
    assert "Which is it?" not in judge_prompt(GOUT, "Who knows", Shown(options_only=True))


def test_the_judge_sees_the_earlier_turns():
    item = item_of("gout", "And now?")
    item.question = item.question._replace(turns=(Turn("user", "My toe hurts."), Turn("assistant", "Since when?")))
    assert "user: My toe hurts.\n\nassistant: Since when?\n\nuser: And now?" in judge_prompt(item, "podagra")


def test_an_own_prompt_is_filled_in_once_and_keeps_its_other_braces():
    wording = '<<question>> | {reply} | <<reference>> | {"correct": true}'
    filled = judge_prompt(item_of("gout", "What is it?"), "It is <<reference>>", judge_prompt=wording)
    assert filled == 'What is it? | It is <<reference>> | gout | {"correct": true}'


def test_for_numbers_the_judge_only_reads():
    number = item_of(NumberKey("14", 14))
    assert judged_outcome(number, "14 mEq/L") == "correct"
    assert "14" not in judge_prompt(number, "fourteenish")


@pytest.mark.parametrize("text", ["2025-03-07", "31 weeks 2 days"])
def test_a_date_or_an_age_is_put_to_the_judge_as_its_text_would_be(text):
    assert judge_prompt(item_of(key_of(text)), "soon") == judge_prompt(item_of(text), "soon")
    assert judged_outcome(item_of(key_of(text)), "CORRECT", "stop") == "correct"


def test_the_judge_sees_the_context_and_every_accepted_answer():
    prompt = judge_prompt(item_of(TextKey("gout", ("podagra",)), "What is it?", context="His toe hurts."), "a crystal")
    assert "<question>\nHis toe hurts.\n\nWhat is it?\n</question>" in prompt
    assert "<reference>\ngout\nor\npodagra\n</reference>" in prompt
