"""Each model's accuracy under each condition, the figures beside it, and its outcomes."""

from dataclasses import dataclass

from medqa_pipeline.core.reporting import LOW_COVERAGE
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.report.reading import Published, grouped
from medqa_pipeline.storage.database import Row

# By metric: the column's heading, and what it means.
BESIDE_ACCURACY = {
    "accuracy_judged": ("Judged", "accuracy where a judge model decides open answers and unread replies"),
    "accuracy_circular": ("Circular", "right only if right under every rotation of the options"),
    "accuracy_as_recorded": ("As recorded", "by the source's own reading of each reply, with failed calls as wrong"),
    "token_f1": ("Token F1", "the overlap of words between an open answer and its key"),
    "acc_norm": ("acc_norm", "the likeliest option, allowing for its length"),
    "exam_accuracy": ("Exam accuracy", "the mean over exams, then over categories"),
    "exam_points": ("Exam points", "+3 for a right answer and −1 for a wrong one, averaged as exam accuracy is"),
}
_FIGURES = """
SELECT model, condition, provider, metric, value, ci_low, ci_high, n, coverage
FROM metrics JOIN models USING (benchmark, model)
WHERE benchmark = $benchmark AND draw = 'main' AND language = 'all' AND slice = 'all'
ORDER BY condition, model
"""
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
    for condition, figures in grouped(benchmark.rows(_FIGURES), "condition").items():
        entries = _ranked([_entry(own) for own in grouped(figures, "model").values()])
        tried += [entry for entry in entries if entry["counts"][Outcome.NOT_ASKED] < entry["items"]]
        silent += [entry for entry in entries if not entry["n"]]
        if replied := [entry for entry in entries if entry["n"]]:
            comparable = sorted(entry["model"] for entry in replied[:2] if not entry["partial"])
            boards.append(Board(condition, replied, _chance(replied), gaps.get((condition, *comparable))))
    known = {name for entry in tried for name, figure in entry["figures"].items() if figure["value"] is not None}
    beside = {metric: words for metric, words in BESIDE_ACCURACY.items() if metric in known}
    outcomes = [outcome.value for outcome in Outcome if any(entry["counts"][outcome] for entry in tried)]
    return Leaderboard(boards, beside, tried, silent, outcomes)


def _entry(own: list[Row]) -> Row:
    figures = {row["metric"]: row for row in own}
    items = figures["share_correct"]["n"]
    counts = {outcome.value: round(figures[f"share_{outcome}"]["value"] * items) for outcome in Outcome}
    return figures["accuracy"] | {"figures": figures, "counts": counts, "items": items}


def _ranked(entries: list[Row]) -> list[Row]:
    """A lucky trial on a few items must not top a model that answered them all."""
    fullest = max(entry["coverage"] for entry in entries)
    marked = [entry | {"partial": entry["coverage"] < LOW_COVERAGE * fullest} for entry in entries]
    return sorted(marked, key=lambda entry: (entry["partial"], -(entry["value"] or 0)))


def _chance(entries: list[Row]) -> float | None:
    """Chance is a fair mark only where every question has options."""
    fullest = max(entries, key=lambda entry: entry["n"])
    chance = fullest["figures"].get("chance")
    return chance["value"] if chance and chance["n"] == fullest["n"] else None
