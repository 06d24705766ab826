"""The verdict, on simulated models."""

import random

import pytest

from medqa_pipeline.analysis.drift import Answer, judge_night

PANEL = [str(n) for n in range(200)]
NIGHTS = 500


def draw(rng, usual, noise, model="m"):
    """Every key is A."""
    said = [rng.choice([c for c in "ABCD" if c != letter]) if rng.random() < noise else letter for letter in usual]
    return {r: Answer(c, "correct" if c == "A" else "incorrect", model) for r, c in zip(PANEL, said, strict=True)}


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
    refusing = same | dict.fromkeys(PANEL[:20], Answer(None, "no_answer", "m"))
    assert "without an answer went from 0.0% to 10.0%" in verdict(refusing)["evidence"]
    assert verdict(dict(list(refusing.items())[:100]))["verdict"] == verdict({})["verdict"] == "inconclusive"
