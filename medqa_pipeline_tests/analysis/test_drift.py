"""The verdict, on simulated models."""

import random

import pytest

from medqa_pipeline.analysis.drift import Answer, judge_night
from medqa_pipeline.core.sharing import shared_evidence

PANEL = [str(n) for n in range(200)]
NIGHTS = 500


def draw(rng, usual, noise, model="m"):
    """Every key is A."""
    said = [rng.choice([c for c in "ABCD" if c != letter]) if rng.random() < noise else letter for letter in usual]
    return {
        r: Answer(c, "correct" if c == "A" else "incorrect", float(c == "A"), model)
        for r, c in zip(PANEL, said, strict=True)
    }


def share_drifted(noise, shift, nights=NIGHTS):
    """`shift` of the answers change for good: as many to the key as away from it, so that accuracy stays level."""
    rng, drifted = random.Random(0), 0
    for _ in range(nights):
        usual, half = ["A"] * 120 + ["B"] * 80, round(shift * 100)
        changed = ["C"] * half + usual[half:120] + ["A"] * half + usual[120 + half :]
        repeats = [draw(rng, usual, noise) for _ in range(3)]
        drifted += (
            judge_night(PANEL, draw(rng, usual, noise), repeats, draw(rng, changed, noise))["verdict"] == "drifted"
        )
    return drifted / nights


# With 2.5% of its answers off its usual one, a model's draws differ in 5%; with 5% off, in nearly 10%.
@pytest.mark.parametrize("noise", [0.025, 0.05])
def test_a_noisy_model_rarely_drifts_and_a_changed_one_nearly_always_does(noise):
    assert share_drifted(noise, 0) <= 0.01
    assert share_drifted(noise, 0.2) >= 0.95


def test_a_change_before_the_repeats_were_drawn_is_not_taken_for_noise():
    rng = random.Random(0)
    later = [draw(rng, "AB" * 100, 0.025) for _ in range(4)]
    assert judge_night(PANEL, draw(rng, "ABAC" * 50, 0.025), later[:3], later[3])["verdict"] == "drifted"


def test_a_new_name_or_new_refusals_are_drift_and_an_outage_is_not():
    rng = random.Random(0)
    same = draw(rng, "B" * 200, 0)

    def verdict(night):
        return judge_night(PANEL, same, [same, same], night)

    assert verdict(same)["verdict"] == "stable"
    assert "names the model m-2, not m" in verdict(draw(rng, "B" * 200, 0, "m-2"))["evidence"]
    refusing = same | dict.fromkeys(PANEL[:20], Answer(None, "no_answer", 0, "m"))
    assert "without an answer went from 0.0% to 10.0%" in verdict(refusing)["evidence"]
    assert verdict(dict(list(refusing.items())[:100]))["verdict"] == verdict({})["verdict"] == "inconclusive"


def worded(rng, outcome, values):
    """Open replies, in new words every time."""
    return {request: Answer(str(rng.random()), outcome, value) for request, value in zip(PANEL, values, strict=True)}


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (("undecided", 1), ("undecided", 1), "stable"),
        (("undecided", 1), ("undecided", 0), "drifted"),
        (("undecided", 1), ("undecided", None), "inconclusive"),
        (("undecided", None), ("undecided", None), "inconclusive"),
        (("correct", 1), ("undecided", None), "drifted"),
    ],
    ids=["judged right", "judged wrong tonight", "the judge is down", "no judge", "no longer the key"],
)
def test_a_night_of_open_replies_claims_no_more_than_their_values_allow(before, after, verdict):
    rng = random.Random(0)
    baseline, *repeats, night = (worded(rng, outcome, [value] * 200) for outcome, value in [before] * 3 + [after])
    found = judge_night(PANEL, baseline, repeats, night)
    assert found["verdict"] == verdict
    assert shared_evidence(found["evidence"]) == found["evidence"]


def test_undecided_answers_that_stay_the_same_are_stable():
    same = worded(random.Random(0), "undecided", [None] * 200)
    assert judge_night(PANEL, same, [same, same], same)["verdict"] == "stable"


@pytest.mark.parametrize(("fall", "least", "most"), [(0, 0, 0.01), (0.1, 0.95, 1)])
def test_a_rubrics_night_drifts_when_its_values_fall(fall, least, most):
    rng, verdicts = random.Random(0), []
    for _ in range(100):
        ease = [rng.gauss(0.3, 0.4) for _ in PANEL]
        baseline, night = (
            {r: Answer(None, "graded", rng.gauss(own - shift, 0.15)) for r, own in zip(PANEL, ease, strict=True)}
            for shift in (0, fall)
        )
        verdicts.append(judge_night(PANEL, baseline, [baseline] * 2, night)["verdict"])
    assert least <= verdicts.count("drifted") / 100 <= most
