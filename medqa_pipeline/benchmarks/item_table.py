"""A benchmark's items as one table, with what only the whole can tell: reused ids, pairs, clusters and repeats."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medqa_pipeline.benchmarks.base import SourceRow
from medqa_pipeline.core.items import LETTERS, Item, LabelsKey, Question, RubricKey
from medqa_pipeline.storage.items import SCHEMA, record_of
from medqa_pipeline.storage.parquet import BATCH_ROWS

_COUNTS = ("option_count", "distinct_options", "shortest_option", "key_position")
_OF_TURNS = ("speakers", "shortest_turn")
_OF_RUBRIC = ("most_points", "least_weight", "shortest_criterion", "repeated_criteria", "unseen_criteria")
_COUNTED = pa.struct(
    [
        *SCHEMA,
        *((name, pa.int32()) for name in _COUNTS),
        *((name, pa.string() if name == "speakers" else pa.float64()) for name in (*_OF_TURNS, *_OF_RUBRIC)),
    ]
)
_POSITIONS = {"": 0} | {letter: n for n, letter in enumerate(LETTERS, 1)}


class ItemTable:
    """Takes items one at a time, and holds them in columns."""

    def __init__(self) -> None:
        self._batches: list[pa.RecordBatch] = []
        self._waiting: list[dict[str, Any]] = []
        self._contents: list[int] = []
        self._meanings: list[int] = []

    def add(self, item: Item, row: SourceRow) -> None:
        record = record_of(item) | {"source_file": row.file, "source_row": row.number}
        if options := item.question.options:
            letters = [_POSITIONS.get(letter, len(options) + 1) for letter in item.key.text.split(",")]
            counts = len(options), len(set(options)), min(map(len, options)), max(letters)
            record.update(zip(_COUNTS, counts, strict=True))
        if item.question.turns:
            record.update(zip(_OF_TURNS, _of_turns(item), strict=True))
        if isinstance(item.key, RubricKey) and item.key.criteria:
            record.update(zip(_OF_RUBRIC, _of_rubric(item.key, item.question), strict=True))
        self._waiting.append(record)
        self._contents.append(hash((item.question, item.absent_images)))
        self._meanings.append(_meaning(item))
        if len(self._waiting) == BATCH_ROWS:
            self._flush()

    def _flush(self) -> None:
        self._batches.append(pa.RecordBatch.from_struct_array(pa.array(self._waiting, _COUNTED)))
        self._waiting = []

    def finish(self, reuses_ids: bool) -> tuple[pa.Table, pd.DataFrame]:
        """Return the items, and the data frame that the expectations are checked on."""
        self._flush()
        table = pa.Table.from_batches(self._batches)
        stated, ids, pairs = table["item_id"], table["item_id"].to_pylist(), table["pair_id"].to_pylist()
        if reuses_ids:
            _tell_apart(table, ids, pairs)
        pairs = [pair or item_id for pair, item_id in zip(pairs, ids, strict=True)]
        cases, clusters = _linked(table, ids, pairs, self._meanings)
        for name, values in (("item_id", ids), ("pair_id", pairs), ("case_id", cases), ("cluster_id", clusters)):
            table = table.set_column(table.schema.get_field_index(name), name, pa.array(values, pa.string()))
        frame = table.select([field.name for field in table.schema if not pa.types.is_nested(field.type)]).to_pandas()
        first: dict[int, str] = {}
        frame["first_copy"] = [first.setdefault(*pair) for pair in zip(self._contents, ids, strict=True)]
        frame["stated_id"], frame["options"] = stated.to_pandas(), pc.binary_join(table["options"], " | ").to_pandas()
        frame["text"] = frame["context"].fillna("") + frame["question"] + frame["options"]
        # No rule reads a reply that is graded by a rubric.
        frame["language_to_read"] = frame["language"].where(frame["most_points"].isna())
        key = frame["answer_numeric"]
        frame["room_to_limits"] = np.fmin(key - frame["answer_lower"], frame["answer_upper"] - key)
        # Open answers are translated with their questions; letters are not.
        by_pair = frame["answer"].where(frame["option_count"].notna(), "").groupby(frame["pair_id"], sort=False)
        frame["pair_size"], frame["pair_keys"] = by_pair.transform("size"), by_pair.transform("nunique")
        return table.select(SCHEMA.names), frame


def _of_turns(item: Item) -> tuple[str, int]:
    """Return who speaks, in order, and the length of the shortest earlier turn."""
    # Where a judge is checked, the last turn is the reply that it judges, which may be empty.
    turns = item.question.turns[: -1 if isinstance(item.key, LabelsKey) else None]
    speakers = [turn.role for turn in turns] + (["user"] if item.question.text and turns == item.question.turns else [])
    return " ".join(speakers), min((len(turn.content.strip()) for turn in turns), default=0)


def _of_rubric(key: RubricKey, question: Question) -> tuple[float, ...]:
    texts, points = [one.text for one in key.criteria], [one.points for one in key.criteria]
    sent = "\n".join([*question.earlier_texts, question.context, question.text])
    unseen = sum(text not in sent for text in texts)
    return max(points), min(map(abs, points)), min(map(len, texts)), len(texts) - len(set(texts)), unseen


def _meaning(item: Item) -> int:
    """Return a hash that copies of a question share, whatever their case, spacing and order of options."""
    question, right = item.question, item.key.text.split(",")
    options = sorted(f"{text}\0{letter in right}" for letter, text in zip(LETTERS, question.options, strict=False))
    words = " ".join(
        [*question.earlier_texts, question.context, question.text, *(options or [item.key.text])]
    ).casefold()
    return hash((" ".join(words.split()), question.images, item.absent_images))


def _tell_apart(table: pa.Table, ids: list[str], pairs: list[str | None]) -> None:
    """Give items that share an id a suffix made from their question."""
    uses = Counter(ids)
    sharing = [n for n, item_id in enumerate(ids) if uses[item_id] > 1]
    groups = defaultdict(list)
    for n, item in zip(sharing, table.take(pa.array(sharing, pa.int64())).to_pylist(), strict=True):
        groups[ids[n]].append((n, item))
    for members in groups.values():
        same_words = len({item["question"] for _, item in members}) < len(members)
        # Translations may list such items in another order, but they agree on each one's key and picture.
        members.sort(key=lambda member: (member[1]["answer"], member[1]["images"]))
        for rank, (n, item) in enumerate(members, 1):
            content = [
                item["question"],
                *([*item["options"], *item["images"], *filter(None, [item["context"]])] if same_words else []),
                *filter(None, [item["system"], *(turn["content"] for turn in item["turns"] or ())]),
            ]
            if pairs[n] is not None and sum(other["pair_id"] == item["pair_id"] for _, other in members) > 1:
                pairs[n] = f"{pairs[n]}-{rank}"
            ids[n] += "-" + hashlib.sha256("\0".join(content).encode()).hexdigest()[:8]


def _linked(
    table: pa.Table, ids: list[str], pairs: list[str], meanings: list[int]
) -> tuple[list[str | None], list[str]]:
    """Return each item's case, which its translations share, and the id of the first item of its cluster.

    A cluster is all that translations, cases, images and copies link, however indirectly.
    """
    parents = list(range(len(ids)))

    def root(n: int) -> int:
        while parents[n] != n:
            parents[n] = parents[parents[n]]
            n = parents[n]
        return n

    def link(owners: list[int] | range, shared: Sequence[Hashable]) -> None:
        first: dict[Hashable, int] = {}
        for n, thing in zip(owners, shared, strict=True):
            if (other := first.setdefault(thing, n)) != n:
                low, high = sorted((root(n), root(other)))
                parents[high] = low

    link(range(len(ids)), pairs)
    told = {n: case for n, case in enumerate(table["case_id"].to_pylist()) if case}
    link(list(told), list(told.values()))
    firsts = {root(n): told[n] for n in reversed(told)}
    cases = [firsts.get(root(n)) if firsts else None for n in range(len(ids))]
    for column in (table["images"].combine_chunks(), table["absent_images"].combine_chunks()):
        link(pc.list_parent_indices(column).to_pylist(), column.flatten().dictionary_encode().indices.to_pylist())
    link(range(len(ids)), meanings)
    return cases, [ids[root(n)] for n in range(len(ids))]
