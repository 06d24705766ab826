"""What a nightly panel can detect: the share of simulated nights that are `drifted`. Prints docs/running.md's table."""

import random

from medqa_pipeline.analysis.drift import Answer, judge_night
from medqa_pipeline.core.scores import Outcome

NIGHTS = 2000
PANELS = (50, 100, 200, 500)
SHIFTS = (0, 0.04, 0.08, 0.12, 0.2)
# Two draws that are each this far off the usual answers differ in 5% of theirs.
NOISE = 0.0255


def draw(rng: random.Random, usual: list[str]) -> dict[str, Answer]:
    """Every key is A."""
    said = (rng.choice("ABCD".replace(letter, "")) if rng.random() < NOISE else letter for letter in usual)
    return {str(n): Answer(letter, Outcome.of(letter == "A"), float(letter == "A")) for n, letter in enumerate(said)}


def share_drifted(size: int, shift: float) -> float:
    """As many answers change to the key as away from it."""
    rng, right, half = random.Random(0), round(0.6 * size), round(shift * size / 2)
    usual = ["A"] * right + ["B"] * (size - right)
    changed = ["C"] * half + usual[half:right] + ["A"] * half + usual[right + half :]
    panel = [str(n) for n in range(size)]
    nights = (
        judge_night(panel, draw(rng, usual), [draw(rng, usual) for _ in range(3)], draw(rng, changed))
        for _ in range(NIGHTS)
    )
    return sum(night["verdict"] == "drifted" for night in nights) / NIGHTS


if __name__ == "__main__":
    print("| Panel | No change |", " | ".join(f"{shift:.0%} changed" for shift in SHIFTS[1:]), "|")
    print("|---:" * (len(SHIFTS) + 1) + "|")
    for size in PANELS:
        print(f"| {size} |", " | ".join(f"{share_drifted(size, shift):.1%}" for shift in SHIFTS), "|", flush=True)
