"""Opening DuckDB so that it fetches nothing and writes files that 1.x clients read, and reading a query's rows."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb

from medqa_pipeline.core.errors import MedqaError
from medqa_pipeline.core.tables import TABLES

Connection = duckdb.DuckDBPyConnection
Row = dict[str, Any]
_OFFLINE: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}


def _attach(path: Path, options: str) -> Connection:
    # Attached to a private instance: `connect(path)` would hand back a cached one that still holds the replaced file.
    connection = duckdb.connect(config=_OFFLINE)
    try:
        quoted = str(path).replace("'", "''")
        connection.execute(f"SET enable_progress_bar = false; ATTACH '{quoted}' AS medqa ({options}); USE medqa")
    except duckdb.Error:
        connection.close()
        raise
    return connection


def in_memory() -> Connection:
    """Open a database in memory, with one thread so that sums of floats come out the same every time."""
    return duckdb.connect(config=_OFFLINE | {"threads": 1, "temp_directory": ""})


def create(path: Path) -> Connection:
    connection = _attach(path, "TYPE duckdb, STORAGE_VERSION 'v1.0.0'")
    connection.execute("SET memory_limit = '600MB'")
    connection.execute("SET temp_directory = ?", [f"{path}.spill"])
    return connection


def open_published(path: Path) -> Connection:
    if not path.exists():
        raise MedqaError(f"nothing is published in {path.parent} yet\n  Run `medqa run`, or try `medqa demo`.")
    try:
        return _attach(path, "READ_ONLY")
    except duckdb.Error as error:
        if "Could not set lock" in str(error) or "already attached" in str(error):
            raise MedqaError(f"{path} is open for writing elsewhere\n  Open it there with read_only=True.") from None
        raise MedqaError(f"{path} cannot be opened: {error}\n  `medqa publish` builds it again.") from None


def version_of(connection: Connection) -> str:
    """Return the digest of the published results, which is kept as the comment on `metrics`."""
    return str(connection.execute("SELECT comment FROM duckdb_tables() WHERE table_name = 'metrics'").fetchall()[0][0])


def layout() -> str:
    """Return a digest of the tables and columns that this release publishes."""
    columns = [(name, column.name, column.type) for name, table in TABLES.items() for column in table.columns]
    return hashlib.sha256(repr(columns).encode()).hexdigest()[:16]


def has_current_layout(connection: Connection) -> bool:
    """Return whether the tables are laid out as this release publishes them, which the comment on `benchmarks` says."""
    stated = connection.execute("SELECT comment FROM duckdb_tables() WHERE table_name = 'benchmarks'").fetchall()
    return stated == [(layout(),)]


def streamed(result: Connection) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
    """Return the column names and rows of the query that was last executed."""
    batches = iter(lambda: result.fetchmany(2048), [])
    return [column[0] for column in result.description], (row for batch in batches for row in batch)


def each_row(connection: Connection, query: str, **parameters: Any) -> Iterator[Row]:
    names, found = streamed(connection.execute(query, parameters))
    yield from (dict(zip(names, values, strict=True)) for values in found)


def rows(connection: Connection, query: str, **parameters: Any) -> list[Row]:
    return list(each_row(connection, query, **parameters))
