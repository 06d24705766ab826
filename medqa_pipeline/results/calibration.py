"""Confidence against accuracy, on the main draw's answers that have one."""

from collections.abc import Sequence

from medqa_pipeline.core.reporting import CONFIDENCE_BINS
from medqa_pipeline.results.queries import where
from medqa_pipeline.storage.database import Connection, Row, rows

_CURVE = "benchmark, model, condition, source"


def _answers(benchmarks: Sequence[str], models: Sequence[str]) -> str:
    return f"""SELECT benchmark, model, condition, confidence_source AS source, confidence,
                      coalesce(value, 0) AS correct
               FROM scores WHERE draw = 'main' AND confidence IS NOT NULL
                                 AND outcome IN ('correct', 'incorrect', 'undecided')
                                 AND {where(benchmark=benchmarks, model=models)}"""


def reliability(connection: Connection, benchmarks: Sequence[str] = (), models: Sequence[str] = ()) -> list[Row]:
    """The points of a reliability diagram: the mean `confidence`, `accuracy` and `n` of each `bin` that `ece` uses."""
    place = " + ".join(f"(confidence > {n} / {CONFIDENCE_BINS})::INTEGER" for n in range(1, CONFIDENCE_BINS))
    return rows(
        connection,
        f"""SELECT {_CURVE}, bin, avg(confidence) AS confidence, avg(correct) AS accuracy, count(*) AS n
            FROM (SELECT *, {place} AS bin FROM ({_answers(benchmarks, models)})) GROUP BY ALL ORDER BY ALL""",
    )


def abstention(connection: Connection, benchmarks: Sequence[str] = (), models: Sequence[str] = ()) -> list[Row]:
    """The `accuracy` on the `n` answers left when those under `threshold` are `skipped`, in steps of at least 1%.

    Answers of equal confidence go together, since the model cannot tell them apart.
    """
    return rows(
        connection,
        f"""WITH levels AS (
                SELECT {_CURVE}, confidence AS threshold, count(*) AS answers, sum(correct) AS correct
                FROM ({_answers(benchmarks, models)}) GROUP BY ALL
            ), kept AS (
                SELECT {_CURVE}, threshold, sum(answers) OVER surer AS n, sum(correct) OVER surer AS correct,
                       sum(answers) OVER (PARTITION BY {_CURVE}) AS total
                FROM levels WINDOW surer AS (PARTITION BY {_CURVE} ORDER BY threshold DESC)
            )
            SELECT {_CURVE}, threshold, (total - n) / total AS skipped, correct / n AS accuracy, n FROM kept
            QUALIFY row_number() OVER (PARTITION BY {_CURVE}, 100 * (total - n) // total ORDER BY threshold) = 1
            ORDER BY ALL""",
    )
