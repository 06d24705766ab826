"""Each model's nights, and the stretches of them in which it had drifted."""

from dataclasses import dataclass

from medqa_pipeline.core.sharing import shared_evidence
from medqa_pipeline.report.published import Published, grouped
from medqa_pipeline.storage.database import Row

MOST_NIGHTS = 60
_NIGHTS = """
SELECT model, draw, verdict, evidence, baseline, n, changed, noise, accuracy, accuracy_baseline, accepted_at
FROM drift WHERE {own} ORDER BY model, night
"""


@dataclass(frozen=True)
class History:
    """Oldest first. A drift is a stretch of drifted nights, which a stable night or a new baseline ends."""

    model: str
    nights: list[Row]
    drifts: list[list[Row]]

    @property
    def latest(self) -> list[Row]:
        return self.nights[-MOST_NIGHTS:]

    @property
    def accepted(self) -> list[Row]:
        return [night for night in self.nights if night["accepted_at"]]

    @property
    def is_adrift(self) -> bool:
        """An inconclusive night does not end a drift."""
        for night in reversed(self.nights):
            if night["accepted_at"] or night["verdict"] != "inconclusive":
                return night["verdict"] == "drifted" and not night["accepted_at"]
        return False


def histories(benchmark: Published) -> list[History]:
    nights = benchmark.rows(_NIGHTS)
    if benchmark.withheld:
        nights = [night | {"evidence": shared_evidence(night["evidence"])} for night in nights]
    return [History(model, own, _drifts(own)) for model, own in grouped(nights, "model").items()]


def _drifts(nights: list[Row]) -> list[list[Row]]:
    drifts: list[list[Row]] = []
    ongoing = None
    for night in nights:
        if night["verdict"] == "drifted":
            if ongoing != night["baseline"]:
                drifts.append([])
            drifts[-1].append(night)
            ongoing = night["baseline"]
        elif night["verdict"] == "stable":
            ongoing = None
    return drifts
