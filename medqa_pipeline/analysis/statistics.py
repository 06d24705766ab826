"""Intervals and tests, all at 95% and two-sided. docs/method.md gives the reasons for each."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, chdtri, ndtri, stdtr, stdtrit

Array = NDArray[Any]
_Z = float(ndtri(0.975))
# The share of questions on which two models are assumed to differ, one right and one wrong, before either is asked.
DISAGREEMENT = 0.2
# A difference of this many standard errors is found four times in five.
_DETECTABLE = _Z + float(ndtri(0.8))
FEWEST_MARKED = 10
# The normal interval is too short under this many marked replies, or this many that differ from the judge's.
_MANY_MARKED, _MANY_DIFFERING = 50, 10


class Difference(NamedTuple):
    """`error` is the standard error. However undecided replies go, the difference lies from `at_least` to `at_most`."""

    difference: float
    ci_low: float
    ci_high: float
    p_value: float
    test: str
    error: float
    at_least: float
    at_most: float


def wilson(share: float, n: float, z: float = _Z) -> tuple[float, float]:
    centre = (share + z * z / (2 * n)) / (1 + z * z / n)
    half = z * math.sqrt(share * (1 - share) / n + z * z / (4 * n * n)) / (1 + z * z / n)
    return (centre - half if share > 0 else 0.0), (centre + half if share < 1 else 1.0)


def _by_cluster(values: Array, clusters: Array) -> tuple[Array, Array]:
    """Return each cluster's sum and size."""
    sizes = np.bincount(clusters)
    return np.bincount(clusters, weights=values)[sizes > 0], sizes[sizes > 0]


def _variance_of_mean(sums: Array, sizes: Array) -> float:
    """Return the cluster-robust variance, with the usual correction for few clusters."""
    residuals = sums - sizes * (sums.sum() / sizes.sum())
    return float((residuals**2).sum() / sizes.sum() ** 2 * len(sums) / (len(sums) - 1))


def _are_copies(values: Array, sums: Array, sizes: Array) -> bool:
    """Return whether the clusters are of one size and each is all 0, all 1 or all -1, and so is a single observation."""
    return bool(
        (sizes == sizes[0]).all()
        and np.abs(values).sum() == sizes[0] * np.count_nonzero(sums)
        and ((sums == 0) | (np.abs(sums) == sizes)).all()
    )


def share_interval(values: Array, clusters: Array) -> tuple[float, float]:
    """Return Wilson's interval for a mean of values from 0 to 1. Clustered items count by their effective number."""
    n, share = len(values), float(values.mean())
    sums, sizes = _by_cluster(values, clusters)
    if len(sums) in (1, n) or _are_copies(values, sums, sizes):
        return wilson(share, len(sums))
    variance = _variance_of_mean(sums, sizes)
    # Without any spread the data cannot show that a cluster's items differ, so each cluster counts once.
    effective = min(n, share * (1 - share) / variance) if variance > 1e-18 else n**2 / float((sizes**2).sum())
    return wilson(share, max(effective, 1), float(stdtrit(len(sums) - 1, 0.975)))


def mean_interval(values: Array, clusters: Array) -> tuple[float, float] | tuple[None, None]:
    """Return Student's interval for a mean. Values without any spread have one only if they lie from 0 to 1."""
    sums, sizes = _by_cluster(values, clusters)
    if len(sums) == 1 or (variance := _variance_of_mean(sums, sizes)) < 1e-18:
        return share_interval(values, clusters) if _are_shares(values) else (None, None)
    mean, half = float(values.mean()), float(stdtrit(len(sums) - 1, 0.975)) * math.sqrt(variance)
    return mean - half, mean + half


def score_interval(values: Array, clusters: Array) -> tuple[float, float] | tuple[None, None]:
    """Return the interval of a mean of values: Wilson's if each is 0 or 1, and else Student's. It is not clipped."""
    return share_interval(values, clusters) if (values * values == values).all() else mean_interval(values, clusters)


def _are_shares(values: Array) -> bool:
    return bool(values.min() >= 0 and values.max() <= 1)


def deviation_interval(deviation: float, n: int) -> tuple[float, float]:
    """Return the chi-squared interval for the standard deviation of n values."""
    low, high = (deviation * math.sqrt((n - 1) / chdtri(n - 1, tail)) for tail in (0.025, 0.975))
    return low, high


def mcnemar(only_a: int, only_b: int) -> float:
    """Return the p-value of McNemar's exact test, on the pairs that only one side got right."""
    return min(1.0, 2 * float(bdtr(min(only_a, only_b), only_a + only_b, 0.5))) if only_a + only_b else 1.0


def paired_difference(a: Array, b: Array, clusters: Array) -> Difference:
    """Compare two sides' values on the same items. NaN is an undecided reply."""
    return _with_undecided(a, b, lambda first, second: _paired(first - second, clusters))


def _with_undecided(a: Array, b: Array, test: Callable[[Array, Array], Difference]) -> Difference:
    """Return the difference with no undecided reply credited, and an interval and p-value that hold however they go."""
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    open_a, open_b = np.isnan(a), np.isnan(b)
    if not (open_a.any() or open_b.any()):
        return test(a, b)
    a, b = np.where(open_a, 0, a), np.where(open_b, 0, b)
    least, most = test(a, b + open_b), test(a + open_a, b)
    nearest = least if abs(least.difference) < abs(most.difference) else most
    return nearest._replace(
        difference=float(a.mean() - b.mean()),
        ci_low=least.ci_low,
        ci_high=most.ci_high,
        p_value=max(least.p_value, most.p_value) if least.difference * most.difference > 0 else 1.0,
        at_least=least.difference,
        at_most=most.difference,
    )


def _paired(steps: Array, clusters: Array) -> Difference:
    value, (sums, sizes) = float(steps.sum()) / len(steps), _by_cluster(steps, clusters)
    # No test that flips the signs of whole clusters could give less than this.
    p_value, test = min(1.0, 2.0 ** (1 - int(np.count_nonzero(sums)))), "clustered"
    if _are_copies(steps, sums, sizes):
        only_a, only_b = int((sums > 0).sum()), int((sums < 0).sum())
        (low, high), p_value, test = _agresti_min(only_a, only_b, len(sums)), mcnemar(only_a, only_b), "mcnemar"
        error = (high - low) / (2 * _Z)
    elif len(sums) == 1 or (error := math.sqrt(_variance_of_mean(sums, sizes))) < 1e-9:
        scale = max(1.0, abs(value))  # A rubric's penalties allow differences over 1.
        gain = value / scale * len(sums)
        low, high = (scale * end for end in _agresti_min(max(gain, 0), max(-gain, 0), len(sums)))
        error = (high - low) / (2 * _Z)
    else:
        low, high, by_student = _student(value, error, len(sums) - 1, steps)
        p_value = max(p_value, by_student)
    return Difference(value, low, high, p_value, test, error, value, value)


def group_difference(a: Array, b: Array, clusters_a: Array, clusters_b: Array) -> Difference:
    """Compare the values of two groups of items, which may share clusters. NaN is an undecided reply."""
    clusters = np.unique(np.concatenate([clusters_a, clusters_b]), return_inverse=True)[1]
    return _with_undecided(a, b, lambda first, second: _unpaired(first, second, clusters))


def _unpaired(a: Array, b: Array, clusters: Array) -> Difference:
    """Run a t-test on the largest of three variances, since each alone is too small somewhere in the far tail.

    The groups' own variances fail where a small group happens to be all right, and the pooled one where it happens to
    have the few wrong replies. Agresti and Caffo's remains where no value differs from another.
    """
    values, value, count = np.concatenate([a, b]), float(a.mean() - b.mean()), int(clusters.max()) + 1
    sizes_a, sizes_b = (
        np.bincount(clusters[: len(a)], minlength=count),
        np.bincount(clusters[len(a) :], minlength=count),
    )
    counts = int(np.count_nonzero(sizes_a)), int(np.count_nonzero(sizes_b))
    if (freedom := min(counts) - 1) < 1:
        span = max(1.0, abs(value))
        return Difference(value, -span, span, 1.0, "clustered", math.inf, value, value)
    residuals = np.concatenate([(a - a.mean()) / len(a), (b.mean() - b) / len(b)])
    own = float((np.bincount(clusters, residuals) ** 2).sum()) * (freedom + 1) / freedom
    # Pooled: one variance for every item, and one covariance for every two items of a cluster.
    centred, sizes = values - values.mean(), sizes_a + sizes_b
    squares, pairs = float(centred @ centred), int(sizes @ (sizes - 1))
    variance = squares / (len(values) - 1)
    products = float((np.bincount(clusters, centred) ** 2).sum()) - squares
    covariance = min(max(products / max(pairs, 1), 0), variance)
    weights = sizes_a / len(a) - sizes_b / len(b)
    pooled = (variance - covariance) * (1 / len(a) + 1 / len(b)) + covariance * float(weights @ weights)
    error = math.sqrt(max(own, pooled, sum(1 / (n + 2) ** 2 for n in counts)))
    return Difference(value, *_student(value, error, freedom, values), "clustered", error, value, value)


def _student(value: float, error: float, freedom: int, values: Array) -> tuple[float, float, float]:
    """Return a difference's interval and p-value. A difference between shares cannot exceed 1."""
    half = float(stdtrit(freedom, 0.975)) * error
    limit = 1.0 if (values == values.round()).all() and abs(values).max() <= 1 else math.inf
    return max(-limit, value - half), min(limit, value + half), 2 * float(stdtr(freedom, -abs(value) / error))


def detectable_difference(n: int) -> float:
    """Return the difference between two models that n independent questions would show four times in five."""
    return min(1.0, _DETECTABLE * math.sqrt(DISAGREEMENT / max(n, 1)))


def questions_needed(found: Difference, n: int) -> int | None:
    """Return how many questions in all would confirm, four times in five, a difference that was found on n.

    Returns None if the difference is 0, or if undecided replies could make it so: more questions would not help.
    """
    if found.at_least * found.at_most <= 0:
        return None
    return math.ceil(n * (_DETECTABLE * found.error / min(abs(found.at_least), abs(found.at_most))) ** 2)


def _agresti_min(only_a: float, only_b: float, n: int) -> tuple[float, float]:
    """Return Wald's interval after adding half a pair to each cell, which keeps its coverage when few pairs differ."""
    value = (only_a - only_b) / (n + 2)
    half = _Z * math.sqrt(only_a + only_b + 1 - (only_a - only_b) ** 2 / (n + 2)) / (n + 2)
    return max(-1.0, value - half), min(1.0, value + half)


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, highest = [0.0] * len(p_values), 0.0
    for rank, n in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[n] = highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[n]))
    return adjusted


def macro_f1(said: Array, met: Array, unmet: Array) -> tuple[float | None, Array]:
    """Return the mean of the F1 for "met" and for "not met", and each item's influence on it.

    An item's verdict `said`, 1 or 0, is paired with each of its `met` and `unmet` labels; any other verdict misses them
    all. The mean is None if one of the two classes never occurs.
    """
    value, influence = 0.0, np.zeros(len(said))
    for is_said, labels in ((said == 1, met), (said == 0, unmet)):
        hits, chances = 2 * is_said * labels, is_said * (met + unmet) + labels
        if not chances.any():
            return None, influence
        f1 = float(hits.sum() / chances.sum())
        value, influence = value + f1 / 2, influence + (hits - f1 * chances) / chances.mean() / 2
    return value, influence


def kappa(a: Array, b: Array) -> float | None:
    """Return Cohen's kappa between codes from -1 up, or None if there are no pairs or only one label."""
    first, second = np.bincount(a + 1), np.bincount(b + 1)
    by_chance, pairs = int(first[: len(second)] @ second[: len(first)]), len(a) ** 2
    return (int(np.count_nonzero(a == b)) * len(a) - by_chance) / (pairs - by_chance) if by_chance < pairs else None


class Estimate(NamedTuple):
    value: float
    ci_low: float
    ci_high: float


def corrected_mean(judged: Array, marked: Array, clusters: Array, is_settled: Array | None = None) -> Estimate:
    """Estimate the mean that clinicians would give. `marked` has their values, and NaN outside the random sample.

    Replies that are `is_settled` could not be drawn, and count as they were judged.
    """
    drawable = np.ones(len(judged), bool) if is_settled is None else ~is_settled
    inside, outside = ~np.isnan(marked), np.isnan(marked) & drawable
    y, f, n, rest = marked[inside], judged[inside], int(inside.sum()), int(outside.sum())
    weight, spread = 0.0, float(judged[drawable].var(ddof=1)) if rest else 0.0
    if spread > 1e-18:
        weight = float(np.clip(np.mean((y - y.mean()) * (f - f.mean())) / ((1 + n / rest) * spread), 0, 1))
    # Each reply's contribution to the estimate's error. Summing them by cluster makes the variance cluster-robust.
    share, errors, value = float(drawable.mean()), np.zeros(len(judged)), 0.0
    for among, values in ((inside, y - weight * f), (outside, weight * judged[outside])):
        if len(values):
            value += float(values.mean())
            errors[among] = share * (values - values.mean()) / len(values)
    overall = share * value + float(judged[~drawable].sum()) / len(judged)
    errors += (np.where(drawable, value, judged) - overall) / len(judged)
    variance = float((np.bincount(clusters, weights=errors) ** 2).sum())
    if min(np.count_nonzero(~np.isclose(y, f)), n - np.unique(y, return_counts=True)[1].max()) < _MANY_DIFFERING:
        variance += 2 * (share / n) ** 2  # As if the judge had also erred once each way.
    groups = len(np.unique(clusters[inside]))
    quantile = ndtri(0.975) if groups >= _MANY_MARKED else stdtrit(max(groups - 1, 1), 0.975)
    half = float(quantile) * math.sqrt(variance)
    return Estimate(overall, overall - half, overall + half)


def usable_length(blank: Array) -> int:
    """Return how many replies count as the sample. `blank` has each one's share of empty rows, in the order drawn.

    Only a beginning of that order is random: reviewers choose which rows they fill. Rows that they skipped widen the
    interval, so this takes the beginning with the narrowest. It is 0 if none is at least half filled in.
    """
    marked, skipped = np.cumsum(blank < 1), np.cumsum(blank) / np.arange(1, len(blank) + 1)
    is_usable = (marked >= min(FEWEST_MARKED, len(blank))) & (skipped <= 0.5) & (blank < 1)
    widths = np.where(is_usable, skipped + 1.5 / np.sqrt(np.maximum(marked, 1)), np.inf)
    return int(widths.argmin()) + 1 if is_usable.any() else 0
