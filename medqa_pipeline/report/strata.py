"""The score by stratum and by language, the gaps between groups, and each exam's result beside its mark."""

import math
from dataclasses import dataclass

from medqa_pipeline.report import wording
from medqa_pipeline.report.privacy import Published, grouped
from medqa_pipeline.results.queries import beyond_noise
from medqa_pipeline.storage.database import Row

MOST_VALUES, MOST_GAPS, _VALUE_CHARACTERS = 30, 40, 200
# As many as fit across a sheet of A4.
MODELS_ABREAST = 8
_SCORES = f"""
WITH own AS (
    SELECT model, condition, metric, value, ci_low, ci_high, n, coverage, language <> 'all' AS by_language,
           if(language = 'all', slice, 'language') AS stratum, if(language = 'all', slice_value, language) AS part
    FROM metrics
    WHERE {{own}} AND draw = 'main' AND metric IN ('score', 'score_at_most', 'score_raw', 'share_image_missing')
      AND (language = 'all') <> (slice = 'all')
), parts AS (
    SELECT stratum, part, max(n) AS items, count(*) OVER (PARTITION BY stratum) AS parts, max(coverage) > 0 AS covered,
           max(value) FILTER (metric = 'share_image_missing') = 1 AS lacks_images
    FROM own GROUP BY stratum, part
    QUALIFY row_number() OVER (PARTITION BY stratum, covered ORDER BY max(n) DESC, part) <= {MOST_VALUES}
)
FROM own JOIN parts USING (stratum, part)
JOIN (
    SELECT model, condition, stratum, part, any_value(value) FILTER (metric = 'score_at_most') AS at_most,
           any_value(value) FILTER (metric = 'score_raw') AS raw
    FROM own GROUP BY ALL
) USING (model, condition, stratum, part)
WHERE metric = 'score' AND parts > 1
ORDER BY by_language, stratum, condition, part
"""
_EXAMS = """
SELECT model, condition, language, slice, slice_value AS part,
       any_value(value) FILTER (metric = 'score') AS value,
       any_value(ci_low) FILTER (metric = 'score') AS ci_low,
       any_value(ci_high) FILTER (metric = 'score') AS ci_high,
       any_value(coverage) FILTER (metric = 'score') AS coverage,
       any_value(value) FILTER (metric = 'score_at_most') AS at_most,
       any_value(value) FILTER (metric = 'pass_mark') AS pass_mark,
       any_value(value) FILTER (metric = 'exam_points') AS points,
       any_value(ci_low) FILTER (metric = 'exam_points') AS points_low,
       any_value(ci_high) FILTER (metric = 'exam_points') AS points_high,
       any_value(value) FILTER (metric = 'exam_max_points') AS max_points,
       any_value(value) FILTER (metric = 'pass_mark_points') AS pass_mark_points,
       any_value(value) FILTER (metric = 'best_humans_points') AS best_humans,
       any_value(value) FILTER (metric = 'exam_passed') AS passed,
       bool_or(slice <> 'all' AND max_points IS NOT NULL) OVER () AS has_several
FROM metrics WHERE {own} AND draw = 'main' AND language <> 'all'
GROUP BY model, condition, language, slice, slice_value
QUALIFY coalesce(pass_mark, pass_mark_points, if(slice = 'all', max_points, NULL)) IS NOT NULL
ORDER BY language = 'en', condition, part, language
"""
_GAPS = (
    "FROM gaps WHERE {own} ORDER BY p_adjusted NULLS LAST, difference DESC, model, condition, stratum, group_a, group_b"
)


@dataclass(frozen=True)
class Grid:
    """A line for each part of a benchmark, with a cell for each model or None."""

    caption: str
    models: list[str]
    lines: list[tuple[Row, list[Row | None]]]

    def blocks(self) -> list["Grid"]:
        """Cut the grid into grids of about equal width that fit on paper."""
        width = math.ceil(len(self.models) / math.ceil(len(self.models) / MODELS_ABREAST))
        return [
            Grid(self.caption, self.models[n : n + width], [(part, cells[n : n + width]) for part, cells in self.lines])
            for n in range(0, len(self.models), width)
        ]


@dataclass(frozen=True)
class Stratum:
    """`grids` are by condition. `shown` holds the largest of its `parts`."""

    name: str
    parts: int
    shown: list[Row]
    grids: dict[str, Grid]

    @property
    def uncovered(self) -> list[Row]:
        """The parts in which no model has a reply."""
        return [part for part in self.shown if not part["covered"]]


def part_name(stratum: str, value: str) -> str:
    """Return what the item browser's filter calls one value of a stratum."""
    return f"{stratum}:{value[:_VALUE_CHARACTERS]}"


def strata(benchmark: Published, models: list[str]) -> list[Stratum]:
    found = [
        row | _described(row["stratum"], row["part"], row["by_language"])
        for row in benchmark.rows(_SCORES, model=models)
        if row["by_language"] or benchmark.shows(row["stratum"])
    ]
    return [_stratum(name, own, models) for name, own in grouped(found, "stratum").items()] if models else []


def _described(stratum: str, value: str, is_language: bool) -> Row:
    """Return a part's title, and the filter that finds its questions."""
    if is_language:
        return {"part": wording.language(value), "address": {"language": value}}
    return {"part": wording.spaced(value), "address": {"part": part_name(stratum, value)}}


def _stratum(name: str, own: list[Row], models: list[str]) -> Stratum:
    parts = [cells[0] for cells in grouped(own, "part").values()]
    grids = {
        condition: _grid(wording.CONDITIONS[condition], cells, models)
        for condition, cells in grouped(own, "condition").items()
        if any(cell["n"] for cell in cells)
    }
    return Stratum(name, own[0]["parts"], parts, grids)


@dataclass(frozen=True)
class Gaps:
    """`flagged` are beyond noise. Of the others, which `within_noise` counts, `nearest` are the nearest to that."""

    flagged: list[Row]
    nearest: list[Row]
    within_noise: int


def gaps(benchmark: Published) -> Gaps | None:
    found = [row for row in benchmark.rows(_GAPS) if benchmark.shows(row["stratum"])]
    others = [row for row in found if not beyond_noise(row)]
    return Gaps(list(filter(beyond_noise, found)), others[:MOST_GAPS], len(others)) if found else None


def exams(benchmark: Published, models: list[str]) -> list[Grid]:
    """Return a grid for each condition. A benchmark of several exams has them in English as a translation, apart."""
    found = [
        row for row in benchmark.rows(_EXAMS, model=models) if row["slice"] == "all" or benchmark.shows(row["slice"])
    ]
    for row in (found := [row for row in found if row["slice"] != "all"] or found):
        row["caption"], name = (
            wording.CONDITIONS[row["condition"]],
            "Mean of its exams" if row["has_several"] else "The exam",
        )
        row["translated"] = row["slice"] != "all" and row["language"] == "en"
        if row["slice"] != "all":
            row["caption"] += ", translated into English" if row["translated"] else ", in the exam's own language"
            name = wording.label(row["part"].replace("_", " "))
        row["part"] = f"{name}, in {wording.language(row['language'])}"
    grids = [_grid(caption, cells, models) for caption, cells in grouped(found, "caption").items()]
    return [grid for grid in grids if grid.models]


def _grid(caption: str, cells: list[Row], models: list[str]) -> Grid:
    by_place = {(cell["part"], cell["model"]): cell for cell in cells if cell["coverage"]}
    present = {model for _, model in by_place}
    shown = [model for model in models if model in present]
    lines = [(own[0], [by_place.get((part, m)) for m in shown]) for part, own in grouped(cells, "part").items()]
    return Grid(caption, shown, lines)
