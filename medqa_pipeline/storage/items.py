"""Reading a benchmark's file of items."""

import datetime
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from medqa_pipeline.core.items import ChoiceKey, DateKey, Item, Key, NumberKey, Question, TextKey
from medqa_pipeline.storage.parquet import read_rows

_QUESTION = ["question", "options", "language", "context", "images"]
_NUMBER = ["answer_numeric", "answer_unit", "tolerance", "answer_lower", "answer_upper"]
_KEY = ["answer", "answer_accepted", "answer_date", *_NUMBER]


def read_questions(path: Path) -> Iterator[tuple[str, Question, bool]]:
    """Each item's id, its question, and whether the source lacks one of its images. No key is read."""
    for row in read_rows(path, ["item_id", *_QUESTION, "image_required", "absent_images"]):
        yield row["item_id"], _question(row), bool(row["absent_images"]) or len(row["images"]) < row["image_required"]


def read_items(path: Path) -> Iterator[Item]:
    for row in read_rows(path, ["item_id", *_QUESTION, *_KEY, "cluster_id"]):
        yield Item(row["item_id"], _question(row), _key(row), cluster=row["cluster_id"])


def _question(row: dict[str, Any]) -> Question:
    return Question(row["question"], tuple(row["options"]), row["language"], row["context"] or "", tuple(row["images"]))


def _key(row: dict[str, Any]) -> Key:
    if row["options"]:
        return ChoiceKey(row["answer"])
    if row["answer_numeric"] is not None:
        return NumberKey(row["answer"], *(row[name] for name in _NUMBER))
    if row["answer_date"]:
        return DateKey(row["answer"], datetime.date.fromisoformat(row["answer_date"]))
    return TextKey(row["answer"], tuple(row["answer_accepted"] or ()))
