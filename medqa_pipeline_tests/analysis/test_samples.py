import numpy as np
import pytest
from scipy.stats import binom

from medqa_pipeline.analysis.draws import vote_shares
from medqa_pipeline_tests.analysis.simulated import DECLINED, FAILED, covers, figures_of, scores_of


def test_the_commonest_answer_wins_and_a_tie_goes_to_the_first_drawn():
    by_item = ["BAA", "ABB", "ABC", "BAC", [DECLINED, DECLINED, "A"], [DECLINED] * 3]
    figures = figures_of("A" * 6, *zip(*by_item, strict=True))
    values = [figures[name]["value"] for name in ("accuracy", "accuracy_vote", "accuracy_mean", "accuracy_sd")]
    assert values == pytest.approx([2 / 6, 3 / 6, 6 / 18, 0])
    assert figures_of("AA", "AA", "AB", "BB")["accuracy_sd"]["value"] == 0.5


def test_an_item_with_a_failed_draw_lowers_coverage_and_is_never_wrong():
    figures = figures_of("AA", "AA", ["A", FAILED], ["A", FAILED])
    for name in ("accuracy_vote", "accuracy_mean"):
        assert [figures[name][column] for column in ("value", "n", "coverage")] == [1, 1, 0.5]
    assert figures["accuracy"]["coverage"] == 1
    assert figures_of("A", "A", samples=2)["accuracy_mean"]["value"] is None


def test_a_nights_repeats_are_no_samples():
    assert "accuracy_vote" not in figures_of("AA", "AA", "AB", "BB", samples=1)


def test_repeating_the_same_answers_does_not_narrow_the_interval():
    figures = figures_of("A" * 200, *["AAAB" * 50] * 10)
    once, repeated = ((figures[name]["ci_low"], figures[name]["ci_high"]) for name in ("accuracy", "accuracy_mean"))
    assert repeated == pytest.approx(once, abs=0.001)


@pytest.mark.parametrize("ease", [(0.6, 0.6), (0.3, 0.95)], ids=["questions alike", "easy and hard questions"])
def test_the_intervals_of_the_mean_and_the_vote_cover_about_95_percent(ease):
    rng, covered = np.random.default_rng(0), []
    mean, vote = np.mean(ease), np.mean(binom.sf(2, 5, ease))
    for _ in range(300):
        figures = figures_of("A" * 100, *np.where(rng.random((5, 100)) < rng.choice(ease, 100), "A", "B"))
        covered.append([covers(figures["accuracy_mean"], mean), covers(figures["accuracy_vote"], vote)])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.03)


def test_a_replys_confidence_is_the_share_of_draws_that_agree_with_it():
    by_item = ["ABA", ["B", DECLINED, "C"], ["A", "A", FAILED]]
    shares = vote_shares(scores_of("AAA", *zip(*by_item, strict=True)), 3).reshape(3, 3).T
    np.testing.assert_allclose(shares, [[2 / 3, 1 / 3, 2 / 3], [1 / 3, np.nan, 1 / 3], [np.nan] * 3])
