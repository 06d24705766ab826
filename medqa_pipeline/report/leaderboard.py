"""Each model's accuracy under each condition, the figures beside it, and its outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass

from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.report.published import Published, grouped
from medqa_pipeline.results import queries
from medqa_pipeline.storage.database import Row

_GAP = "FROM comparisons WHERE {own} AND kind = 'model' AND language = 'all' AND slice = 'all'"
_FAULTS = """
SELECT model, name, severity, provider FROM checks LEFT JOIN models USING (benchmark, model)
WHERE {own} AND NOT passed AND model IS NOT NULL ORDER BY model
"""


@dataclass(frozen=True)
class Board:
    """The models that have a reply under one condition, best first. `lead` compares the first two."""

    condition: str
    entries: list[Row]
    chance: float | None
    lead: Row | None


@dataclass(frozen=True)
class Leaderboard:
    """`tried` also holds the models that were asked and never replied; `silent`, all that have no reply.

    `broken` says, by model, why replies are missing. `mixed` names those that were served under several names.
    """

    boards: list[Board]
    beside: dict[str, tuple[str, str]]
    tried: list[Row]
    silent: list[Row]
    outcomes: list[str]
    broken: dict[str, str]
    mixed: list[str]

    @property
    def models(self) -> list[str]:
        """In the order that every other section follows."""
        return list(dict.fromkeys(entry["model"] for entry in self.tried))


def leaderboard(benchmark: Published, models: Sequence[str] = ()) -> Leaderboard:
    boards, tried, silent = [], [], []
    ranked = queries.leaderboard(benchmark.connection, [benchmark.name], models)
    for condition, entries in grouped(ranked, "condition").items():
        tried += [entry for entry in entries if entry["counts"][Outcome.NOT_ASKED] < entry["items"]]
        silent += [entry for entry in entries if not entry["n"]]
        if replied := [entry for entry in entries if entry["n"]]:
            boards.append(Board(condition, replied, _chance(replied), _lead(benchmark, condition, replied)))
    shown = queries.beside_accuracy(benchmark.connection, tried) if tried else []
    beside = {metric: queries.BESIDE_ACCURACY[metric] for metric in shown}
    outcomes = [outcome.value for outcome in Outcome if any(entry["counts"][outcome] for entry in tried)]
    faults = benchmark.rows(_FAULTS)
    broken = {fault["model"]: _breakage(fault) for fault in faults if fault["severity"] == "error"}
    mixed = [fault["model"] for fault in faults if fault["name"] == "one_served_model"]
    return Leaderboard(boards, beside, tried, silent, outcomes, broken, mixed)


def _breakage(fault: Row) -> str:
    was_asked = fault["name"] == "asked" and fault["provider"] not in ("recorded", None)
    return "its last run failed" if was_asked else "its replies failed to load"


def _lead(benchmark: Published, condition: str, entries: list[Row]) -> Row | None:
    first = [entry["model"] for entry in entries[:2] if not entry["partial"]]
    return next(iter(benchmark.rows(_GAP, condition=condition, a=first, b=first)), None) if len(first) == 2 else None


def _chance(entries: list[Row]) -> float | None:
    """Chance is a fair mark only where every question has options."""
    fullest = max(entries, key=lambda entry: entry["n"])
    chance = fullest["figures"].get("chance")
    return chance["value"] if chance and chance["n"] == fullest["n"] else None
