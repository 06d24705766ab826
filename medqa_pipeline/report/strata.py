"""Accuracy by stratum and by language, and exam points beside the published marks."""

from dataclasses import dataclass

from medqa_pipeline.report import wording
from medqa_pipeline.report.published import Published, grouped
from medqa_pipeline.storage.database import Row

MOST_VALUES = 30
# A private table's spare column may hold each question's explanation. What this many items share is a label.
LEAST_SHARED = 10
_ACCURACY = """
WITH own AS (
    SELECT model, condition, metric, value, ci_low, ci_high, n, coverage, language <> 'all' AS by_language,
           if(language = 'all', slice, 'language') AS stratum, if(language = 'all', slice_value, language) AS part
    FROM metrics
    WHERE benchmark = $benchmark AND draw = 'main' AND metric IN ('accuracy', 'share_correct')
      AND (language = 'all') <> (slice = 'all')
), parts AS (
    SELECT stratum, part, max(n) AS items, count(*) OVER (PARTITION BY stratum) AS parts FROM own GROUP BY stratum, part
    QUALIFY row_number() OVER (PARTITION BY stratum ORDER BY max(n) DESC, part) <= $most
)
FROM own JOIN parts USING (stratum, part)
WHERE metric = 'accuracy' AND n > 0 AND parts > 1 AND (by_language OR items >= $least)
ORDER BY by_language, stratum, condition, part
"""
_POINTS = """
SELECT model, condition, language, slice_value AS part,
       any_value(value) FILTER (metric = 'exam_points') AS points,
       any_value(value) FILTER (metric = 'pass_mark_points') AS pass_mark,
       any_value(value) FILTER (metric = 'best_humans_points') AS best_humans
FROM metrics
WHERE benchmark = $benchmark AND draw = 'main' AND slice = 'exam' AND language <> 'all' AND metric LIKE '%_points'
GROUP BY model, condition, language, slice_value HAVING points IS NOT NULL AND pass_mark IS NOT NULL
ORDER BY condition, language, part
"""


@dataclass(frozen=True)
class Grid:
    """A line for each part of a benchmark, with a cell for each model or None."""

    caption: str
    models: list[str]
    lines: list[tuple[Row, list[Row | None]]]


@dataclass(frozen=True)
class Stratum:
    name: str
    parts: int
    shown: int
    grids: list[Grid]


def strata(benchmark: Published, models: list[str]) -> list[Stratum]:
    found = benchmark.rows(_ACCURACY, most=MOST_VALUES, least=LEAST_SHARED if benchmark.withheld else 0)
    found = [row | {"part": wording.language(row["part"])} if row["by_language"] else row for row in found]
    return [
        Stratum(
            name,
            own[0]["parts"],
            len({row["part"] for row in own}),
            [_grid(wording.CONDITIONS[key], cells, models) for key, cells in grouped(own, "condition").items()],
        )
        for name, own in grouped(found, "stratum").items()
    ]


def exam_points(benchmark: Published, models: list[str]) -> list[Grid]:
    return [
        _grid(f"{wording.CONDITIONS[condition]}, in {wording.language(code)}", cells, models)
        for condition, own in grouped(benchmark.rows(_POINTS), "condition").items()
        for code, cells in grouped(own, "language").items()
    ]


def _grid(caption: str, cells: list[Row], models: list[str]) -> Grid:
    by_place = {(cell["part"], cell["model"]): cell for cell in cells}
    present = {cell["model"] for cell in cells}
    shown = [model for model in models if model in present]
    lines = [(own[0], [by_place.get((part, m)) for m in shown]) for part, own in grouped(cells, "part").items()]
    return Grid(caption, shown, lines)
