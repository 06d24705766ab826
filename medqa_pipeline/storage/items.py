"""A benchmark's file of items."""

import datetime
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from sys import intern
from typing import Any

import pyarrow as pa

from medqa_pipeline.core.items import (
    ChoiceKey,
    Criterion,
    DateKey,
    Item,
    Key,
    Label,
    LabelsKey,
    NumberKey,
    Question,
    RubricKey,
    TextKey,
    Turn,
)
from medqa_pipeline.core.tables.items import ITEMS
from medqa_pipeline.storage.parquet import read_rows, schema_of

SCHEMA = schema_of(ITEMS, without=["benchmark"], absent_images=pa.list_(pa.string()))
_QUESTION = ["question", "options", "language", "context", "images", "language_detected", "turns", "system"]
_NUMBER = ["answer_numeric", "answer_unit", "tolerance", "answer_lower", "answer_upper"]
_KEY = ["answer", "answer_accepted", "answer_synonyms", "answer_date", "rubric", "labels", *_NUMBER]


def record_of(item: Item) -> dict[str, Any]:
    question, key = item.question, item.key
    record: dict[str, Any] = {
        "item_id": item.item_id,
        "source_id": item.source_id or item.item_id,
        "pair_id": item.pair_id,
        "case_id": item.case_id,
        "language": question.language,
        "language_detected": question.language_detected,
        "question": question.text,
        "context": question.context or None,
        "system": question.system or None,
        "turns": [turn._asdict() for turn in question.turns] or None,
        "options": question.options,
        "images": question.images,
        "image_sha256": next(iter(question.images), None),
        "absent_images": item.absent_images,
        "image_required": item.image_required or bool(question.images or item.absent_images),
        "strata": item.strata,
        "answer": key.text,
    }
    if isinstance(key, NumberKey):
        record.update(zip(_NUMBER, (key.value, key.unit, key.tolerance, key.lower, key.upper), strict=True))
    elif isinstance(key, DateKey):
        record["answer_date"] = key.date.isoformat()
    elif isinstance(key, TextKey):
        record["answer_accepted"] = key.accepted or None
        record["answer_synonyms"] = key.synonyms or None
    elif isinstance(key, RubricKey):
        record["rubric"] = [{"criterion": text, "points": points, "tags": tags} for text, points, tags in key.criteria]
    elif isinstance(key, LabelsKey):
        record["labels"] = [label._asdict() for label in key.labels]
    return record


@lru_cache(maxsize=1)
def read_questions(path: Path) -> list[tuple[str, Question, bool]]:
    """Return each item's id, its question, and whether the source lacks one of its images. No key is read.

    It is cached, since several steps in a row need it for each model, and a result's file never changes.
    """
    return [
        (row["item_id"], question_of(row), bool(row["absent_images"]) or len(row["images"]) < row["image_required"])
        for row in read_rows(path, ["item_id", *_QUESTION, "image_required", "absent_images"])
    ]


def read_items(path: Path, with_strata: bool = False) -> Iterator[Item]:
    """Yield the items. Strata are left out unless they are asked for, since they are slow to read."""
    rows = read_rows(path, [*_KEY, "cluster_id", "pair_id", "case_id", *(["strata"] if with_strata else [])])
    for (item_id, question, _), row in zip(read_questions(path), rows, strict=True):
        key = ChoiceKey(row["answer"]) if question.options else _open_key(row)
        yield Item(
            item_id, question, key, dict(row.get("strata", ())), row["cluster_id"], row["pair_id"], row["case_id"]
        )


def question_of(row: dict[str, Any]) -> Question:
    """Return the question of a row of `items`. Texts that many questions share are interned."""
    options, images = tuple(map(intern, row["options"])), tuple(map(intern, row["images"]))
    turns = tuple([Turn(turn["role"], intern(turn["content"])) for turn in row["turns"]]) if row["turns"] else ()
    language, detected = intern(row["language"]), bool(row["language_detected"])
    return Question(
        row["question"], options, language, row["context"] or "", images, detected, turns, intern(row["system"] or "")
    )


def _open_key(row: dict[str, Any]) -> Key:
    if row["rubric"]:
        return RubricKey(
            tuple(
                [Criterion(one["criterion"], one["points"], tuple(map(intern, one["tags"]))) for one in row["rubric"]]
            )
        )
    if row["labels"]:
        return LabelsKey(tuple([Label(**label) for label in row["labels"]]))
    if row["answer_numeric"] is not None:
        return NumberKey(row["answer"], *(row[name] for name in _NUMBER))
    if row["answer_date"]:
        return DateKey(row["answer"], datetime.date.fromisoformat(row["answer_date"]))
    return TextKey(row["answer"], tuple(row["answer_accepted"] or ()), tuple(row["answer_synonyms"] or ()))
