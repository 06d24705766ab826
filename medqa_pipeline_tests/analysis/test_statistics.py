import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score, precision_recall_fscore_support
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from medqa_pipeline.analysis import statistics
from medqa_pipeline_tests.study import key_of, questions, served

seeded = settings(derandomize=True, max_examples=60, deadline=None)


@seeded
@given(st.lists(st.booleans(), min_size=1, max_size=300))
def test_unclustered_intervals_are_wilsons(values):
    expected = binomtest(sum(values), len(values)).proportion_ci(method="wilson")
    assert statistics.share_interval(np.array(values, float), np.arange(len(values))) == pytest.approx(expected)


@seeded
@given(st.integers(0, 300), st.integers(0, 300))
def test_mcnemar_is_exact(only_a, only_b):
    assert statistics.mcnemar(only_a, only_b) == pytest.approx(mcnemar([[5, only_a], [only_b, 5]]).pvalue)


@settings(seeded, max_examples=15)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=20))
def test_holm_agrees_with_statsmodels(p_values):
    assert statistics.holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


@seeded
@given(st.lists(st.tuples(st.integers(-1, 3), st.integers(-1, 3))))
def test_kappa_agrees_with_scikit_learn(pairs):
    a, b = np.array([(0, 1), *pairs]).T
    assert statistics.kappa(a, b) == pytest.approx(cohen_kappa_score(a, b), abs=1e-12)


def clustered(rng, mean, count=100):
    clusters = np.repeat(np.arange(count), rng.integers(1, 9, count))
    return rng.random(len(clusters)) < rng.beta(1.5 * mean, 1.5 * (1 - mean), count)[clusters], clusters


def test_a_clustered_difference_agrees_with_statsmodels():
    rng = np.random.default_rng(1)
    a, clusters = clustered(rng, 0.55)
    b = rng.random(len(a)) < 0.5
    fit = sm.OLS(a * 1.0 - b, np.ones(len(a))).fit(cov_type="cluster", cov_kwds={"groups": clusters}, use_t=True)
    expected = (fit.params[0], *fit.conf_int()[0], fit.pvalues[0])
    assert statistics.paired_difference(a, b, clusters)[:4] == pytest.approx(expected)


@pytest.mark.parametrize("mean", [0.5, 0.9])
def test_clustered_intervals_cover_about_95_percent_where_wilsons_do_not(mean):
    rng, covered = np.random.default_rng(0), []
    for _ in range(2000):
        values, clusters = clustered(rng, mean)
        difference = statistics.paired_difference(values, rng.random(len(values)) < 0.4, clusters)
        intervals = [statistics.share_interval(values, clusters), statistics.wilson(values.mean(), len(values))]
        covered.append(
            [low <= mean <= high for low, high in [*intervals, (difference.ci_low + 0.4, difference.ci_high + 0.4)]]
        )
    ours, wilsons, differences = np.mean(covered, axis=0)
    assert ours == pytest.approx(0.95, abs=0.015)
    assert differences == pytest.approx(0.95, abs=0.015)
    assert wilsons < 0.85


def test_identical_sides_show_no_difference_but_no_certainty_either():
    same, clusters = np.ones(20, bool), np.arange(20) // 2
    difference = statistics.paired_difference(same, same, clusters)
    assert difference.difference == 0
    assert difference.p_value == 1
    assert difference.ci_low < 0 < difference.ci_high


def test_published_metrics_and_comparisons_agree_with_the_libraries(study, server):
    said = np.random.default_rng(2).choice([*"AABCD", "I cannot tell."], 80)
    server.answer = lambda asked: str(said[asked.number])
    study.write_questions(questions(80, ward=lambda n: "ab"[n % 2]))
    study.configure({"m": served(server), "blind": {"provider": "baseline", "model": "blind-1"}})
    study.steps()
    keys = np.array([key_of(n) for n in range(80)])
    macro = precision_recall_fscore_support(keys, said, labels=list("ABCD"), average="macro")[:3]
    names = ("macro_precision", "macro_recall", "macro_f1", "chance", "chose_A", "share_no_answer")
    expected = (*macro, 0.25, (said == "A").mean(), (said == "I cannot tell.").mean())
    assert [study.metric(name, where="model = 'm'") for name in names] == pytest.approx(expected)
    in_ward = "metric = 'accuracy' AND model = 'm' AND language = 'all' AND slice_value = 'b'"
    assert study.sql(f"SELECT value, n FROM metrics WHERE {in_ward}") == [((said == keys)[1::2].mean(), 40)]
    blind, right = keys == "A", said == keys
    p_value = mcnemar([[0, (blind & ~right).sum()], [(right & ~blind).sum(), 0]]).pvalue
    [row] = study.sql("SELECT a, b, test, difference, p_value FROM comparisons")
    assert row == ("blind", "m", "mcnemar", pytest.approx(blind.mean() - right.mean()), pytest.approx(p_value))
