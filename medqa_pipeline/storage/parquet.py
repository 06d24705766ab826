"""Writing and reading Parquet a batch at a time, so that memory does not grow with the benchmark."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

BATCH_ROWS = 10_000
_BATCH_CHARACTERS = 8_000_000
T = TypeVar("T")


def batched(values: Iterable[T], size: int = BATCH_ROWS) -> Iterator[list[T]]:
    iterator = iter(values)
    while batch := list(islice(iterator, size)):
        yield batch


def _bounded(rows: Iterable[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """Batches that are small in bytes too, since a reply may be a letter or a chapter."""
    batch, characters = [], 0
    for row in rows:
        batch.append(row)
        characters += len(row.get("reply") or "") + len(row.get("reasoning") or "")
        if len(batch) == BATCH_ROWS or characters > _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def write_rows(path: Path, schema: pa.Schema, rows: Iterable[dict[str, Any]]) -> int:
    """Write the rows; a column that a row lacks is null. Returns how many there were."""
    count = 0
    with pq.ParquetWriter(path, schema) as writer:
        for batch in _bounded(rows):
            writer.write_batch(pa.RecordBatch.from_struct_array(pa.array(batch, pa.struct(schema))))
            count += len(batch)
    return count


def write_table(path: Path, table: pa.Table) -> None:
    pq.write_table(table, path, row_group_size=BATCH_ROWS)


def read_rows(path: Path, columns: Sequence[str] | None = None) -> Iterator[dict[str, Any]]:
    with pq.ParquetFile(path) as file:
        for group in range(file.num_row_groups):
            yield from file.read_row_group(group, columns, use_threads=False).to_pylist()


def read_table(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    with pq.ParquetFile(path) as file:
        return file.read(columns=columns, use_threads=False)


def read_columns(path: Path, *columns: str) -> list[list[Any]]:
    table = read_table(path, columns)
    return [table[name].to_pylist() for name in columns]
