"""Intervals and tests, all at 95% and two-sided. docs/method.md gives the reasons for each."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, chdtri, ndtri, stdtr, stdtrit

Array = NDArray[Any]
_Z = float(ndtri(0.975))


class Difference(NamedTuple):
    difference: float
    ci_low: float
    ci_high: float
    p_value: float
    test: str


def wilson(share: float, n: float, z: float = _Z) -> tuple[float, float]:
    centre = (share + z * z / (2 * n)) / (1 + z * z / n)
    half = z * math.sqrt(share * (1 - share) / n + z * z / (4 * n * n)) / (1 + z * z / n)
    return (centre - half if share > 0 else 0.0), (centre + half if share < 1 else 1.0)


def _by_cluster(values: Array, clusters: Array) -> tuple[Array, Array]:
    """Each cluster's sum and size."""
    sizes = np.bincount(clusters)
    return np.bincount(clusters, weights=values)[sizes > 0], sizes[sizes > 0]


def _variance_of_mean(sums: Array, sizes: Array) -> float:
    """The cluster-robust variance, with the usual correction for few clusters."""
    residuals = sums - sizes * (sums.sum() / sizes.sum())
    return float((residuals**2).sum() / sizes.sum() ** 2 * len(sums) / (len(sums) - 1))


def _are_copies(values: Array, sums: Array, sizes: Array) -> bool:
    """Whether the clusters are of one size and each is all 0, all 1 or all -1, and so is a single observation."""
    return bool(
        (sizes == sizes[0]).all()
        and (np.abs(values).sum() == sizes[0] * np.count_nonzero(sums))
        and np.isin(sums / sizes, (-1, 0, 1)).all()
    )


def share_interval(values: Array, clusters: Array) -> tuple[float, float]:
    """Wilson's interval for a mean of values from 0 to 1. Where items share clusters, on their effective number."""
    n, share = len(values), float(values.mean())
    sums, sizes = _by_cluster(values, clusters)
    if len(sums) in (1, n) or _are_copies(values, sums, sizes):
        return wilson(share, len(sums))
    variance = _variance_of_mean(sums, sizes)
    # Without any spread the data cannot show that a cluster's items differ, so each cluster counts once.
    effective = min(n, share * (1 - share) / variance) if variance > 1e-18 else n**2 / float((sizes**2).sum())
    return wilson(share, max(effective, 1), float(stdtrit(len(sums) - 1, 0.975)))


def mean_interval(values: Array, clusters: Array) -> tuple[float, float]:
    """Student's interval for a mean of values from 0 to 1 that seldom lie at either end."""
    sums, sizes = _by_cluster(values, clusters)
    if len(sums) == 1 or (variance := _variance_of_mean(sums, sizes)) < 1e-18:
        return share_interval(values, clusters)
    mean, half = float(values.mean()), float(stdtrit(len(sums) - 1, 0.975)) * math.sqrt(variance)
    return max(0.0, mean - half), min(1.0, mean + half)


def deviation_interval(deviation: float, n: int) -> tuple[float, float]:
    """The chi-squared interval for the standard deviation of n values."""
    low, high = (deviation * math.sqrt((n - 1) / chdtri(n - 1, tail)) for tail in (0.025, 0.975))
    return low, high


def mcnemar(only_a: int, only_b: int) -> float:
    """The exact test, on the pairs that only one side got right."""
    return min(1.0, 2 * float(bdtr(min(only_a, only_b), only_a + only_b, 0.5))) if only_a + only_b else 1.0


def paired_difference(a: Array, b: Array, clusters: Array) -> Difference:
    """The difference in the share of true values."""
    steps = a.astype(np.float64) - b
    value = float(steps.mean())
    sums, sizes = _by_cluster(steps, clusters)
    if _are_copies(steps, sums, sizes):
        only_a, only_b = int((sums > 0).sum()), int((sums < 0).sum())
        return Difference(value, *_agresti_min(only_a, only_b, len(sums)), mcnemar(only_a, only_b), "mcnemar")
    # No test that flips the signs of whole clusters could give less than this.
    least_p = min(1.0, 2.0 ** (1 - int(np.count_nonzero(sums))))
    error = math.sqrt(_variance_of_mean(sums, sizes)) if len(sums) > 1 else 0.0
    if error < 1e-9:
        gain = value * len(sums)
        return Difference(value, *_agresti_min(max(gain, 0), max(-gain, 0), len(sums)), least_p, "clustered")
    half = float(stdtrit(len(sums) - 1, 0.975)) * error
    p_value = max(least_p, 2 * float(stdtr(len(sums) - 1, -abs(value) / error)))
    return Difference(value, max(-1.0, value - half), min(1.0, value + half), p_value, "clustered")


def _agresti_min(only_a: float, only_b: float, n: int) -> tuple[float, float]:
    """Wald's interval after adding half a pair to each cell, which keeps it honest when few pairs differ."""
    value = (only_a - only_b) / (n + 2)
    half = _Z * math.sqrt(only_a + only_b + 1 - (only_a - only_b) ** 2 / (n + 2)) / (n + 2)
    return max(-1.0, value - half), min(1.0, value + half)


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, highest = [0.0] * len(p_values), 0.0
    for rank, n in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[n] = highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[n]))
    return adjusted


def kappa(a: Array, b: Array) -> float | None:
    """Cohen's, between codes from -1 up. None where it is undefined: no pairs, or one label throughout."""
    first, second = np.bincount(a + 1), np.bincount(b + 1)
    by_chance, pairs = int(first[: len(second)] @ second[: len(first)]), len(a) ** 2
    return (int(np.count_nonzero(a == b)) * len(a) - by_chance) / (pairs - by_chance) if by_chance < pairs else None
