"""The metrics. Each is one function of a slice's scores, listed in METRICS."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from medqa_pipeline.analysis.draws import OUTCOMES, Draw, draws_of, is_one_of, tag_values
from medqa_pipeline.analysis.slices import ALL, NONE, Items
from medqa_pipeline.analysis.statistics import (
    Array,
    deviation_interval,
    macro_f1,
    mean_interval,
    score_interval,
    share_interval,
)
from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.scores import CONFIDENCE_BINS, REPLIED, Outcome, Reporting, sample_draws
from medqa_pipeline.storage.database import Row


class Figure(NamedTuple):
    """`coverage` is set where it is not the share of the slice's items that have a reply."""

    metric: str
    value: float | None
    n: int
    ci_low: float | None = None
    ci_high: float | None = None
    coverage: float | None = None

    def clipped(self) -> "Figure":
        """Clip a mean to 0 to 1, as HealthBench does. Single values never are."""
        value, low, high = (x and min(max(x, 0.0), 1.0) for x in (self.value, self.ci_low, self.ci_high))
        return Figure(self.metric, value, self.n, low, high, self.coverage)


class Part(NamedTuple):
    """One slice of one draw. On the main draw of a model with samples, `samples` has each of them, on the same items."""

    rows: Draw
    cluster: Array
    samples: Sequence[Draw]
    items: Items
    reporting: Reporting


def _mean(metric: str, values: Array, among: Array, cluster: Array, covered: bool = False) -> Figure:
    """Return a mean with its interval. With `covered`, its coverage is the share that `among` marks."""
    n = int(np.count_nonzero(among))
    coverage = n / len(among) if covered else None
    if not n:
        return Figure(metric, None, 0, coverage=coverage)
    chosen = values[among].astype(np.float64)
    low, high = score_interval(chosen, cluster[among])
    return Figure(metric, float(chosen.sum() / n), n, low, high, coverage)


def _credited(values: Array, undecided: float = 0) -> Array:
    return np.where(np.isnan(values), undecided, values)


def score(part: Part) -> Iterator[Figure]:
    rows, is_undecided = part.rows, part.rows.counted & np.isnan(part.rows.value)
    yield (least := _mean("score", _credited(rows.value), rows.counted, part.cluster, True).clipped())
    most = _mean("", _credited(rows.value, 1), rows.counted, part.cluster, True) if is_undecided.any() else least
    yield most.clipped()._replace(metric="score_at_most")
    if part.reporting.judged:
        yield Figure("share_judged", float(rows.judged.mean()), len(rows.item))
        yield from [] if part.items.is_graded[rows.item].any() else [least._replace(metric="accuracy_judged")]
    for k in range(1, (part.reporting.ranked or 0) + 1):
        yield _mean(f"top_{k}", (rows.rank >= 1) & (rows.rank <= k), rows.counted, part.cluster)


def rubric(part: Part) -> Iterator[Figure]:
    rows, reporting = part.rows, part.reporting
    if not part.items.has_rubric[rows.item].any():
        return
    raw = _credited(rows.value) - rows.length_adjustment * reporting.adjusts_score
    yield _mean("score_raw", raw, rows.counted, part.cluster, True)
    if reporting.length_penalty is not None:
        yield _mean("score_length_adjusted", raw + rows.length_adjustment, rows.counted, part.cluster, True).clipped()
    length = _mean("reply_length", rows.reply_length, rows.replied, part.cluster)
    yield length._replace(ci_low=length.ci_low and max(length.ci_low, 0))


def accuracy(part: Part) -> Iterator[Figure]:
    rows = part.rows
    if (plain := ~part.items.is_graded[rows.item]).any():
        yield (figure := _mean("accuracy", rows.correct, rows.replied & plain, part.cluster))
        is_same = np.array_equal(rows.answered, rows.replied)
        answered = figure if is_same else _mean("", rows.correct, rows.answered & plain, part.cluster)
        yield answered._replace(metric="accuracy_answered")


def outcome_shares(part: Part) -> Iterator[Figure]:
    counts, n = np.bincount(part.rows.outcome, minlength=len(OUTCOMES)).tolist(), len(part.cluster)
    yield from (Figure(f"share_{outcome}", count / n, n) for outcome, count in zip(OUTCOMES, counts, strict=True))


def letters(part: Part) -> Iterator[Figure]:
    """Yield chance level, macro figures and the spread of choices, on replies to questions with one right option."""
    rows, items = part.rows, part.items
    among = rows.replied & (items.key[rows.item] != NONE)
    if not (n := int(among.sum())):
        return
    keys, choices, options = items.key[rows.item[among]], rows.choice[among], items.option_count[rows.item[among]]
    width = int(options.max())
    yield Figure("chance", float((1 / options).mean()), n)
    wanted, chosen, hits = (
        np.bincount(codes, minlength=width)
        for codes in (keys, choices[(choices != NONE) & (choices < width)], keys[keys == choices])
    )
    used = wanted + chosen > 0
    ratios = {"precision": (hits, chosen), "recall": (hits, wanted), "f1": (2 * hits, wanted + chosen)}
    for name, (above, below) in ratios.items():
        yield Figure(f"macro_{name}", float((above / np.maximum(below, 1))[used].mean()), n)
    yield from (Figure(f"chose_{LETTERS[code]}", chosen[code] / n, n) for code in range(width))


def word_overlap(part: Part) -> Iterator[Figure]:
    rows = part.rows
    columns = {"exact_match": rows.exact_match, "token_f1": rows.token_f1, "token_recall": rows.token_recall}
    for metric, values in columns.items():
        if n := int((among := ~np.isnan(values)).sum()):
            yield Figure(metric, float(values[among].mean()), n, *share_interval(values[among], part.cluster[among]))


def circular(part: Part) -> Iterator[Figure]:
    rows = part.rows
    if (rows.circular == NONE).all():
        return
    yield Figure("share_rotated", float(rows.rotated.mean()), len(rows.item))
    if rows.rotated.any():
        right, replied = is_one_of(rows.circular, (Outcome.CORRECT,)), is_one_of(rows.circular, REPLIED)
        yield _mean("accuracy_circular", right, replied, part.cluster, True)


def sampled(part: Part) -> Iterator[Figure]:
    """Yield the figures over several draws, on the items that count in all.

    Where none gives an answer, the first is the vote.
    """
    if not part.samples:
        return
    draws, lines = Draw(*map(np.column_stack, zip(*part.samples, strict=True))), np.arange(len(part.cluster))
    among = np.asarray(draws.counted.all(axis=1))
    winner, values = draws.won.argmax(axis=1), _credited(draws.value)
    yield from _over_draws("score", values, among, part.cluster)
    if part.items.has_rubric[part.rows.item].any():
        yield _mean("score_worst", values.min(axis=1), among, part.cluster, True).clipped()
    else:
        yield _mean("score_vote", values[lines, winner], among, part.cluster, True)
    if (plain := ~part.items.is_graded[part.rows.item]).any():
        yield _mean("accuracy_vote", draws.correct[lines, winner], among & plain, part.cluster, True)
        yield from _over_draws("accuracy", draws.correct, among & plain, part.cluster)


def _over_draws(name: str, values: Array, among: Array, cluster: Array) -> Iterator[Figure]:
    """Yield a mean over draws. An item's draws join its cluster, so that it counts once."""
    n, samples = int(among.sum()), values.shape[1]
    mean = _mean(f"{name}_mean", values.ravel(), among.repeat(samples), cluster.repeat(samples), True)
    yield mean.clipped()._replace(n=n)
    deviation = float(values[among].mean(axis=0).std(ddof=1)) if n else None
    low, high = (None, None) if deviation is None else deviation_interval(deviation, samples)
    yield Figure(f"{name}_sd", deviation, n, low, high, mean.coverage)


def calibration(part: Part) -> Iterator[Figure]:
    rows = part.rows
    among = rows.answered & ~np.isnan(rows.confidence)
    if not (n := int(among.sum())):
        return
    confidence, coverage = rows.confidence[among], float(among.mean())
    errors = confidence - _credited(rows.value[among])
    bins = np.searchsorted(np.arange(1, CONFIDENCE_BINS) / CONFIDENCE_BINS, confidence)
    yield Figure("ece", float(np.abs(np.bincount(bins, weights=errors)).sum() / n), n, coverage=coverage)
    low, high = mean_interval(errors**2, part.cluster[among])
    yield Figure("brier", float((errors**2).mean()), n, low, high, coverage).clipped()


def as_recorded(part: Part) -> Iterator[Figure]:
    if (among := part.rows.recorded_correct != NONE).any():
        yield _mean("accuracy_as_recorded", part.rows.recorded_correct, among, part.cluster, True)


def likelihood(part: Part) -> Iterator[Figure]:
    rows = part.rows
    if (among := rows.likeliest != NONE).any():
        yield _mean("acc", rows.likeliest == part.items.key[rows.item], among, part.cluster)
        yield _mean("acc_norm", rows.likeliest_by_length == part.items.key[rows.item], among, part.cluster)


def label_f1(part: Part) -> Iterator[Figure]:
    """Yield HealthBench's F1: a judge's verdict, and each physician's label, paired with each other physician's label."""
    rows, items, labels = part.rows, part.items, part.items.labels
    if labels is None or not (n := int(rows.replied.sum())):
        return
    item = rows.item[rows.replied]
    met, unmet = (np.bincount(labels.item, own, items.count) for own in (labels.met, ~labels.met))
    value, influence = macro_f1(rows.met[rows.replied], met[item], unmet[item])
    low, high = (None, None) if value is None else mean_interval(value + influence, items.cluster[item])
    yield Figure("label_f1", value, n, low, high).clipped()
    in_slice, scores, weights = np.isin(labels.item, item), [], []
    for physician in np.unique(labels.physician[in_slice]):
        own = in_slice & (labels.physician == physician)
        said, at = labels.met[own], labels.item[own]
        if (value := macro_f1(said, met[at] - said, unmet[at] - ~said)[0]) is not None:
            scores.append(value)
            weights.append(len(at))
    yield Figure("label_f1_physicians", float(np.average(scores, weights=weights)) if scores else None, n)


METRICS: list[Callable[[Part], Iterator[Figure]]] = [
    score,
    rubric,
    accuracy,
    outcome_shares,
    letters,
    word_overlap,
    circular,
    sampled,
    calibration,
    as_recorded,
    likelihood,
    label_f1,
]


def metric_rows(items: Items, scores: pa.Table, reporting: Reporting, samples: int = 1) -> Iterator[Row]:
    """Yield every metric of every slice."""
    yield from _rows(items, scores, reporting, samples, METRICS)
    for condition, language, tag, cluster, values in tag_values(items, scores) if items.has_rubric.any() else ():
        name, _, value = tag.partition(":") if ":" in tag else ("axis", "", tag)
        where = {"condition": condition, "draw": MAIN_DRAW, "language": language, "slice_value": value}
        where["slice"] = f"criteria_{name}" if name in items.strata or name == ALL else name
        raw = _mean("score_raw", values, ~np.isnan(values), cluster, True)
        for figure in (raw.clipped()._replace(metric="score"), raw):
            yield where | figure._asdict()


def corrected_rows(items: Items, scores: pa.Table, changed: Mapping[int, Outcome | None]) -> Iterator[Row]:
    """Yield accuracy on the main draw, with the `changed` outcomes of some rows. None takes a row out."""

    def corrected(part: Part) -> Iterator[Figure]:
        yield from (one._replace(metric="accuracy_corrected") for one in accuracy(part) if one.metric == "accuracy")

    outcome = pa.array([changed.get(n, old) for n, old in enumerate(scores["outcome"].to_pylist())], pa.string())
    scores = scores.drop_columns("outcome").append_column("outcome", outcome).filter(outcome.is_valid())
    return (row for row in _rows(items, scores, Reporting(), 1, [corrected]) if row["draw"] == MAIN_DRAW)


def _rows(
    items: Items,
    scores: pa.Table,
    reporting: Reporting,
    samples: int,
    metrics: list[Callable[[Part], Iterator[Figure]]],
) -> Iterator[Row]:
    """Yield the metrics of each slice.

    A night's small panel is not cut into strata. A benchmark's only language has the figures of the whole.
    """
    draws, only = draws_of(items, scores, reporting, samples), list(items.languages) * (len(items.languages) == 1)
    for (draw, condition), whole in draws.items():
        place = np.full(items.count, NONE)
        place[whole.item] = np.arange(len(whole.item))
        absent = whole._replace(counted=np.zeros_like(whole.counted))
        names = sample_draws(samples) if samples > 1 and draw == MAIN_DRAW else []
        drawn = [draws.get((own, condition), absent).on(whole.item) for own in names]
        for language, name, value, members in items.slices:
            if language in only or (name != ALL and draw != MAIN_DRAW) or (at := place[members]).max() == NONE:
                continue
            rows = whole.take(at := at[at != NONE])
            part = Part(rows, items.cluster[rows.item], [one.take(at) for one in drawn], items, reporting)
            where = {"condition": condition, "draw": draw, "slice": name, "slice_value": value}
            coverage = float(rows.replied.mean())
            for figure in (figure for metric in metrics for figure in metric(part)):
                row = where | figure._asdict() | ({"coverage": coverage} if figure.coverage is None else {})
                yield from (row | {"language": own} for own in (language, *only))
