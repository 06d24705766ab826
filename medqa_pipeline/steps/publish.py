"""The database: built aside from derived files and history, then swapped in, so that no open notebook is in the way."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa

from medqa_pipeline.config.values import SAMPLE_PREFIX
from medqa_pipeline.core import progress, tables
from medqa_pipeline.core.tables.columns import Table
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.steps import provenance
from medqa_pipeline.steps.result import StepResult
from medqa_pipeline.steps.run import Results, Run, Scored, scorer_version
from medqa_pipeline.storage import database
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.files import replacing
from medqa_pipeline.storage.schemas import schema_of

Row = dict[str, Any]

_AUDIT = """
INSERT INTO audit BY NAME
SELECT benchmark, model, condition, item_id, scores.language, reply, recorded_choice, choice, answer,
       recorded_choice = answer AS recorded_correct, outcome, rule, passage, recorded_at
FROM (FROM scores WHERE recorded_choice IS NOT NULL) AS scores JOIN items USING (benchmark, item_id)
WHERE len(options) > 0
  AND CASE WHEN choice IS NULL THEN regexp_full_match(recorded_choice, '[A-Z](,[A-Z])*')
                                    AND ascii(recorded_choice) - 64 <= len(options)
           ELSE choice <> recorded_choice END
ORDER BY benchmark, model, condition, item_id
"""
_USAGE = """
INSERT INTO usage
SELECT $benchmark, $model, draw, $role, count(*), sum(input_tokens), sum(output_tokens), sum(cost::DECIMAL(30, 14)),
       median(latency), quantile_cont(latency, 0.95)
FROM (SELECT DISTINCT request_sha256, draw, input_tokens, output_tokens, cost, latency
      FROM rows WHERE asked_at IS NOT NULL)
GROUP BY draw ORDER BY draw
"""


def publish(run: Run, results: Sequence[Results], scores_versions: Mapping[str, str]) -> StepResult:
    small: dict[str, list[Row]] = {
        "benchmarks": [_benchmark(run, result) for result in results],
        "checks": [
            {"benchmark": result.name, "model": model} | asdict(check)
            for result in results
            for model, check in result.checks
        ],
        "models": [_model(one) for result in results for one in result.scored],
        "drift": provenance.drift_rows(run, results),
    }
    version = digest_of([small, scores_versions, [r.validated and r.validated.images.digest for r in results]])
    small["lineage"] = provenance.lineage_rows(run, results, scores_versions, version)
    run.history.record("published", run_id=run.run_id, digest=version)
    small["runs"] = provenance.run_rows(run)
    with progress.task("Publishing"), replacing(run.data.database) as aside:
        with database.create(aside) as connection:
            for table in tables.TABLES.values():
                columns = ", ".join(f'"{column.name}" {column.type}' for column in table.columns)
                connection.execute(f'CREATE TABLE "{table.name}" ({columns})')
            for name, rows in small.items():
                _insert(connection, tables.TABLES[name], pa.Table.from_pylist(rows, schema_of(tables.TABLES[name])))
            for result in results:
                _insert_results(run, connection, result)
            connection.execute(_AUDIT)
            counts = {f"{name} rows": connection.table(name).shape[0] for name in ("items", "scores", "metrics")}
        # What a notebook wrote to the old file would be replayed on the new one, and make it unopenable.
        Path(f"{run.data.database}.wal").unlink(missing_ok=True)
    return StepResult(version, counts | {"database": run.data.database})


def _insert(connection: database.Connection, table: Table, rows: Any, where: str = "true", **fixed: str) -> None:
    """Insert an Arrow table or a Parquet file; `fixed` gives the columns that are the same in every row."""
    columns = ", ".join(f"${name}" if name in fixed else f'"{name}"' for name in table.names)
    _with_rows(connection, rows, f'INSERT INTO "{table.name}" SELECT {columns} FROM rows WHERE {where}', fixed)


def _with_rows(connection: database.Connection, rows: Any, statement: str, parameters: dict[str, str]) -> None:
    if isinstance(rows, Path):
        # DuckDB reads a path as a pattern.
        literal = "".join(f"[{character}]" if character in "[*?" else character for character in str(rows))
        source = "FROM read_parquet($path, hive_partitioning = false)"
        connection.execute(f"WITH rows AS ({source}) {statement}", parameters | {"path": literal})
    else:
        connection.register("rows", rows)
        connection.execute(statement, parameters)
        connection.unregister("rows")


def _insert_results(run: Run, connection: database.Connection, result: Results) -> None:
    if result.validated is None or result.comparisons is None:
        return
    validated, benchmark = result.validated, result.name
    files = Snapshot.load(run.data, run.store(benchmark), validated.snapshot).files
    listing = pa.table({"path": list(files), "sha256": list(files.values())})
    _insert(connection, tables.TABLES["files"], listing, benchmark=benchmark)
    _insert(connection, tables.TABLES["items"], validated.items.file("items"), benchmark=benchmark)
    _insert(connection, tables.TABLES["images"], validated.images.file("images"), benchmark=benchmark)
    _insert(connection, tables.TABLES["comparisons"], result.comparisons.file("comparisons"), benchmark=benchmark)
    for one in result.scored:
        about, scores = one.evaluation.about, one.scores.file("scores")
        _insert(connection, tables.TABLES["scores"], scores, "rotation = 0", **about)
        _insert(connection, tables.TABLES["rotations"], scores, "rotation > 0", **about)
        _insert(connection, tables.TABLES["metrics"], one.metrics.file("metrics"), **about)
        _with_rows(connection, scores, _USAGE, about | {"role": "answer"})
        if one.evaluation.judge:
            _with_rows(connection, one.scores.file("verdicts"), _USAGE, about | {"role": "judge"})


def _benchmark(run: Run, result: Results) -> Row:
    row: Row = {"benchmark": result.name, "status": "blocked" if result.error else "ok", "error": result.error}
    if validated := result.validated:
        row |= {
            "source": validated.benchmark.source,
            "revision": Snapshot.load(run.data, run.store(result.name), validated.snapshot).revision,
            "snapshot_sha256": validated.snapshot,
            "items": validated.items.facts["items"],
            "private": validated.benchmark.private,
            "invented": validated.benchmark.source.startswith(SAMPLE_PREFIX),
        }
    # Where nothing says otherwise, what a failed check quotes must not be shared.
    return {"private": True} | row


def _model(one: Scored) -> Row:
    model, template = one.evaluation.model, one.evaluation.template
    wording = {"prompt": template.name, "template": template.choice}
    return (
        one.evaluation.about
        | (wording if model.settings.can_drift else {})
        | {
            "provider": model.settings.provider,
            "settings": orjson.dumps(model.settings.as_written()).decode(),
            "revision": model.revision,
            "scorer_version": scorer_version(),
        }
    )
