"""How well each model's confidence tells whether it is right."""

from dataclasses import dataclass

from medqa_pipeline.report.leaderboard import Leaderboard
from medqa_pipeline.report.published import Published
from medqa_pipeline.results.calibration import abstention, reliability
from medqa_pipeline.storage.database import Row


@dataclass(frozen=True)
class Calibration:
    """`entry` is the model's on the leaderboard. `bins` and `skipping` are the points of the two charts."""

    entry: Row
    bins: list[Row]
    skipping: list[Row]


def calibrations(benchmark: Published, board: Leaderboard) -> list[Calibration]:
    entries = [entry for entry in board.tried if "ece" in entry["figures"]]
    if not entries:
        return []
    found = {(entry["model"], entry["condition"]): Calibration(entry, [], []) for entry in entries}
    chosen = (benchmark.connection, [benchmark.name], [entry["model"] for entry in entries])
    for row in reliability(*chosen):
        found[row["model"], row["condition"]].bins.append(row)
    for row in abstention(*chosen):
        found[row["model"], row["condition"]].skipping.append(row)
    return [calibration for calibration in found.values() if calibration.bins]
