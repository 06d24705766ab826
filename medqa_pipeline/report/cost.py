"""What the published replies took, and the score that it bought. Baselines cost nothing, and are left out."""

import math
from typing import NamedTuple

from medqa_pipeline.report.published import Published
from medqa_pipeline.results.entries import Entry
from medqa_pipeline.results.leaderboard import Board
from medqa_pipeline.storage.database import Row

_USAGE = """
SELECT model,
       CASE WHEN role = 'judge' THEN 'Judging' WHEN draw = 'main' THEN 'Answers' ELSE 'Nightly runs' END AS purpose,
       sum(requests) AS requests, sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens,
       sum(cost) AS cost, if(count(*) = 1, any_value(latency_median), NULL) AS latency
FROM usage JOIN models USING (benchmark, model)
WHERE {own} AND provider <> 'baseline'
GROUP BY model, purpose ORDER BY model, purpose
"""


class Point(NamedTuple):
    """`x` and `y` are shares of the chart's width and height."""

    entry: Entry
    x: float
    y: float


class Plane(NamedTuple):
    """Score against cost. `points` are in the leaderboard's order, and `frontier` from the cheapest."""

    points: list[Point]
    frontier: list[Point]
    ticks: list[float]

    @property
    def labels(self) -> list[str]:
        return [f"{tick:,g}" for tick in self.ticks]


def plane(board: Board) -> Plane:
    """The axis of cost is logarithmic. The frontier holds the models that no cheaper one ranks above."""
    priced = {entry: math.log10(entry.cost) for entry in board.scored if entry.cost and entry.role == "model"}
    if len(priced) < 2:
        return Plane([], [], [])
    low, high = math.floor(min(priced.values())), math.floor(max(priced.values())) + 1
    points = [Point(entry, (x - low) / (high - low), entry.headline.value or 0) for entry, x in priced.items()]
    frontier = [point for n, point in enumerate(points) if all(point.x < above.x for above in points[:n])]
    return Plane(points, frontier[::-1], [10.0**power for power in range(low, high + 1)])


def costs(benchmark: Published) -> list[Row]:
    return benchmark.rows(_USAGE)
