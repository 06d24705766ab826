"""The leaderboard's rows: each model's figures on a benchmark, with its cost and what it lacks."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any, Literal, NamedTuple

from medqa_pipeline.core.errors import unknown
from medqa_pipeline.core.replies import WAITING
from medqa_pipeline.core.scores import LOW_COVERAGE, Outcome
from medqa_pipeline.results.queries import literal, where
from medqa_pipeline.storage.database import Connection, rows

_FIGURES = """
SELECT benchmark, model, condition, list(metric), list((value, ci_low, ci_high, n, coverage))
FROM metrics WHERE draw = 'main' AND slice = 'all' AND metric NOT LIKE 'chose%' AND {own} GROUP BY ALL ORDER BY ALL
"""
_USAGE = f"""
SELECT benchmark, model, condition, 1000 * avg(cost), median(latency), count_if(starts_with(error, {literal(WAITING)}))
FROM scores WHERE draw = 'main' AND {{own}} GROUP BY ALL
"""
_EXAMS = """
SELECT benchmark, model, condition, count(value), count(*) FILTER (value = 1) FROM metrics
WHERE metric = 'exam_passed' AND draw = 'main' AND slice <> 'all' AND language <> 'all' AND {own} GROUP BY ALL
"""
_SAW_IMAGES = """
SELECT DISTINCT benchmark, model FROM scores SEMI JOIN (FROM items WHERE image_required) USING (benchmark, item_id)
WHERE draw = 'main' AND condition = 'with_image' AND outcome NOT IN ('failed', 'image_missing', 'not_asked')
"""
# The last drift that was accepted, or that no stable night has ended. Only nights of today's model have scores.
_DRIFTS = """
SELECT benchmark, model, draw, coalesce(score_baseline, accuracy_baseline), coalesce(score, accuracy),
       accepted_at IS NOT NULL
FROM (FROM drift QUALIFY verdict = 'drifted' AND (accepted_at IS NOT NULL OR night > coalesce(
      max(night) FILTER (verdict = 'stable' OR accepted_at IS NOT NULL) OVER (PARTITION BY benchmark, model), 0)))
SEMI JOIN usage USING (benchmark, model, draw) ORDER BY night
"""


class Figure(NamedTuple):
    """A row of `metrics`."""

    value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    n: int = 0
    coverage: float = 0


class Drift(NamedTuple):
    """The score on the night's panel, before and after."""

    night: str
    before: float | None
    after: float | None
    is_accepted: bool


@dataclass(frozen=True, eq=False)
class Standing:
    """A model under one condition. `headline` is its figure of the leaderboard's metric.

    `cost` is for 1,000 questions, and `latency` the median. `exams` counts those of a benchmark that has several, and
    `waiting` the requests that wait in a batch. `fault` is the error that its last run ended with: it may quote private
    text. `is_mixed` says that the server gave several model names.
    """

    model: str
    name: str
    role: Literal["model", "baseline", "control"]
    condition: str | None = None
    headline: Figure = field(default_factory=Figure)
    figures: Mapping[str, Figure] = field(default_factory=dict)
    saw_no_images: bool = False
    is_sampled: bool = False
    cost: float | None = None
    latency: float | None = None
    exams: int = 0
    exams_passed: int = 0
    waiting: int = 0
    fault: str | None = None
    is_mixed: bool = False
    drift: Drift | None = None

    def value(self, metric: str) -> float | None:
        return self.figures.get(metric, Figure()).value

    @cached_property
    def counts(self) -> dict[str, int]:
        """Its items, by outcome."""
        shares = {outcome.value: self.figures.get(f"share_{outcome}", Figure()) for outcome in Outcome}
        return {outcome: round((share.value or 0) * share.n) for outcome, share in shares.items()}

    @property
    def items(self) -> int:
        return sum(self.counts.values())

    @property
    def n(self) -> int:
        return self.headline.n

    @property
    def was_tried(self) -> bool:
        return self.counts[Outcome.NOT_ASKED] < self.items

    @property
    def is_lower_bound(self) -> bool:
        """Whether undecided replies could raise its headline."""
        score = self.value("score")
        return score is not None and self.headline.value == score and (self.value("score_at_most") or 0) > score + 1e-9

    @property
    def has_low_coverage(self) -> bool:
        return self.headline.coverage < LOW_COVERAGE


def read_standings(
    connection: Connection,
    with_images: Collection[str],
    chosen: str,
    language: str,
    metric: str,
    name_of: Callable[[str], str],
) -> dict[str, list[Standing]]:
    """Return each benchmark's entries. A model that could not be scored has one without a condition.

    `with_images` names the benchmarks that have any. `chosen` is an SQL condition on `benchmark` and `model`.
    """

    def fetch(query: str) -> list[tuple[Any, ...]]:
        return connection.execute(query).fetchall()

    figures: dict[tuple[str, str], dict[str | None, dict[str, Figure]]] = defaultdict(dict)
    for benchmark, model, condition, metrics, values in fetch(
        _FIGURES.format(own=f"{chosen} AND {where(language=language)}")
    ):
        figures[benchmark, model][condition] = dict(zip(metrics, map(Figure._make, values), strict=True))
    usage = {row[:3]: row[3:] for row in fetch(_USAGE.format(own=chosen))}
    exams = {row[:3]: row[3:] for row in fetch(_EXAMS.format(own=chosen))}
    drifts = {row[:2]: Drift._make(row[2:]) for row in fetch(_DRIFTS)}
    saw_images = set(fetch(_SAW_IMAGES)) if with_images else set()
    failed = rows(connection, f"FROM checks WHERE NOT passed AND model IS NOT NULL AND {chosen}")
    faults = {(row["benchmark"], row["model"]): row["message"] for row in failed if row["severity"] == "error"}
    mixed = {(row["benchmark"], row["model"]) for row in failed if row["name"] == "one_served_model"}
    query = f"SELECT benchmark, model, provider, control, samples FROM models WHERE {chosen}"
    settings = {(row["benchmark"], row["model"]): row for row in rows(connection, query)}
    entries = defaultdict(list)
    for key in sorted({*settings, *faults}):
        (benchmark, model), own = key, settings.get(key, {})
        for condition, found in (figures.get(key) or {None: {}}).items():
            cost, latency, waiting = usage.get((*key, condition), (None, None, 0))
            sat, passed = (0, 0) if "exam_passed" in found else exams.get((*key, condition), (0, 0))
            is_baseline = own.get("provider") == "baseline"
            is_blind = benchmark in with_images and (condition != "with_image" or key not in saw_images)
            entry = Standing(
                model,
                name_of(model),
                "baseline" if is_baseline else "control" if own.get("control") else "model",
                condition,
                _headline(found, metric),
                found,
                saw_no_images=bool(is_blind and not is_baseline),
                is_sampled=(own.get("samples") or 1) > 1,
                cost=None if is_baseline else cost,
                latency=None if is_baseline else latency,
                exams=sat,
                exams_passed=passed,
                waiting=waiting or 0,
                fault=faults.get(key),
                is_mixed=key in mixed,
                drift=drifts.get(key),
            )
            entries[benchmark].append(entry)
    return entries


def _headline(figures: Mapping[str, Figure], metric: str) -> Figure:
    # Where reviewers corrected nothing, the corrected accuracy is the plain one.
    plain = figures.get("accuracy", Figure()) if metric == "accuracy_corrected" else Figure()
    return figures.get(metric, plain)


def averaged_standing(model: Standing, parts: list[Standing], is_complete: bool) -> Standing:
    """Return a model's mean over its entries on several benchmarks. Unless it has them all, it has no score."""
    names = ("score", "score_at_most", "accuracy") if is_complete else ()
    headline = Figure(n=sum(part.n for part in parts))
    costs = [part.cost for part in parts if part.cost is not None]
    return Standing(
        model.model,
        model.name,
        model.role,
        headline=mean_figure([part.headline for part in parts]) if is_complete else headline,
        figures={name: mean_figure([part.figures.get(name, Figure()) for part in parts]) for name in names},
        saw_no_images=any(part.saw_no_images for part in parts),
        cost=fmean(costs) if is_complete and len(costs) == len(parts) else None,
        drift=next((part.drift for part in parts if part.drift), None),
    )


def mean_figure(figures: Sequence[Figure]) -> Figure:
    """Return the mean of independent figures. The arms of their intervals add in squares."""
    values = [figure.value for figure in figures if figure.value is not None]
    if len(values) < len(figures):
        return Figure()
    mean = fmean(values)

    def end(ends: list[float | None], sign: int) -> float | None:
        arms = [one - value for one, value in zip(ends, values, strict=True) if one is not None]
        return mean + sign * math.hypot(*arms) / len(values) if len(arms) == len(values) else None

    low, high = end([figure.ci_low for figure in figures], -1), end([figure.ci_high for figure in figures], 1)
    return Figure(mean, low, high, sum(figure.n for figure in figures), min(figure.coverage for figure in figures))


def breakdown(
    connection: Connection, stratum: str, benchmarks: Sequence[str] = ()
) -> dict[str, dict[str, dict[tuple[str, str], Figure]]]:
    """Return `score` by benchmark, then by part of a stratum or by `language`, then by model and condition."""
    slices = [row["slice"] for row in rows(connection, "SELECT DISTINCT slice FROM metrics WHERE slice <> 'all'")]
    if stratum not in ("language", *slices):
        raise unknown("stratum", stratum, ["language", *sorted(slices)])
    part, chosen = "slice_value", where(language="all", slice=stratum)
    if stratum == "language":
        part, chosen = "language", "language <> 'all' AND slice = 'all'"
    query = f"""SELECT benchmark, {part}, model, condition, value, ci_low, ci_high, n, coverage FROM metrics
                WHERE metric = 'score' AND draw = 'main' AND {chosen} AND {where(benchmark=benchmarks)} ORDER BY ALL"""
    found: dict[str, dict[str, dict[tuple[str, str], Figure]]] = defaultdict(lambda: defaultdict(dict))
    for benchmark, name, model, condition, *figure in connection.execute(query).fetchall():
        found[benchmark][name][model, condition] = Figure._make(figure)
    return found
