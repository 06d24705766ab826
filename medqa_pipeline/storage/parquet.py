"""Derived Parquet files: their schemas, and reading and writing them in batches so that memory stays bounded."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from medqa_pipeline.core.tables.columns import Table
from medqa_pipeline.core.tables.scores import JUDGEMENTS, SCORES

BATCH_ROWS = 10_000
_BATCH_CHARACTERS = 8_000_000
T = TypeVar("T")
_TYPES = {
    "VARCHAR": pa.string(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "VARCHAR[]": pa.list_(pa.string()),
    "DOUBLE[]": pa.list_(pa.float64()),
    "STRUCT(role VARCHAR, content VARCHAR)[]": pa.list_(pa.struct({"role": pa.string(), "content": pa.string()})),
    "STRUCT(criterion VARCHAR, points DOUBLE, tags VARCHAR[])[]": pa.list_(
        pa.struct({"criterion": pa.string(), "points": pa.float64(), "tags": pa.list_(pa.string())})
    ),
    "STRUCT(physician VARCHAR, met BOOLEAN)[]": pa.list_(pa.struct({"physician": pa.string(), "met": pa.bool_()})),
    "MAP(VARCHAR, VARCHAR)": pa.map_(pa.string(), pa.string()),
    "MAP(VARCHAR, DOUBLE)": pa.map_(pa.string(), pa.float64()),
}
_TOKEN = [("token", pa.string()), ("logprob", pa.float64())]
_LOGPROBS = pa.list_(pa.struct([*_TOKEN, ("top_logprobs", pa.list_(pa.struct(_TOKEN)))]))


def batched(values: Iterable[T], size: int = BATCH_ROWS) -> Iterator[list[T]]:
    iterator = iter(values)
    while batch := list(islice(iterator, size)):
        yield batch


def _bounded(rows: Iterable[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """Yield batches that are bounded in characters too, since a reply may be a letter or a chapter."""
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


def schema_of(table: Table, without: Sequence[str] = (), **more: pa.DataType) -> pa.Schema:
    own = [(column.name, _TYPES[column.type]) for column in table.columns if column.name not in without]
    return pa.schema([*own, *more.items()])


# A scored row. `item` is the item's place in its file. Rotations other than 0 follow the row that they belong to.
# `letters_scored` says that the likelihoods are those of the options' letters, and not of their texts.
SCORE_ROWS = schema_of(
    SCORES,
    ["benchmark", "model"],
    item=pa.int32(),
    rotation=pa.int8(),
    letters_scored=pa.bool_(),
)
# A row of `judgements`. `place` is the reply's row in its file, and `said` is the judge's whole last answer.
JUDGEMENT_ROWS = schema_of(
    JUDGEMENTS,
    ["benchmark", "model", "judge", "judge_prompt"],
    place=pa.int32(),
    said=pa.string(),
    input_tokens=pa.int64(),
    output_tokens=pa.int64(),
    latency=pa.float64(),
)
# The same row before it is read. `outcome` is set only where there is no reply. `order[place]` is the item's option
# that was shown there, if they were moved; `numbered` says that they were labelled 1, 2, 3.
REPLY_ROWS = pa.schema(
    [
        SCORE_ROWS.field(name)
        for name in (
            *("item", "condition", "draw", "rotation", "request_sha256", "outcome", "error", "reply", "reasoning"),
            *("likelihoods", "served_model", "input_tokens", "output_tokens", "cost", "latency", "sent_images"),
            *("asked_at", "run_id", "recorded_choice", "recorded_at", "recorded_correct", "letters_scored"),
        )
    ]
    + [("finish", pa.string()), ("order", pa.list_(pa.int8())), ("numbered", pa.bool_()), ("logprobs", _LOGPROBS)]
)
