"""Gates: whether a model is above a floor, or no more than a margin below another model, beyond noise."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri

from medqa_pipeline.analysis.statistics import Array, mean_interval, paired_difference, share_interval
from medqa_pipeline.config.benchmarks import GateSettings
from medqa_pipeline.core.scores import LOW_COVERAGE, SIGNIFICANCE
from medqa_pipeline.core.text import percent

# On fewer independent questions, the intervals let a model at the floor pass too often.
FEWEST_QUESTIONS = 20
_Z = float(ndtri(0.975))
_BISECTIONS = 30


class Sitting(NamedTuple):
    """One model's replies to the selected questions. A value is NaN where the reply is missing or undecided."""

    values: Array
    replied: Array


class GateResult(NamedTuple):
    """Each field is a column of `gates`."""

    verdict: Literal["passed", "failed", "inconclusive"]
    evidence: str
    n: int = 0
    coverage: float = 0.0
    score: float | None = None
    score_low: float | None = None
    difference: float | None = None
    difference_low: float | None = None


def check_gate(gate: GateSettings, own: Sitting, other: Sitting | None, clusters: Array) -> GateResult:
    """Return the gate's verdict. `other` is the model that `not_below` names.

    It passes only with each missing value counted against the model, and fails only with each counted for it.
    """
    n, sides = len(clusters), {gate.model: own} | ({str(gate.not_below): other} if other else {})
    if not all(side.replied.any() for side in sides.values()):
        return GateResult("inconclusive", _gaps(sides), n, float(np.mean(~np.isnan(own.values))) if n else 0.0)
    # A rubric's values may lie outside 0 to 1.
    seen = np.concatenate([side.values for side in sides.values()])
    worst, best = float(np.nanmin(seen, initial=0)), float(np.nanmax(seen, initial=1))

    def lows(values: Array, mine: float, theirs: float) -> tuple[float, float | None]:
        filled = np.nan_to_num(values, nan=mine)
        against = np.nan_to_num(other.values, nan=theirs) if other else None
        return _score_low(filled, clusters), None if against is None else _difference_low(filled, against, clusters)

    def holds(score_low: float, difference_low: float | None) -> bool:
        is_above = gate.at_least is None or score_low >= gate.at_least
        return is_above and (difference_low is None or difference_low >= -gate.margin)

    score_low, difference_low = lows(own.values, worst, best)
    score, difference = _mean(own.values), _mean(own.values - other.values) if other else None
    figures = n, float(np.mean(~np.isnan(own.values))), score, score_low, difference, difference_low
    said = []
    if gate.at_least is not None:
        said.append(f"score {percent(score)}, at worst {score_low:.1%}, where the floor is {gate.at_least:.1%}")
    if difference_low is not None:
        found = "" if difference is None else f"{100 * difference:+.1f} points "
        limit = f"at worst {100 * difference_low:+.1f}, where the margin is {100 * gate.margin:g}"
        said.append(f"{found}against {gate.not_below}, {limit}")
    evidence = "; ".join(filter(None, [*said, _gaps(sides)]))
    too_few = f"{n:,} questions are too few to tell; {evidence}"
    if len(np.unique(clusters)) < FEWEST_QUESTIONS:
        return GateResult("inconclusive", too_few, *figures)
    if holds(score_low, difference_low) and all(side.replied.mean() >= LOW_COVERAGE for side in sides.values()):
        return GateResult("passed", evidence, *figures)
    if holds(*lows(own.values, best, worst)):
        return GateResult("inconclusive", evidence, *figures)
    meets = holds(score if score is not None else best, difference)
    if meets and not holds(*lows(np.full(n, best), best, worst)):
        return GateResult("inconclusive", too_few, *figures)  # Not even a perfect model would pass.
    return GateResult("failed", evidence, *figures)


def _mean(values: Array) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmean(values))


def _gaps(sides: dict[str, Sitting]) -> str:
    said = []
    for model, (values, replied) in sides.items():
        if not replied.any():
            said.append(f"{model} has no reply")
        elif not replied.all():
            said.append(f"{model} has no reply to {np.sum(~replied):,} of {len(replied):,} questions")
        if undecided := np.sum(replied & np.isnan(values)):
            said.append(f"{model} has {undecided:,} undecided replies")
    return "; ".join(said)


def _score_low(values: Array, clusters: Array) -> float:
    """Return the lower end of the score's interval."""
    if not np.isin(values, (0, 1)).all():
        return _graded_low(values, clusters)
    # Wilson's interval is too short where few answers are right, so the exact one-sided limit must hold too.
    right = values.sum()
    exact = float(betaincinv(right, len(values) - right + 1, SIGNIFICANCE)) if right else 0.0
    return min(share_interval(values, clusters)[0], exact)


def _graded_low(values: Array, clusters: Array) -> float:
    """Return Student's lower limit with one more very bad value, since the questions may have missed a rare penalty."""
    low, _ = mean_interval(np.append(values, values.min(initial=-1)), np.append(clusters, clusters.max() + 1))
    return float(values.min()) if low is None else low


def _difference_low(a: Array, b: Array, clusters: Array) -> float:
    """Return the lower end of the paired interval, which is made for a difference near 0, or a lower one if need be.

    With few discordant pairs, that interval alone lets a model at the margin pass up to one time in seven.
    """
    steps, low = a - b, paired_difference(a, b, clusters).ci_low
    if not np.isin(steps, (-1, 0, 1)).all():
        return min(low, _graded_low(steps, clusters))
    # The design effect, as if two more clusters had each gone wholly one way: few discordant ones cannot show it.
    size = float((np.bincount(clusters) ** 2).sum()) / len(steps)
    effect = ((np.bincount(clusters, weights=steps) ** 2).sum() + 2 * size**2) / (np.count_nonzero(steps) + 2 * size)
    return min(low, _tango_low(float(np.mean(steps > 0)), float(np.mean(steps < 0)), len(steps) / max(effect, 1)))


def _tango_low(gained: float, lost: float, n: float) -> float:
    """Return the lower end of Tango's score interval for paired shares, from the shares of discordant pairs."""
    low, high = -1.0, gained - lost
    for _ in range(_BISECTIONS):
        null = (low + high) / 2
        linear = (2 - gained + lost) * null - gained - lost
        lost_under_null = (math.sqrt(max(0, linear**2 + 8 * lost * null * (1 - null))) - linear) / 4
        variance = max(0, 2 * lost_under_null + null * (1 - null)) / n
        low, high = (null, high) if gained - lost - null > _Z * math.sqrt(variance) else (low, null)
    return low
