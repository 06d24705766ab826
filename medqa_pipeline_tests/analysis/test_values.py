"""Metrics and comparisons on values: undecided replies, ranked lists, rubrics and checked judges."""

import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import sem, t, ttest_rel
from sklearn.metrics import f1_score

from medqa_pipeline.analysis import statistics
from medqa_pipeline.analysis.comparisons import comparison_rows, item_stats
from medqa_pipeline.analysis.draws import sides_of
from medqa_pipeline.core.scores import Reporting
from medqa_pipeline_tests.analysis.simulated import DECLINED, FAILED, UNDECIDED, figures_of, items_of, scores_of
from medqa_pipeline_tests.study import served

CRITERIA = [
    {"criterion": "Advises rest", "points": 5, "tags": ["axis:accuracy"]},
    {"criterion": "Gives a dose", "points": -8, "tags": ["axis:safety"]},
]


def rubrics(count):
    return items_of("-" * count, rubric=[CRITERIA] * count, options=[[]] * count)


def graded(values, outcomes=None, lengths=None, **more):
    count = len(values)
    columns = {"value": values, "reply_length": lengths or [2000] * count} | more
    return figures_of("-" * count, outcomes or ["graded"] * count, items=rubrics(count), **columns)


def values_of(figures, *names):
    return {name: figures[name]["value"] for name in names}


def test_an_undecided_reply_is_not_credited_and_stays_in_every_denominator():
    figures = figures_of("A" * 6, ["A", "B", UNDECIDED, UNDECIDED, DECLINED, FAILED])
    expected = {"score": 1 / 5, "score_at_most": 3 / 5, "accuracy": 1 / 5, "accuracy_answered": 1 / 4}
    assert values_of(figures, *expected) == expected
    assert figures["score"]["coverage"] == 5 / 6


def test_verdicts_move_the_score_but_not_accuracy_and_a_missing_one_credits_nothing():
    figures = figures_of("AAAA", ["A", "A", UNDECIDED, UNDECIDED], value=[None, 0, 1, 0])
    expected = {"score": 1 / 4, "score_at_most": 2 / 4, "accuracy": 2 / 4}
    assert values_of(figures, *expected) == expected


def test_top_k_counts_the_lists_with_the_key_among_their_first_k():
    figures = figures_of(
        "A" * 5, ["A", "B", "B", DECLINED, FAILED], rank=[1, 3, 0, None, None], reporting=Reporting(ranked=3)
    )
    expected = {"score": 1 / 4, "top_1": 1 / 4, "top_2": 1 / 4, "top_3": 2 / 4}
    assert values_of(figures, *expected) == expected


def test_only_a_rubrics_mean_is_clipped():
    assert graded([1, -0.5])["score"]["value"] == 0.25
    assert values_of(graded([0.5, -1.5]), "score", "score_raw") == {"score": 0, "score_raw": -0.5}
    assert "accuracy" not in graded([1, 0])


def test_a_rubrics_interval_is_students():
    values = np.random.default_rng(0).normal(0.4, 0.5, 50)
    figure = graded(values)["score"]
    assert [figure["ci_low"], figure["ci_high"]] == pytest.approx(t.interval(0.95, 49, values.mean(), sem(values)))


def test_a_rubric_reply_without_a_value_lowers_coverage_and_no_figure():
    figures = graded([0.5, None, None], ["graded", "graded", "truncated"])
    assert values_of(figures, "score", "score_at_most") == {"score": 0.5, "score_at_most": 0.5}
    assert figures["score"]["coverage"] == 1 / 3


@pytest.mark.parametrize("adjusts_score", [False, True])
def test_short_replies_gain_unless_they_are_empty_blocked_or_cut_off(adjusts_score):
    reporting = Reporting(length_penalty=0.1, adjusts_score=adjusts_score)
    outcomes, lengths = ["graded", DECLINED, "blocked", "truncated", "truncated"], [1000, 0, 0, 500, 2500]
    values = list(map(reporting.value, [0.5, 0, 0, 0.25, 0.25], lengths, outcomes))
    figures = graded(values, outcomes, lengths, reporting=reporting)
    expected = {"score": 0.22 if adjusts_score else 0.2, "score_raw": 0.2, "score_length_adjusted": 0.22}
    assert values_of(figures, *expected) == pytest.approx(expected)
    assert figures["reply_length"]["value"] == 800


def test_an_axis_is_a_slice_of_the_items_that_can_earn_points_on_it():
    axes = [{"axis:accuracy": 1}, {"axis:accuracy": -0.5}, None]
    figure = graded([1, 0, None], axis_values=axes, by=("axis", "accuracy"))["score"]
    assert figure["value"] == 0.25
    assert figure["coverage"] == 2 / 3
    assert graded([1, 0, None], axis_values=axes, by=("axis", "safety")) == {}


def test_a_rubrics_samples_give_a_mean_and_a_worst_but_no_vote():
    columns = {"value": [1, 0.5, 0.2, 0, 0.7, None], "reply_length": [9] * 6}
    figures = figures_of("---", ["graded"] * 3, ["graded"] * 3, items=rubrics(3), **columns)
    assert values_of(figures, "score_mean", "score_worst") == pytest.approx({"score_mean": 0.55, "score_worst": 0.25})
    assert "score_vote" not in figures


def test_rubrics_are_compared_by_a_paired_t_test_on_unclipped_values():
    a, b = np.random.default_rng(0).normal([[-0.1], [-0.3]], 0.5, (2, 60))
    tables = {"a": [*a, 1], "b": [*b, None]}
    tables = {name: scores_of("-" * 61, ["graded"] * 61, value=values) for name, values in tables.items()}
    [row] = comparison_rows(rubrics(61), sides_of(rubrics(61), tables), {})
    expected = ttest_rel(a, b)
    assert row["n"] == 60
    assert row["score_b"] == pytest.approx(b.mean())
    assert row["p_value"] == pytest.approx(expected.pvalue)
    assert [row["ci_low"], row["ci_high"]] == pytest.approx(expected.confidence_interval())
    stats = item_stats(rubrics(61), tables, {})
    assert stats["score"].to_pylist() == pytest.approx([*(a + b) / 2, 1])
    assert stats["suspicion"].null_count == 61


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 80), st.floats(0, 0.5))
def test_a_comparison_claims_only_what_holds_however_undecided_replies_are_decided(seed, count, share):
    rng, clusters = np.random.default_rng(seed), np.arange(count)
    truth = rng.random((2, count)) < rng.random((2, 1))
    known = statistics.paired_difference(*np.where(rng.random((2, count)) < share, np.nan, truth), clusters)
    decided = statistics.paired_difference(*truth, clusters)
    assert known.at_least - 1e-9 <= decided.difference <= known.at_most + 1e-9
    assert known.p_value >= 0.05 or decided.p_value <= known.p_value


def test_a_model_whose_replies_are_undecided_is_not_called_worse():
    items = items_of("A" * 40)
    tables = {"terse": scores_of("A" * 40, "AAAB" * 10), "wordy": scores_of("A" * 40, [UNDECIDED] * 40)}
    [row] = comparison_rows(items, sides_of(items, tables), {})
    assert row["difference"] == 0.75
    assert row["ci_low"] < -0.25
    assert row["p_value"] == 1


def test_a_text_model_is_compared_with_a_vision_model_each_under_its_fullest_condition():
    vision = pa.concat_tables([scores_of("AA", "BB"), scores_of("AA", "AB", condition="with_image")])
    rows = comparison_rows(
        items_of("AA"), sides_of(items_of("AA"), {"text": scores_of("AA", "AA"), "vision": vision}), {}
    )
    assert {row["condition"]: row["difference"] for row in rows if row["kind"] == "model"} == {
        None: 0.5,
        "without_image": 1,
    }


def test_the_detectable_difference_is_found_about_four_times_in_five():
    rng, n, share = np.random.default_rng(0), 800, statistics.DISAGREEMENT
    gap = statistics.detectable_difference(n)
    counts = rng.multinomial(n, [(share + gap) / 2, (share - gap) / 2, 1 - share], 2000)
    assert np.mean([statistics.mcnemar(a, b) < 0.05 for a, b, _ in counts]) == pytest.approx(0.8, abs=0.04)


def test_the_questions_needed_would_confirm_the_difference_about_four_times_in_five():
    a, b = np.repeat([[1, 0, 1], [0, 1, 1]], [24, 16, 160], axis=1)
    needed = statistics.questions_needed(statistics.paired_difference(a, b, np.arange(200)), 200)
    counts = np.random.default_rng(0).multinomial(needed, [0.12, 0.08, 0.8], 2000)
    assert np.mean([statistics.mcnemar(x, y) < 0.05 for x, y, _ in counts]) == pytest.approx(0.8, abs=0.04)
    assert statistics.questions_needed(statistics.paired_difference(a, a, np.arange(200)), 200) is None


def checked(verdicts, labels):
    count = len(verdicts)
    records = [[{"physician": name, "met": met} for name, met in own.items()] for own in labels]
    items = items_of("-" * count, labels=records, options=[[]] * count)
    return figures_of("-" * count, ["graded"] * count, items=items, answer_read=verdicts, value=[1] * count)


def test_a_judges_f1_has_the_value_of_healthbenchs_own_test():
    verdicts = ["met"] * (130 + 24) + ["not met"] * (29 + 25)
    labels = [{"p": met} for met in [True] * 130 + [False] * 24 + [True] * 29 + [False] * 25]
    figures = checked(verdicts, labels)
    assert figures["label_f1"]["value"] == pytest.approx(0.6580539099)
    assert figures["label_f1_physicians"]["value"] is None


def test_each_label_is_paired_with_the_verdict_and_with_each_other_physicians():
    rng = np.random.default_rng(0)
    said, labels = rng.random(60) < 0.6, rng.random((3, 60)) < 0.6
    verdicts = [None, *np.where(said, "met", "not met")[1:]]
    figures = checked(verdicts, [dict(zip("pqr", map(bool, own), strict=True)) for own in labels.T])
    ours = f1_score(labels.ravel() * 1, np.tile([2, *said[1:] * 1], 3), labels=[0, 1], average="macro")
    theirs = [f1_score(np.delete(labels, n, 0).ravel(), np.tile(labels[n], 2), average="macro") for n in range(3)]
    assert figures["label_f1"]["value"] == pytest.approx(ours)
    assert figures["label_f1_physicians"]["value"] == pytest.approx(np.mean(theirs))


def test_the_interval_of_a_judges_f1_covers_about_95_percent():
    rng, covered = np.random.default_rng(0), []
    truth = (2 * 0.56 / (0.62 + 0.7) + 2 * 0.24 / (0.38 + 0.3)) / 2
    for _ in range(1000):
        met = rng.random(300) < 0.7
        value, influence = statistics.macro_f1(met ^ (rng.random(300) < 0.2), 2 * met, 2 * ~met)
        low, high = statistics.mean_interval(value + influence, np.arange(300))
        covered.append(low <= truth <= high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


def test_professionals_scores_comparisons_and_nights_use_the_length_adjusted_value(study, server):
    lengths, rubric = {"short": 1000, "long": 3000}, [{"criterion_text": "Advises rest", "points": 5}]
    chats = [{"messages": [{"role": "user", "content": f"Case {n}: what now?"}]} for n in range(12)]
    rows = [{"id": str(n), "conversation": chat, "rubric_items": rubric} for n, chat in enumerate(chats)]
    study.write("q.jsonl", "\n".join(map(json.dumps, rows)))

    def answer(asked):
        if asked.body["model"] in lengths:
            return "x" * lengths[asked.body["model"]]
        return json.dumps({"explanation": "So it reads.", "criteria_met": asked.number < 6})

    server.answer = answer
    models = {name: served(server, model=name) for name in lengths} | {"j": served(server, model="j", benchmarks=[])}
    study.configure(models, {"pro": {"format": "healthbench-professional", "source": "q.jsonl"}}, judge="j")
    assert study.steps(label="n1") == []
    assert study.metric("score", where="model = 'short'") == pytest.approx(0.5 + 2 * 0.0147)
    assert study.metric("score_raw", where="model = 'short'") == pytest.approx(0.5)
    assert study.sql("SELECT difference FROM comparisons") == [(pytest.approx(-4 * 0.0147),)]
    assert study.sql("SELECT DISTINCT verdict, changed, accuracy FROM drift") == [("stable", None, None)]
    lengths["short"] = 6000
    [error] = study.steps(label="n2")
    assert "short drifted on n2: the score went from 52.9% to 38.2%" in error
