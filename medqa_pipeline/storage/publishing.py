"""Writing the published database."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from medqa_pipeline.core import progress
from medqa_pipeline.core.tables import TABLES
from medqa_pipeline.storage import database
from medqa_pipeline.storage.database import Connection, Row
from medqa_pipeline.storage.digests import signature
from medqa_pipeline.storage.files import read_json, replacing, write_json
from medqa_pipeline.storage.parquet import schema_of
from medqa_pipeline.storage.paths import DataFolder

USAGE = """
SELECT draw, count(*) AS requests, sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens,
       sum(cost::DECIMAL(30, 14)) AS cost, median(latency) AS latency_median, quantile_cont(latency, 0.95) AS latency_p95
FROM (SELECT DISTINCT request_sha256, draw, input_tokens, output_tokens, cost, latency
      FROM rows WHERE asked_at IS NOT NULL)
GROUP BY draw ORDER BY draw
"""
# Equal replies share a verdict, which counts for the first draw that has it.
JUDGE_USAGE = """
SELECT draw, sum(attempts) AS requests, sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens,
       sum(cost::DECIMAL(30, 14)) AS cost, median(latency) AS latency_median, quantile_cont(latency, 0.95) AS latency_p95
FROM (SELECT draw, attempts, input_tokens, output_tokens, cost, latency FROM rows WHERE attempts > 0
      QUALIFY row_number() OVER (PARTITION BY request_sha256 ORDER BY NOT starts_with(draw, 'main'), draw) = 1)
GROUP BY draw ORDER BY draw
"""
_AUDIT = """
INSERT INTO audit BY NAME
SELECT benchmark, model, condition, item_id, scores.language, reply, recorded_choice, choice, answer,
       coalesce(scores.recorded_correct, recorded_choice = answer) AS recorded_correct,
       outcome, rule, passage, recorded_at
FROM (FROM scores WHERE recorded_at IS NOT NULL AND draw = 'main') AS scores JOIN items USING (benchmark, item_id)
WHERE scores.recorded_correct <> (outcome = 'correct')
   OR len(options) > 0
  AND CASE WHEN choice IS NULL THEN regexp_full_match(recorded_choice, '[A-Z](,[A-Z])*')
                                    AND ascii(recorded_choice) - 64 <= len(options)
           ELSE choice <> recorded_choice END
ORDER BY benchmark, model, condition, item_id
"""


@dataclass(frozen=True)
class Insert:
    """Rows for a table: a list of them, their columns, or Parquet files, as `query` selects them from `rows`.

    `fixed` gives the columns that are the same in every row.
    """

    table: str
    rows: list[Row] | dict[str, list[Any]] | tuple[Path, ...]
    fixed: dict[str, str] = field(default_factory=dict)
    query: str = "FROM rows"

    @classmethod
    def of(cls, table: str, files: Sequence[Path], fixed: dict[str, str], query: str = query) -> "Insert":
        """Return an insert from those of the cached files that exist."""
        return cls(table, tuple(path for path in files if path.exists()), fixed, query)

    @property
    def cache_key(self) -> object:
        """A cached file's folder is named by all that it was made from."""
        rows = [path.parts[-2:] for path in self.rows] if isinstance(self.rows, tuple) else self.rows
        return [self.table, rows, self.fixed, self.query]


def publish(
    data: DataFolder,
    version: str,
    contents: list[Insert],
    of_runs: list[Insert],
    derived: Callable[[Connection], Insert],
) -> dict[str, int]:
    """Write the database. If it already holds this version of the contents, only the tables `of_runs` are replaced.

    `derived` gives rows that are worked out from the published contents.
    """
    note = data.derived / "published.json"
    is_current = data.database.exists() and read_json(note) == [version, signature(data.database)]
    with progress.task("Publishing"), replacing(data.database) as aside:
        if is_current:
            shutil.copyfile(data.database, aside)
        with database.create(aside) as connection:
            for name in [insert.table for insert in of_runs] if is_current else TABLES:
                columns = ", ".join(f'"{column.name}" {column.type}' for column in TABLES[name].columns)
                connection.execute(f'CREATE OR REPLACE TABLE "{name}" ({columns})')
            for insert in of_runs if is_current else [*contents, *of_runs]:
                _insert(connection, insert)
            if not is_current:
                connection.execute(_AUDIT)
                _insert(connection, derived(connection))
                connection.execute(f"COMMENT ON TABLE metrics IS '{version}'")
                connection.execute(f"COMMENT ON TABLE benchmarks IS '{database.layout()}'")
            counts = {f"{name} rows": connection.table(name).shape[0] for name in ("items", "scores", "metrics")}
        # What a notebook wrote to the old file would be replayed on the new one, and make it unopenable.
        Path(f"{data.database}.wal").unlink(missing_ok=True)
    write_json(note, [version, signature(data.database)])
    return counts


def _insert(connection: Connection, insert: Insert) -> None:
    table, rows = TABLES[insert.table], insert.rows
    columns = ", ".join(f"${name}" if name in insert.fixed else f'"{name}"' for name in table.names)
    statement = f'INSERT INTO "{table.name}" SELECT {columns} FROM ({insert.query})'
    if not isinstance(rows, tuple):
        held = pa.table(rows) if isinstance(rows, dict) else pa.Table.from_pylist(rows, schema_of(table))
        connection.register("rows", held)
        connection.execute(statement, insert.fixed)
        connection.unregister("rows")
    elif rows:
        # DuckDB reads a path as a pattern.
        paths = ["".join(f"[{sign}]" if sign in "[*?" else sign for sign in str(path)) for path in rows]
        source = "FROM read_parquet($paths, hive_partitioning = false)"
        connection.execute(f"WITH rows AS ({source}) {statement}", {**insert.fixed, "paths": paths})
