"""The graders on published replies and keys."""

import json
import runpy

import pyarrow.parquet as pq

from medqa_pipeline.core.items import NumberKey
from medqa_pipeline.grading.keys import key_of
from medqa_pipeline_tests.conftest import ROOT
from medqa_pipeline_tests.grading.graded import graded


def test_the_graders_agree_with_the_labels(shared_data):
    script = runpy.run_path(str(ROOT / "perf/grader_accuracy.py"))
    rows = script["graded_rows"](shared_data)
    for is_open, count, least in ((True, 261, 0.94), (False, 346, 0.98)):
        part = [row for row in rows if (row["kind"] == "open") == is_open]
        agreement, _, wrongly_credited = script["figures"](part)
        assert (len(part), agreement >= least, wrongly_credited <= 0.01) == (count, True, True)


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
