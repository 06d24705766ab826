"""Reading a benchmark's file of items."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from medqa_pipeline.core.items import ChoiceKey, Item, Key, NumberKey, Question, TextKey
from medqa_pipeline.storage.parquet import read_rows

_QUESTION = ["question", "options", "language", "images"]
_KEY = ["answer", "answer_numeric", "answer_unit", "tolerance"]


def read_questions(path: Path) -> Iterator[tuple[str, Question, bool]]:
    """Each item's id, its question, and whether the source lacks one of its images. No key is read."""
    for row in read_rows(path, ["item_id", *_QUESTION, "image_required", "absent_images"]):
        yield row["item_id"], _question(row), bool(row["absent_images"]) or len(row["images"]) < row["image_required"]


def read_items(path: Path) -> Iterator[Item]:
    for row in read_rows(path, ["item_id", *_QUESTION, *_KEY, "cluster_id"]):
        yield Item(row["item_id"], _question(row), _key(row), cluster=row["cluster_id"])


def _question(row: dict[str, Any]) -> Question:
    return Question(row["question"], tuple(row["options"]), row["language"], images=tuple(row["images"]))


def _key(row: dict[str, Any]) -> Key:
    if row["options"]:
        return ChoiceKey(row["answer"])
    if row["answer_numeric"] is None:
        return TextKey(row["answer"])
    return NumberKey(row["answer"], row["answer_numeric"], row["answer_unit"], row["tolerance"])
