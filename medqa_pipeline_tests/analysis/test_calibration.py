import math

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss

from medqa_pipeline.analysis.confidence import from_likelihoods, from_logprobs
from medqa_pipeline.core.items import ChoiceKey, Item, Question
from medqa_pipeline.core.replies import Reply
from medqa_pipeline.core.scores import Shown
from medqa_pipeline.grading.graders import Grading
from medqa_pipeline.pipeline.scores import Answer, _graded
from medqa_pipeline_tests.analysis.simulated import DECLINED, covers, figures_of


def simulated(rng, count, boast=0.0):
    """A model that is right less often than it says, by `boast`."""
    confidence = rng.uniform(0.4, 1, count)
    right = rng.random(count) < confidence - boast
    return right, confidence, figures_of("A" * count, np.where(right, "A", "B"), confidence=confidence)


@pytest.mark.parametrize("boast", [0, 0.2])
def test_ece_and_brier_agree_with_scikit_learn_and_find_a_known_overconfidence(boast):
    right, confidence, figures = simulated(np.random.default_rng(0), 20_000, boast)
    accuracies, confidences = calibration_curve(right, confidence, n_bins=10)
    counts = np.histogram(confidence, np.linspace(0.4, 1, 7))[0]
    assert figures["ece"]["value"] == pytest.approx(np.average(abs(accuracies - confidences), weights=counts))
    assert figures["ece"]["value"] == pytest.approx(boast, abs=0.01)
    assert figures["brier"]["value"] == pytest.approx(brier_score_loss(right, confidence))


def test_briers_interval_covers_about_95_percent():
    rng, truth = np.random.default_rng(0), 0.7 - (0.7**2 + 0.6**2 / 12)
    covered = [covers(simulated(rng, 200)[2]["brier"], truth) for _ in range(300)]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)


def test_replies_without_a_confidence_lower_its_coverage():
    figures = figures_of("AAAA", ["A", "B", "A", DECLINED], confidence=[1, 0.5, None, None])
    assert [figures["brier"][column] for column in ("value", "n", "coverage")] == [0.125, 2, 0.5]
    assert "ece" not in figures_of("AA", "AB")


def test_likelihoods_give_the_options_share_of_the_probability():
    assert from_likelihoods([-1001, -1000, -1003], "B") == pytest.approx(softmax([-1, 0, -3])[1])
    assert from_likelihoods([None, -5], "B") == 1
    assert from_likelihoods([None, -math.inf], "A") is None


def test_likelihoods_of_shuffled_options_are_kept_in_the_items_order():
    item = Item("q", Question("Which?", ("Gout", "Lupus", "Sepsis"), "en"), ChoiceKey("C"))
    row = {"order": [2, 0, 1], "likelihoods": [-1, -2, -3], "reply": "A", "rotation": 0}
    answer = Answer(0, None, item, Shown(row["order"]), Reply("A", "stop"), Grading().grader_for(item.key))
    row = _graded(answer, row, None, {})
    assert row["choice"] == "C"
    assert row["likelihoods"] == [-2, -3, -1]
    assert row["confidence"] == pytest.approx(softmax([-1, -2, -3])[0])


def token(text, share=1.0, **rivals):
    top = [{"token": rival, "logprob": math.log(own)} for rival, own in rivals.items()]
    return {"token": text, "logprob": math.log(share), "top_logprobs": top}


@pytest.mark.parametrize(
    ("tokens", "passage", "answer", "options", "expected"),
    [
        ([token("B", 0.7)], "B", "B", 4, 0.7),
        ([token("B", 0.6, B=0.6, A=0.2, The=0.2)], "B", "B", 4, 0.75),
        ([token("B", 0.5, b=0.2, A=0.3)], "B", "B", 4, 0.7),
        ([token("B", 0.5, I=0.5)], "B", "B", 4, 1),
        ([token("A", 0.1), token(" guess. Answer:"), token(" (A", 0.8, C=0.2), token(")")], "Answer: (A)", "A", 4, 0.8),
        ([token("Asthma", 0.9)], "Asthma", "A", 4, None),
        ([token("The"), token(" Sp", 0.5), token("leen", 0.8), token(".", 0.1)], "The Spleen", "spleen", 0, 0.4),
        ([], "B", "B", 4, None),
    ],
)
def test_logprobs_give_the_probability_of_the_deciding_tokens(tokens, passage, answer, options, expected):
    assert from_logprobs(tokens, passage, answer, options) == pytest.approx(expected)
