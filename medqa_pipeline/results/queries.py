"""The questions that commands put to the database."""

from collections.abc import Sequence

from medqa_pipeline.config.choosing import unknown
from medqa_pipeline.core.reporting import LOW_COVERAGE
from medqa_pipeline.storage.database import Connection, Row, rows

# Shown beside accuracy where a model has them.
SIDE_METRICS = {
    "accuracy_judged": "judged",
    "accuracy_circular": "circular",
    "accuracy_as_recorded": "as recorded",
    "token_f1": "token F1",
    "acc_norm": "acc_norm",
    "exam_points": "exam points",
}
# What may lie behind a low accuracy.
UNANSWERED = {
    "share_no_answer": "commit to no answer",
    "share_truncated": "were cut off by `max_tokens`",
    "share_blocked": "were blocked by the provider",
}


def literal(value: str | None) -> str:
    """Text as SQL. Bound parameters would make DuckDB import pandas, which takes longer than all the rest."""
    return "NULL" if value is None else "'" + value.replace("'", "''").replace("\0", "") + "'"


def where(**columns: str | Sequence[str] | None) -> str:
    """A condition that each column has its value, or one of its values. An empty one is left out."""
    chosen = {name: [value] if isinstance(value, str) else value for name, value in columns.items() if value}
    return " AND ".join(f'"{name}" IN ({", ".join(map(literal, values))})' for name, values in chosen.items()) or "true"


def require_known(connection: Connection, benchmarks: Sequence[str] = (), models: Sequence[str] = ()) -> None:
    for kind, names in (("benchmark", benchmarks), ("model", models)):
        known = [row[kind] for row in rows(connection, f"SELECT {kind} FROM {kind}s")] if names else []
        if strangers := [name for name in names if name not in known]:
            raise unknown(kind, strangers[0], known)


def leaderboard(
    connection: Connection, benchmarks: Sequence[str] = (), models: Sequence[str] = (), by: str | None = None
) -> list[Row]:
    """Accuracy on the main draw, best first. `by` is `language` or a stratum."""
    require_known(connection, benchmarks, models)
    slices = [row["slice"] for row in rows(connection, "SELECT DISTINCT slice FROM metrics WHERE slice <> 'all'")]
    if by not in (None, "language", *slices):
        raise unknown("stratum", str(by), ["language", *sorted(slices)])
    return rows(connection, _ranking(where(benchmark=benchmarks, model=models), by) + " ORDER BY place")


def leaderboard_to_export() -> str:
    """The query for the models that have a reply, in the leaderboard's order."""
    return f"""SELECT benchmark, model, condition, accuracy, ci_low, ci_high, n, coverage, status
               FROM ({_ranking("true", None)}) JOIN benchmarks USING (benchmark) WHERE n > 0 ORDER BY place"""


def _ranking(selected: str, by: str | None) -> str:
    """A lucky trial on a few items must not be placed above a model that answered them all."""
    part, chosen = "slice_value", where(language="all", slice=by or "all")
    if by == "language":
        part, chosen = "language", "language <> 'all' AND slice = 'all'"

    def of(column: str, metric: str) -> str:
        return f"any_value({column}) FILTER (metric = '{metric}')"

    main = [f"{of(column, 'accuracy')} AS {column}" for column in ("ci_low", "ci_high", "n", "coverage")]
    side = [f"{of('value', metric)} AS {metric}" for metric in ("accuracy", *UNANSWERED, *SIDE_METRICS)]
    return f"""
        WITH figures AS (
            SELECT benchmark, model, condition, {part} AS part, {", ".join(main + side)},
                   {of("value", "share_not_asked")} + {of("value", "share_image_missing")} > 0.9999999 AS never_asked
            FROM metrics WHERE draw = 'main' AND {chosen} AND {selected} GROUP BY benchmark, model, condition, part
        ), marked AS (
            SELECT *, coverage < {LOW_COVERAGE} * max(coverage) OVER (PARTITION BY benchmark, part, condition) AS trial
            FROM figures
        )
        SELECT *, row_number() OVER (ORDER BY benchmark, part, condition, trial, accuracy DESC NULLS LAST, model) place
        FROM marked"""
