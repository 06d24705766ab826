"""Paired differences: a local language against English, the image against none, a protocol against the plain model."""

import math
from dataclasses import dataclass

from medqa_pipeline.report import wording
from medqa_pipeline.report.published import Published, grouped
from medqa_pipeline.storage.database import Row

_OF_LANGUAGES = "FROM comparisons WHERE {own} AND kind = 'language' ORDER BY condition, a = 'local', slice_value, a"
_PASS_MARKS = """
SELECT language, any_value(slice) AS slice, any_value(slice_value) AS slice_value, any_value(value) AS mark FROM metrics
WHERE {own} AND metric = 'pass_mark' GROUP BY language HAVING count(DISTINCT slice_value) = 1
"""
_EFFECTS = """
SELECT *, if(kind = 'image', model, a) AS subject FROM comparisons
WHERE {own} AND kind IN ('image', 'protocol') AND language = 'all' AND slice = 'all' AND difference IS NOT NULL
ORDER BY condition, model, a
"""


@dataclass(frozen=True)
class LanguagePanel:
    title: str
    pass_mark: float | None
    rows: list[Row]


@dataclass(frozen=True)
class Effects:
    """A row's `subject` is the model that it speaks of. The chart runs from `-reach` to `reach`."""

    rows: list[Row]
    reach: float


def languages(benchmark: Published, models: list[str]) -> dict[str, list[LanguagePanel]]:
    """By condition, a panel for each local language."""
    marks = {row["language"]: row for row in benchmark.rows(_PASS_MARKS)}
    return {
        condition: [
            _panel(benchmark, code, _in_order(own, "model", models), marks.get(code))
            for code, own in grouped(found, "a").items()
        ]
        for condition, found in grouped(benchmark.rows(_OF_LANGUAGES, model=models), "condition").items()
    }


def _panel(benchmark: Published, code: str, own: list[Row], mark: Row | None) -> LanguagePanel:
    title = "All local languages" if code == "local" else wording.language(code)
    place = mark or own[0]
    if (mark or place["slice"] == "country") and benchmark.shows(place["slice"]):
        title = f"{wording.label(place['slice_value'])}: {title}"
    return LanguagePanel(title, mark["mark"] if mark else None, own)


def effects(benchmark: Published, models: list[str]) -> dict[str, Effects]:
    """Those of `image`, `protocols` and `controls` that the benchmark has."""
    found = [row for row in benchmark.rows(_EFFECTS) if row["subject"] in models]
    controls = {row["model"]: row["control"] for row in benchmark.rows("FROM models WHERE {own}")}
    for row in found:
        row["control"] = controls[row["subject"]]
        row["family"] = "image" if row["kind"] == "image" else "controls" if row["control"] else "protocols"
    return {
        family: Effects(_in_order(own, "subject", models) if family == "image" else own, _reach(own))
        for family, own in grouped(found, "family").items()
    }


def _in_order(found: list[Row], column: str, models: list[str]) -> list[Row]:
    return sorted(found, key=lambda row: models.index(row[column]))


def _reach(found: list[Row]) -> float:
    widest = max(abs(row[column] or 0) for row in found for column in ("difference", "ci_low", "ci_high"))
    return max(math.ceil(float(widest) * 10), 1) / 10
