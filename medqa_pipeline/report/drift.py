"""Each model's nights and their verdicts."""

from medqa_pipeline.report.published import Published, grouped
from medqa_pipeline.storage.database import Row

MOST_NIGHTS = 60
_NIGHTS = """
SELECT *, count(*) OVER (PARTITION BY model) AS nights FROM drift WHERE benchmark = $benchmark
QUALIFY row_number() OVER (PARTITION BY model ORDER BY judged_at DESC, draw DESC) <= $most
ORDER BY model, judged_at, draw
"""


def nights(benchmark: Published) -> dict[str, list[Row]]:
    """By model, the latest nights, oldest first."""
    return grouped(benchmark.rows(_NIGHTS, most=MOST_NIGHTS), "model")
