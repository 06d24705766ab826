"""What holds of every open answer, on generated replies."""

from datetime import date

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from medqa_pipeline.analysis.draws import vote_groups
from medqa_pipeline.core.items import DateKey, NumberKey, TextKey
from medqa_pipeline.grading.languages import LANGUAGES
from medqa_pipeline_tests.grading.graded import graded

QUICK = settings(derandomize=True, max_examples=150, deadline=None, database=None)
KEYS = st.sampled_from(
    [
        "spleen",
        "left lower lobe",
        "chest x-ray",
        "pneumonia, effusion",
        "5 cm",
        "T2-weighted",
        "non-contrast CT",
        "no acute findings",
        "yes",
        "no",
        "two",
        "none",
    ]
)


@QUICK
@given(
    KEYS,
    st.sampled_from(
        ["not {}", "Not {}.", "It is not {}.", "Answer: not {}", "The answer is not {}.", "I don't think it is {}."]
    ),
)
def test_not_before_the_key_never_earns_credit(key, form):
    assert graded(form.format(key), key, question="What is shown?").outcome != "correct"


@QUICK
@given(KEYS, KEYS, st.sampled_from(["{} or {}", "It is either {} or {}.", "Answer: {} or {}"]))
def test_two_answers_joined_by_or_earn_nothing_for_either(first, second, form):
    assume(first != second and len({first, second} & {"yes", "no", "none", "two", "5 cm"}) == 0)
    assert "correct" not in {graded(form.format(first, second), key).outcome for key in (first, second)}


@QUICK
@given(
    KEYS,
    st.sampled_from(["{}", "{}.", "**{}**", "The answer is {}.", "<think>It is not {0}.</think>{0}"]),
    st.sampled_from([str.upper, str.title, str.lower]),
)
def test_the_key_is_right_in_any_case_and_dress(key, form, case):
    assert graded(form.format(case(key)), key, question="What is shown?").outcome == "correct"


@QUICK
@given(st.text(max_size=60), st.text(max_size=20), st.text(max_size=30), st.sampled_from([*LANGUAGES, "it", "xx"]))
def test_any_text_gets_a_consistent_score(reply, key, question, language):
    score = graded(reply, key, language, question)
    assert 0 <= score.exact_match <= score.token_f1 <= 1
    assert score.outcome in ("correct", "incorrect", "undecided", "no_answer")


PIECES = (
    *(
        "left",
        "Right",
        "spleen",
        "pneumonia",
        "CT",
        "yes",
        "No",
        "not",
        "sí",
        "maybe",
        "inconclusive",
        "or",
        "is",
        "the",
    ),
    *("5", "cm", "70 mL", "0.5", "two", "%", "03/07/2025", "Answer:", ".", ",", "\n", "Wait,", "cannot be determined"),
)
REPLIES = st.lists(st.sampled_from(PIECES), min_size=1, max_size=7).map(" ".join)
QUESTIONS = st.sampled_from(
    ["Which lung?", "Is there pneumonia?", "Is it left or right?", "How many are there?", "What is its size in mm?", ""]
)
TEXT_KEYS = [TextKey(key) for key in ("left", "spleen", "yes", "sí", "maybe", "none", "two", "5 cm", "2025-03-07")]
NUMBER_KEYS = [NumberKey("5", 5), NumberKey("50", 50, "mm", 1), NumberKey("70", 70, "mL"), NumberKey("5", 5, "%")]
DATE_KEYS = [DateKey(text, date(2025, 3, 7)) for text in ("03/07/2025", "07/03/2025", "2025-03-07")]


@settings(QUICK, max_examples=150)
@given(st.lists(REPLIES, min_size=3, max_size=3), QUESTIONS, st.sampled_from(["stop", "length"]))
def test_no_reading_and_no_vote_changes_with_the_key(replies, question, finish):
    for keys in ([*TEXT_KEYS, *map(TextKey, replies)], NUMBER_KEYS, DATE_KEYS):
        readings = {
            tuple(graded(reply, key, question=question, finish=finish).answer_read for reply in replies) for key in keys
        }
        assert len(readings) == 1
        voting = [reading for reading in readings.pop() if reading is not None]
        assert set(vote_groups(voting)) <= set(voting)


@pytest.mark.parametrize("filler", [" ", "left ", "\\boxed{", "1,"])
def test_a_long_degenerate_reply_is_read_to_its_end(filler):
    assert graded(filler * (200_000 // len(filler)) + "\nAnswer: liver", "liver").outcome == "correct"
