"""The questions that commands put to the database."""

from collections.abc import Sequence

from medqa_pipeline.config.choosing import unknown
from medqa_pipeline.core.reporting import LOW_COVERAGE
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.storage.database import Connection, Row, rows

# Shown where a model has them. By metric: the column's heading, and what it means.
BESIDE_ACCURACY = {
    "accuracy_judged": ("Judged", "accuracy where a judge model decides open answers and unread replies"),
    "accuracy_circular": ("Circular", "right only if right under every rotation of the options"),
    "accuracy_as_recorded": ("As recorded", "by the source's own reading of each reply, with failed calls as wrong"),
    "token_f1": ("Token F1", "the overlap of words between an open answer and its key"),
    "acc_norm": ("acc_norm", "the likeliest option, allowing for its length"),
    "exam_accuracy": ("Exam accuracy", "the mean over exams, then over categories"),
    "exam_points": ("Exam points", "+3 for a right answer and −1 for a wrong one, averaged as exam accuracy is"),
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
    """Accuracy on the main draw, best first, with all `figures` by metric. `by` is `language` or a stratum."""
    require_known(connection, benchmarks, models)
    slices = [row["slice"] for row in rows(connection, "SELECT DISTINCT slice FROM metrics WHERE slice <> 'all'")]
    if by not in (None, "language", *slices):
        raise unknown("stratum", str(by), ["language", *sorted(slices)])
    board = rows(connection, ranking(where(benchmark=benchmarks, model=models), by) + " ORDER BY place")
    for entry in board:
        shares = {outcome.value: entry["figures"][f"share_{outcome}"] for outcome in Outcome}
        entry["counts"] = {outcome: round(share["value"] * share["n"]) for outcome, share in shares.items()}
        entry["items"] = sum(entry["counts"].values())
    return board


def ranking(selected: str = "true", by: str | None = None) -> str:
    """A lucky trial on a few items is `partial`, and is never placed above a model that answered them all."""
    part, chosen = "slice_value", where(language="all", slice=by or "all")
    if by == "language":
        part, chosen = "language", "language <> 'all' AND slice = 'all'"
    return f"""
        WITH entries AS (
            SELECT benchmark, model, condition, {part} AS part, provider, status,
                   map(list(metric), list(struct_pack(value, ci_low, ci_high, n, coverage))) AS figures
            FROM metrics JOIN models USING (benchmark, model) JOIN benchmarks USING (benchmark)
            WHERE draw = 'main' AND {chosen} AND {selected} GROUP BY ALL
        )
        SELECT *, row_number() OVER (ORDER BY benchmark, part, condition, partial, value DESC NULLS LAST, model) place
        FROM (SELECT *, coverage < {LOW_COVERAGE} * max(coverage) OVER (PARTITION BY benchmark, part, condition) "partial"
              FROM (SELECT *, unnest(figures['accuracy']) FROM entries))"""
