"""Each model's accuracy under each condition, the figures beside it, and its outcomes."""

from dataclasses import dataclass

from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.report.published import Published, grouped
from medqa_pipeline.results import queries
from medqa_pipeline.storage.database import Row

_GAPS = "FROM comparisons WHERE benchmark = $benchmark AND kind = 'model' AND language = 'all'"


@dataclass(frozen=True)
class Board:
    """The models that have a reply under one condition, best first. `lead` compares the first two."""

    condition: str
    entries: list[Row]
    chance: float | None
    lead: Row | None


@dataclass(frozen=True)
class Leaderboard:
    """`tried` also holds the models that were asked and never replied; `silent`, all that have no reply."""

    boards: list[Board]
    beside: dict[str, tuple[str, str]]
    tried: list[Row]
    silent: list[Row]
    outcomes: list[str]

    @property
    def models(self) -> list[str]:
        """In the order that every other section follows."""
        return list(dict.fromkeys(entry["model"] for entry in self.tried))


def leaderboard(benchmark: Published) -> Leaderboard:
    gaps = {(row["condition"], *sorted([row["a"], row["b"]])): row for row in benchmark.rows(_GAPS)}
    boards, tried, silent = [], [], []
    ranked = queries.leaderboard(benchmark.connection, [benchmark.name])
    for condition, entries in grouped(ranked, "condition").items():
        tried += [entry for entry in entries if entry["counts"][Outcome.NOT_ASKED] < entry["items"]]
        silent += [entry for entry in entries if not entry["n"]]
        if replied := [entry for entry in entries if entry["n"]]:
            comparable = sorted(entry["model"] for entry in replied[:2] if not entry["partial"])
            boards.append(Board(condition, replied, _chance(replied), gaps.get((condition, *comparable))))
    known = {name for entry in tried for name, figure in entry["figures"].items() if figure["value"] is not None}
    beside = {metric: words for metric, words in queries.BESIDE_ACCURACY.items() if metric in known}
    outcomes = [outcome.value for outcome in Outcome if any(entry["counts"][outcome] for entry in tried)]
    return Leaderboard(boards, beside, tried, silent, outcomes)


def _chance(entries: list[Row]) -> float | None:
    """Chance is a fair mark only where every question has options."""
    fullest = max(entries, key=lambda entry: entry["n"])
    chance = fullest["figures"].get("chance")
    return chance["value"] if chance and chance["n"] == fullest["n"] else None
