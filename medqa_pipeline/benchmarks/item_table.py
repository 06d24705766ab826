"""A benchmark's items as one table, with what only the whole can tell: reused ids, pairs, clusters and repeats."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medqa_pipeline.benchmarks.base import Item, Row
from medqa_pipeline.benchmarks.expectations import item_facts
from medqa_pipeline.core.tables.items import ITEMS
from medqa_pipeline.storage.parquet import BATCH_ROWS
from medqa_pipeline.storage.schemas import schema_of

SCHEMA = schema_of(ITEMS, without=["benchmark"], absent_images=pa.list_(pa.string()))
_FACTS = pa.schema(
    [(name, pa.int32()) for name in ("question_length", "option_count", "key_length")]
    + [(name, pa.string()) for name in ("empty_option", "stray_key", "identical_options", "odd_character")]
)
_BOTH = pa.struct([*SCHEMA, *_FACTS])


class ItemTable:
    """Takes items one at a time, and holds them in columns."""

    def __init__(self) -> None:
        self._batches: list[pa.RecordBatch] = []
        self._waiting: list[dict[str, Any]] = []
        self._contents: list[int] = []

    def add(self, item: Item, row: Row) -> None:
        record = {name: getattr(item, name) for name in Item.__slots__} | item_facts(item)
        record |= {"source_file": row.file, "source_row": row.number, "image_sha256": next(iter(item.images), None)}
        self._waiting.append(record)
        pictures = (*item.images, *item.absent_images)
        self._contents.append(hash((item.language, item.question, *item.options, *pictures)))
        if len(self._waiting) == BATCH_ROWS:
            self._flush()

    def _flush(self) -> None:
        self._batches.append(pa.RecordBatch.from_struct_array(pa.array(self._waiting, _BOTH)))
        self._waiting = []

    def finish(self, reuses_ids: bool) -> tuple[pa.Table, pd.DataFrame]:
        """The items, and the frame that the expectations are checked on."""
        self._flush()
        table = pa.Table.from_batches(self._batches)
        ids, pairs = table["item_id"].to_pylist(), table["pair_id"].to_pylist()
        reused = _tell_apart(table, ids, pairs) if reuses_ids else [None] * len(ids)
        pairs = [pair or item_id for pair, item_id in zip(pairs, ids, strict=True)]
        for name, values in (("item_id", ids), ("pair_id", pairs), ("cluster_id", _clusters(table, ids, pairs))):
            table = table.set_column(table.schema.get_field_index(name), name, pa.array(values, pa.string()))
        frame = table.select([*_FACTS.names, "item_id", "language", "tolerance"]).to_pandas()
        first: dict[int, int] = {}
        originals = [first.setdefault(content, n) for n, content in enumerate(self._contents)]
        frame["repeats"] = pd.Series([f"repeats {ids[o]}" if o != n else None for n, o in enumerate(originals)])
        frame["reused_id"] = pd.Series(reused)
        # Open answers are translated with their questions; letters are not.
        letters = pc.if_else(pc.is_valid(table["option_count"]), table["answer"], "").to_pandas()
        by_pair = letters.groupby(table["pair_id"].to_pandas(), sort=False)
        frame["pair_size"], frame["pair_keys"] = by_pair.transform("size"), by_pair.transform("nunique")
        return table.select(SCHEMA.names), frame


def _tell_apart(table: pa.Table, ids: list[str], pairs: list[str | None]) -> list[str | None]:
    """Give items that share an id a suffix made from their question. Returns the shared id where there was one."""
    uses = Counter(ids)
    reused = [item_id if uses[item_id] > 1 else None for item_id in ids]
    sharing = [n for n, item_id in enumerate(reused) if item_id is not None]
    groups = defaultdict(list)
    for n, item in zip(sharing, table.take(pa.array(sharing, pa.int64())).to_pylist(), strict=True):
        groups[ids[n]].append((n, item))
    for members in groups.values():
        same_words = len({item["question"] for _, item in members}) < len(members)
        # Translations may list such items in another order, but they agree on each one's key and picture.
        members.sort(key=lambda member: (member[1]["answer"], member[1]["images"]))
        for rank, (n, item) in enumerate(members, 1):
            content = [item["question"], *([*item["options"], *item["images"]] if same_words else [])]
            if pairs[n] is not None and sum(other["pair_id"] == item["pair_id"] for _, other in members) > 1:
                pairs[n] = f"{pairs[n]}-{rank}"
            ids[n] += "-" + hashlib.sha256("\0".join(content).encode()).hexdigest()[:8]
    return reused


def _clusters(table: pa.Table, ids: list[str], pairs: list[str]) -> list[str]:
    """For each item, the id of the first that it is linked with by a translation or an image, however indirectly."""
    parents = list(range(len(ids)))

    def root(n: int) -> int:
        while parents[n] != n:
            parents[n] = parents[parents[n]]
            n = parents[n]
        return n

    def link(owners: list[int] | range, shared: list[Hashable] | list[str]) -> None:
        first: dict[Hashable, int] = {}
        for n, thing in zip(owners, shared, strict=True):
            if (other := first.setdefault(thing, n)) != n:
                low, high = sorted((root(n), root(other)))
                parents[high] = low

    link(range(len(ids)), pairs)
    for column in (table["images"].combine_chunks(), table["absent_images"].combine_chunks()):
        link(pc.list_parent_indices(column).to_pylist(), column.flatten().dictionary_encode().indices.to_pylist())
    return [ids[root(n)] for n in range(len(ids))]
