"""Accuracy by stratum and by language, and each exam's result beside its published mark."""

import math
from dataclasses import dataclass

from medqa_pipeline.report import wording
from medqa_pipeline.report.published import Published, grouped
from medqa_pipeline.storage.database import Row

MOST_VALUES, _VALUE_CHARACTERS = 30, 200
# As many as fit across a sheet of A4.
MODELS_ABREAST = 8
_ACCURACY = f"""
WITH own AS (
    SELECT model, condition, metric, value, ci_low, ci_high, n, coverage, language <> 'all' AS by_language,
           if(language = 'all', slice, 'language') AS stratum, if(language = 'all', slice_value, language) AS part
    FROM metrics
    WHERE {{own}} AND draw = 'main' AND metric IN ('accuracy', 'share_correct', 'share_image_missing')
      AND (language = 'all') <> (slice = 'all')
), parts AS (
    SELECT stratum, part, max(n) AS items, count(*) OVER (PARTITION BY stratum) AS parts, max(coverage) > 0 AS covered,
           max(value) FILTER (metric = 'share_image_missing') = 1 AS lacks_images
    FROM own GROUP BY stratum, part
    QUALIFY row_number() OVER (PARTITION BY stratum, covered ORDER BY max(n) DESC, part) <= {MOST_VALUES}
)
FROM own JOIN parts USING (stratum, part) WHERE metric = 'accuracy' AND parts > 1
ORDER BY by_language, stratum, condition, part
"""
_EXAMS = """
SELECT model, condition, language, slice, slice_value AS part,
       any_value(value) FILTER (metric = 'accuracy') AS value,
       any_value(ci_low) FILTER (metric = 'accuracy') AS ci_low,
       any_value(ci_high) FILTER (metric = 'accuracy') AS ci_high,
       any_value(coverage) FILTER (metric = 'accuracy') AS coverage,
       any_value(value) FILTER (metric = 'pass_mark') AS pass_mark,
       any_value(value) FILTER (metric = 'exam_points') AS points,
       any_value(value) FILTER (metric = 'pass_mark_points') AS pass_mark_points,
       any_value(value) FILTER (metric = 'best_humans_points') AS best_humans
FROM metrics
WHERE {own} AND draw = 'main' AND slice <> 'all' AND language <> 'all'
  AND metric IN ('accuracy', 'pass_mark', 'exam_points', 'pass_mark_points', 'best_humans_points')
GROUP BY model, condition, language, slice, slice_value
HAVING pass_mark + any_value(value) FILTER (metric = 'accuracy') IS NOT NULL OR points + pass_mark_points IS NOT NULL
ORDER BY language = 'en', condition, part
"""


@dataclass(frozen=True)
class Grid:
    """A line for each part of a benchmark, with a cell for each model or None."""

    caption: str
    models: list[str]
    lines: list[tuple[Row, list[Row | None]]]

    def blocks(self) -> list["Grid"]:
        """The same, cut into grids of about equal width that fit on paper."""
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
    """What the item browser's filter calls one value of a stratum."""
    return f"{stratum}:{value[:_VALUE_CHARACTERS]}"


def strata(benchmark: Published, models: list[str]) -> list[Stratum]:
    found = [
        row | _described(row["stratum"], row["part"], row["by_language"])
        for row in benchmark.rows(_ACCURACY, model=models)
        if row["by_language"] or benchmark.shows(row["stratum"])
    ]
    return [_stratum(name, own, models) for name, own in grouped(found, "stratum").items()] if models else []


def _described(stratum: str, value: str, is_language: bool) -> Row:
    """A part's title, and the filter that finds its questions."""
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


def exams(benchmark: Published, models: list[str]) -> list[Grid]:
    """Each exam in its own language, and then in English, which is a translation for every exam that has a mark."""
    found = [row for row in benchmark.rows(_EXAMS, model=models) if benchmark.shows(row["slice"])]
    for row in found:
        row["caption"] = wording.CONDITIONS[row["condition"]]
        row["caption"] += ", translated into English" if row["language"] == "en" else ", in the exam's own language"
        row["part"] = f"{wording.label(row['part'].replace('_', ' '))}, in {wording.language(row['language'])}"
    return [_grid(caption, cells, models) for caption, cells in grouped(found, "caption").items()]


def _grid(caption: str, cells: list[Row], models: list[str]) -> Grid:
    by_place = {(cell["part"], cell["model"]): cell for cell in cells if cell["coverage"]}
    present = {model for _, model in by_place}
    shown = [model for model in models if model in present]
    lines = [(own[0], [by_place.get((part, m)) for m in shown]) for part, own in grouped(cells, "part").items()]
    return Grid(caption, shown, lines)
