"""The metrics. Each is one function of a slice's outcomes, listed in METRICS."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from medqa_pipeline.analysis.codes import NONE, codes_in, encode, groups
from medqa_pipeline.analysis.outcomes import CODES, Items, Outcomes, outcomes_of
from medqa_pipeline.analysis.statistics import Array, deviation_interval, mean_interval, share_interval
from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.reporting import CONFIDENCE_BINS, Reporting
from medqa_pipeline.core.scores import REPLIED, Outcome
from medqa_pipeline.storage.database import Row


class Figure(NamedTuple):
    """`coverage` is set where it is not the slice's own."""

    metric: str
    value: float | None
    n: int
    ci_low: float | None = None
    ci_high: float | None = None
    coverage: float | None = None


def _mean(metric: str, values: Array, among: Array, rows: Outcomes) -> Figure:
    if not among.any():
        return Figure(metric, None, 0)
    chosen = values[among].astype(np.float64)
    return Figure(metric, float(chosen.mean()), len(chosen), *share_interval(chosen, rows.cluster[among]))


def score(rows: Outcomes) -> Iterator[Figure]:
    yield _mean("score", np.nan_to_num(rows.value), rows.replied, rows)
    yield _mean("score_at_most", np.nan_to_num(rows.value, nan=1), rows.replied, rows)


def accuracy(rows: Outcomes) -> Iterator[Figure]:
    yield _mean("accuracy", rows.correct, rows.replied, rows)
    yield _mean("accuracy_answered", rows.correct, rows.answered, rows)


def outcome_shares(rows: Outcomes) -> Iterator[Figure]:
    counts = np.bincount(rows.outcome, minlength=len(CODES))
    yield from (Figure(f"share_{outcome}", counts[code] / len(rows), len(rows)) for outcome, code in CODES.items())


def letters(rows: Outcomes) -> Iterator[Figure]:
    """Chance level, macro figures and the spread of choices, on replies to questions with one right option."""
    among = rows.replied & (rows.key != NONE) & (rows.key < len(LETTERS))
    if not (n := int(among.sum())):
        return
    keys, choices, width = rows.key[among], rows.choice[among], int(rows.option_count[among].max())
    yield Figure("chance", float((1 / rows.option_count[among]).mean()), n)
    wanted, chosen, hits = (
        np.bincount(codes, minlength=width)
        for codes in (keys, choices[(choices != NONE) & (choices < width)], keys[keys == choices])
    )
    used = wanted + chosen > 0
    ratios = {"precision": (hits, chosen), "recall": (hits, wanted), "f1": (2 * hits, wanted + chosen)}
    for name, (above, below) in ratios.items():
        yield Figure(f"macro_{name}", float((above / np.maximum(below, 1))[used].mean()), n)
    yield from (Figure(f"chose_{LETTERS[code]}", chosen[code] / n, n) for code in range(width))


def word_overlap(rows: Outcomes) -> Iterator[Figure]:
    columns = {"exact_match": rows.exact_match, "token_f1": rows.token_f1, "token_recall": rows.token_recall}
    for metric, values in columns.items():
        if (among := ~np.isnan(values)).any():
            yield _mean(metric, values, among, rows)


def circular(rows: Outcomes) -> Iterator[Figure]:
    if (rows.circular == NONE).all():
        return
    yield Figure("share_rotated", float(rows.rotated.mean()), len(rows))
    if rows.rotated.any():
        among = (rows.circular != NONE) & (rows.circular < len(REPLIED))
        figure = _mean("accuracy_circular", rows.circular == CODES[Outcome.CORRECT], among, rows)
        yield figure._replace(coverage=float(among.mean()))


def judged(rows: Outcomes) -> Iterator[Figure]:
    """A reply whose verdict is missing or unread is left out, since the rules' outcome was what was in doubt."""
    by_judge = rows.judged != NONE
    if by_judge.any() or rows.awaits_judge.any():
        correct = np.where(by_judge, rows.judged, rows.outcome) == CODES[Outcome.CORRECT]
        among = rows.replied & ~rows.awaits_judge
        yield _mean("accuracy_judged", correct, among, rows)._replace(coverage=float(among.mean()))
        yield Figure("share_judged", float(by_judge.mean()), len(rows))


def sampled(rows: Outcomes) -> Iterator[Figure]:
    """On the items with a reply in every draw. An item's draws join its cluster, so that it counts once."""
    if (rows.vote == NONE).all():
        return
    among, samples = rows.draws.max(axis=1) < len(REPLIED), rows.draws.shape[1]
    n, coverage = int(among.sum()), float(among.mean())
    yield _mean("accuracy_vote", rows.vote == CODES[Outcome.CORRECT], among, rows)._replace(coverage=coverage)
    if not n:
        yield from (Figure(metric, None, 0, coverage=0.0) for metric in ("accuracy_mean", "accuracy_sd"))
        return
    correct = rows.draws[among] == CODES[Outcome.CORRECT]
    bounds = share_interval(correct.ravel(), rows.cluster[among].repeat(samples))
    yield Figure("accuracy_mean", float(correct.mean()), n, *bounds, coverage)
    deviation = float(correct.mean(axis=0).std(ddof=1))
    yield Figure("accuracy_sd", deviation, n, *deviation_interval(deviation, samples), coverage)


def calibration(rows: Outcomes) -> Iterator[Figure]:
    among = rows.answered & ~np.isnan(rows.confidence)
    if not (n := int(among.sum())):
        return
    confidence, coverage = rows.confidence[among], float(among.mean())
    errors = confidence - rows.correct[among]
    bins = np.searchsorted(np.arange(1, CONFIDENCE_BINS) / CONFIDENCE_BINS, confidence)
    yield Figure("ece", float(np.abs(np.bincount(bins, weights=errors)).sum() / n), n, coverage=coverage)
    yield Figure("brier", float((errors**2).mean()), n, *mean_interval(errors**2, rows.cluster[among]), coverage)


def as_recorded(rows: Outcomes) -> Iterator[Figure]:
    if (among := rows.recorded_correct != NONE).any():
        yield _mean("accuracy_as_recorded", rows.recorded_correct, among, rows)._replace(coverage=float(among.mean()))


def likelihood(rows: Outcomes) -> Iterator[Figure]:
    if (among := rows.likeliest != NONE).any():
        yield _mean("acc", rows.likeliest == rows.key, among, rows)
        yield _mean("acc_norm", rows.likeliest_by_length == rows.key, among, rows)


METRICS: list[Callable[[Outcomes], Iterator[Figure]]] = [
    accuracy,
    score,
    outcome_shares,
    letters,
    word_overlap,
    circular,
    judged,
    sampled,
    calibration,
    as_recorded,
    likelihood,
]


def metric_rows(items: Items, scores: pa.Table, reporting: Reporting, samples: int = 1) -> Iterator[Row]:
    """Every metric of every slice."""
    for where, rows in _every_slice(items, scores, outcomes_of(items, scores, samples), np.ones(len(scores), bool)):
        figures = [figure for metric in METRICS for figure in metric(rows)]
        coverage = float(rows.replied.mean())
        for figure in figures:
            yield where | figure._asdict() | ({"coverage": coverage} if figure.coverage is None else {})


def corrected_rows(items: Items, scores: pa.Table, changed: Mapping[int, Outcome | None]) -> Iterator[Row]:
    """Accuracy on the main draw, with the `changed` outcomes of some rows. None takes a row out."""
    everything, kept = outcomes_of(items, scores, 1), codes_in(scores["draw"], pa.array([MAIN_DRAW])) != NONE
    outcome = everything.outcome.copy()
    for place, new in changed.items():
        if new is None:
            kept[place] = False
        else:
            outcome[place] = CODES[new]
    for where, rows in _every_slice(items, scores, replace(everything, outcome=outcome), kept):
        figure = _mean("accuracy_corrected", rows.correct, rows.replied, rows)
        yield where | figure._asdict() | {"coverage": float(rows.replied.mean())}


def _every_slice(items: Items, scores: pa.Table, everything: Outcomes, kept: Array) -> Iterator[tuple[Row, Outcomes]]:
    """A night's small panel is not cut into strata."""
    (conditions, condition_names), (draws, draw_names) = encode(scores["condition"]), encode(scores["draw"])
    askings = np.where(kept & (np.asarray(scores["rotation"]) == 0), draws * len(condition_names) + conditions, NONE)
    for code, places in groups(askings):
        draw, condition = draw_names[code // len(condition_names)], condition_names[code % len(condition_names)]
        for language, name, value, rows in _slices(items, everything.take(places), draw == MAIN_DRAW):
            yield (
                {"condition": condition, "draw": draw, "language": language, "slice": name, "slice_value": value},
                rows,
            )


def _slices(items: Items, rows: Outcomes, by_strata: bool) -> Iterator[tuple[str, str, str, Outcomes]]:
    languages = [(items.languages[code], rows.take(places)) for code, places in groups(items.language[rows.item])]
    for language, own in [("all", rows), *languages]:
        yield language, "all", "all", own
        for name, (codes, values) in items.strata.items() if by_strata else ():
            yield from ((language, name, values[code], own.take(places)) for code, places in groups(codes[own.item]))
