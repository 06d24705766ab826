"""The graders on published replies and keys."""

import json
import runpy
from collections import defaultdict

import pyarrow.parquet as pq
import pytest

from medqa_pipeline.core.items import NumberKey
from medqa_pipeline.grading.dates import key_of
from medqa_pipeline_tests.conftest import ROOT
from medqa_pipeline_tests.grading.graded import graded


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(ROOT / "perf/grader_accuracy.py"))


def test_no_wrong_reply_is_credited_and_few_right_ones_are_called_incorrect(shared_data, script):
    outcomes = defaultdict(list)
    for row in script["graded_rows"](shared_data):
        outcomes[row["kind"], row["label"] in ("correct", "same", "narrower")].append(row["score"].outcome)
        if row["kind"] not in ("open", "diagnosis"):
            assert row["score"].outcome == row["label"], row["reply"]
    for kind in ("open", "diagnosis"):
        assert len(outcomes[kind, False]) > 150
        assert "correct" not in outcomes[kind, False]
        assert outcomes[kind, True].count("incorrect") <= 0.02 * len(outcomes[kind, True])
    assert outcomes["open", True].count("correct") >= 0.75 * len(outcomes["open", True])


def test_ranked_lists_are_read_as_labelled_and_never_ranked_too_high(shared_data, script):
    lists = script["ranked_rows"](shared_data)
    assert sum(row["read"] == row["entries"] for row in lists) >= 0.95 * len(lists) > 0
    assert [row["id"] for row in lists if script["is_too_high"](row)] == []


def test_each_key_of_vqa_rad_and_slake_is_right_and_neither_its_denial_nor_its_question_is(shared_data):
    files = ("vqa-rad/VQA_RAD Dataset Public.json", "slake/test.json")
    rows = [row for name in files for row in json.loads((shared_data / name).read_bytes())]
    questions = {(str(row["answer"]), row.get("q_lang", "en")): row["question"] for row in rows}
    assert len(questions) > 700
    for (key, language), question in questions.items():
        replies = (key, {"en": "not ", "zh": "不是"}[language] + key, question)
        credited = [graded(reply, key, language, question).outcome == "correct" for reply in replies]
        assert credited == [True, False, False], key


def test_medcalcs_own_answers_and_worked_solutions_are_right(shared_data):
    rows = pq.read_table(shared_data / "medcalc/test-00000-of-00001.parquet").to_pylist()
    for row in {row["Calculator Name"]: row for row in rows}.values():
        text, question = row["Ground Truth Answer"], row["Question"]
        key = key_of(text, "en", question) or NumberKey(
            text, float(text), lower=float(row["Lower Limit"]), upper=float(row["Upper Limit"])
        )
        for reply in (text, row["Ground Truth Explanation"]):
            assert graded(reply, key, question=question).outcome == "correct", row["Calculator Name"]
