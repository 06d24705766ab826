"""Correcting a judge's score with clinicians' marks on a random sample: PPI++ (arXiv 2311.01453)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from medqa_pipeline.analysis.statistics import Array

FEWEST_MARKED = 10
# The normal interval is too short under this many marked replies, or this many that differ from the judge's.
_MANY_MARKED, _MANY_DIFFERING = 50, 10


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
