import runpy

import numpy as np
import pytest

from medqa_pipeline.analysis.comparisons import gap_rows
from medqa_pipeline.analysis.draws import sides_of
from medqa_pipeline.analysis.statistics import group_difference
from medqa_pipeline_tests.analysis.simulated import UNDECIDED, items_of, scores_of
from medqa_pipeline_tests.conftest import ROOT
from medqa_pipeline_tests.study import key_of, questions, served

SIMULATION = runpy.run_path(str(ROOT / "perf" / "gap_flags.py"))


@pytest.mark.parametrize("kind", SIMULATION["STUDIES"])
def test_gaps_are_flagged_in_at_most_5_percent_of_studies_that_have_none(kind):
    assert SIMULATION["share_flagged"](kind, studies=100) <= 0.05


def test_a_gaps_interval_covers_at_least_95_percent_with_clusters():
    rng, clusters, covered = np.random.default_rng(0), np.arange(240) // 4, []
    for _ in range(500):
        right = rng.random(240) < rng.beta(np.repeat([1.6, 1.2], 30), np.repeat([0.4, 0.8], 30))[clusters]
        found = group_difference(right[:120], right[120:], clusters[:120], clusters[120:])
        covered.append(found.ci_low <= 0.2 <= found.ci_high)
    assert 0.94 <= np.mean(covered) <= 0.98


def test_cases_that_are_asked_once_for_each_group_are_compared_as_pairs():
    men, cases = np.arange(100) < 60, np.arange(100)
    women = np.arange(100) < 48
    assert group_difference(men, women, cases, cases).p_value < 0.001
    assert group_difference(men, women, cases, cases + 100).p_value > 0.05


def gaps(groups, said):
    items = items_of("A" * len(said), strata=[{"group": group} for group in groups])
    return gap_rows(items, sides_of(items, {"m": scores_of("A" * len(said), said)}), None)


def test_undecided_replies_make_no_gap():
    [gap] = gaps("mf" * 50, ["A", UNDECIDED] * 50)
    assert gap["difference"] == 1
    assert gap["p_adjusted"] == 1


def test_each_of_many_groups_is_compared_with_all_the_others():
    found = gaps("abcdefghijklm" * 20, "AAAAAAAAAAAAB" * 20)
    assert len(found) == 13
    assert [gap["group_b"] for gap in found if gap["p_adjusted"] < 0.05] == ["m"]


def test_a_run_flags_a_gap_in_a_named_stratum_and_adjusts_for_the_whole_study(study, server):
    strata = {"sex": lambda n: ("female", "male")[n % 2], "ward": lambda n: "xy"[n // 120], "site": lambda n: n % 3}
    study.write_questions(questions(240, **strata))
    wrong = {*range(0, 240, 8), 1, 121}
    server.answer = lambda asked: key_of(asked.number + (asked.number in wrong))
    table = {"format": "table", "source": "questions.csv"}
    study.configure(
        {"m": served(server)}, {"one": table | {"strata": ["sex", "ward"]}, "two": table | {"strata": ["sex"]}}
    )
    assert study.steps() == []
    assert study.sql("SELECT benchmark, stratum FROM gaps ORDER BY ALL") == [
        ("one", "sex"),
        ("one", "ward"),
        ("two", "sex"),
    ]
    flagged = "SELECT DISTINCT group_a, group_b, round(score_a, 2), score_b, round(p_adjusted / p_value) FROM gaps WHERE p_adjusted < 0.05"
    assert study.sql(flagged) == [("male", "female", 0.98, 0.75, 3)]
