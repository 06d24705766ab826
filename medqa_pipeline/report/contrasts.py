"""Paired differences: a local language against English, and the image against none."""

import math
from dataclasses import dataclass

from medqa_pipeline.core.reporting import SIGNIFICANCE
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.report import wording
from medqa_pipeline.report.leaderboard import Leaderboard
from medqa_pipeline.report.published import Published, grouped
from medqa_pipeline.storage.database import Row

_NOTABLE_DECLINING = 0.1
_OF_LANGUAGES = """
FROM comparisons WHERE benchmark = $benchmark AND kind = 'language'
ORDER BY condition, a = 'local', slice_value, a, list_position($models, model)
"""
_PASS_MARKS = """
SELECT language, any_value(slice_value) AS place, any_value(value) AS mark FROM metrics
WHERE benchmark = $benchmark AND metric = 'pass_mark' GROUP BY language HAVING count(DISTINCT slice_value) = 1
"""
_OF_IMAGES = """
FROM comparisons WHERE benchmark = $benchmark AND kind = 'image' AND language = 'all'
ORDER BY list_position($models, model)
"""


@dataclass(frozen=True)
class LanguagePanel:
    title: str
    pass_mark: float | None
    rows: list[Row]


@dataclass(frozen=True)
class ImageEffect:
    """The chart runs from `-reach` to `reach`."""

    rows: list[Row]
    reach: float


def beyond_noise(comparison: Row) -> bool:
    return comparison["p_adjusted"] is not None and bool(comparison["p_adjusted"] < SIGNIFICANCE)


def languages(benchmark: Published, models: list[str]) -> dict[str, list[LanguagePanel]]:
    """By condition, a panel for each local language."""
    marks = {row["language"]: row for row in benchmark.rows(_PASS_MARKS)}
    return {
        condition: [_panel(code, own, marks.get(code)) for code, own in grouped(found, "a").items()]
        for condition, found in grouped(benchmark.rows(_OF_LANGUAGES, models=models), "condition").items()
    }


def _panel(code: str, own: list[Row], mark: Row | None) -> LanguagePanel:
    name = "All local languages" if code == "local" else wording.language(code)
    country = mark["place"] if mark else own[0]["slice_value"] if own[0]["slice"] == "country" else None
    title = f"{country[:1].upper()}{country[1:]}: {name}" if country else name
    return LanguagePanel(title, mark["mark"] if mark else None, own)


def image_effect(benchmark: Published, board: Leaderboard) -> ImageEffect | None:
    if not (found := benchmark.rows(_OF_IMAGES, models=board.models)):
        return None
    declined = {(e["model"], e["condition"]): e["counts"][Outcome.NO_ANSWER] / e["n"] for e in board.tried if e["n"]}
    for row in found:
        # A model that will not answer without the picture seems to gain from it, whatever it sees there.
        shown, hidden = declined[row["model"], row["a"]], declined[row["model"], row["b"]]
        row["declined"] = (shown, hidden) if abs(hidden - shown) >= _NOTABLE_DECLINING else None
    widest = max(abs(row[column] or 0) for row in found for column in ("difference", "ci_low", "ci_high"))
    return ImageEffect(found, max(math.ceil(widest * 10), 1) / 10)
