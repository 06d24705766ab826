"""Votes among open answers, as the graders read them."""

import json
from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from medqa_pipeline.analysis.draws import draws_of, vote_shares
from medqa_pipeline.core.items import Item, NumberKey, Question, TextKey
from medqa_pipeline.core.replies import Reply
from medqa_pipeline.core.scores import Reporting, Shown, sample_draws
from medqa_pipeline.grading.graders import Grading
from medqa_pipeline_tests.analysis.simulated import plain_items, scores_of
from medqa_pipeline_tests.study import served

WORDS = ["Pneumonia", "It is pneumonia.", "Tuberculosis", "The diagnosis is tuberculosis.", "Pulmonary tuberculosis"]
WORDS += ["No pneumonia", "Left lung", "Right lung", "Nodules", "A nodule", "Yes", "No", "I cannot tell."]
NUMBERS = ["71.4", "71.43", "About 71.429 mg", "90", "90 mg", "0.09 g", "2.5 cm", "25 mm", "1/2", "I cannot tell."]
TEXT_KEYS = [TextKey(text) for text in ("pneumonia", "tuberculosis", "left lung", "nodule", "yes", "cannot tell")]
NUMBER_KEYS = [NumberKey(f"{n} {unit or ''}", n, unit, 0.01) for n, unit in [(71.4, None), (90, "mg"), (25, "mm")]]


def vote(replies, key):
    """Return the place of the winning reply, and each reply's confidence."""
    item = Item("q", Question("What is it?", (), "en"), key)
    scored = [Grading().grader_for(key).score(item, Shown(), Reply(reply, "stop"), {}) for reply in replies]
    columns = {name: [getattr(one, name) for one in scored] for name in ("outcome", "value", "choice", "answer_read")}
    scores = scores_of("A", *"A" * len(replies), **columns)
    draws = draws_of(plain_items("A"), scores, Reporting(), len(replies))
    won = [draws[draw, "without_image"].won[0] for draw in sample_draws(len(replies))]
    return np.argmax(won), np.nan_to_num(vote_shares(scores, len(replies))).tolist()


def drawn(replies, keys):
    two_keys = st.lists(st.sampled_from(range(len(keys))), min_size=2, max_size=2, unique=True)
    return st.tuples(
        st.lists(st.sampled_from(replies), min_size=3, max_size=7), two_keys.map(lambda at: [keys[n] for n in at])
    )


@settings(derandomize=True, max_examples=50, deadline=None)
@given(drawn(WORDS, TEXT_KEYS) | drawn(NUMBERS, NUMBER_KEYS))
def test_no_vote_and_no_confidence_changes_with_the_key(case):
    replies, (one, other) = case
    assert vote(replies, one) == vote(replies, other)


def test_differing_words_and_roundings_vote_together_and_have_one_winner_under_either_key(study, server):
    words = ["Pneumonia", "Pneumonia", "Tuberculosis", "It is tuberculosis.", "The diagnosis is tuberculosis"]
    numbers = ["90", "90", "71.4", "71.43", "71.429"]
    keys = {"pneumonia": words, "tuberculosis": words, "90": numbers, "71.4": numbers}
    rows = [
        {"id": str(n), "question": f"Case {n}: what is it?", "answer": key, "topic": f"key {key}"}
        | ({"tolerance": 1} if draws is numbers else {})
        for n, (key, draws) in enumerate(keys.items())
    ]
    asked_before = Counter()

    def answer(asked):
        asked_before[asked.number] += 1
        return list(keys.values())[asked.number][asked_before[asked.number] - 1]

    server.answer = answer
    study.write("q.jsonl", "\n".join(map(json.dumps, rows)))
    study.configure({"m": served(server, samples=5, temperature=1)}, exam={"source": "q.jsonl", "strata": ["topic"]})
    assert study.steps() == []
    votes = "SELECT slice_value, value FROM metrics WHERE (metric, slice, language) = ('score_vote', 'topic', 'all')"
    assert dict(study.sql(votes)) == {"key pneumonia": 0, "key tuberculosis": 1, "key 90": 0, "key 71.4": 1}
    confidences = "SELECT DISTINCT list(confidence ORDER BY confidence) FROM scores GROUP BY item_id"
    assert study.sql(confidences) == [([0.4, 0.4, 0.6, 0.6, 0.6],)]
