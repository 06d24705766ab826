"""MedWeave: 72,219 questions on images of the eye, heart and brain. It is private; its dataset card is the source."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from medqa_pipeline.benchmarks import expectations
from medqa_pipeline.benchmarks.base import Benchmark, Contents, RowError, SourceRow
from medqa_pipeline.benchmarks.expectations import INTACT, Expectations, as_error, gx
from medqa_pipeline.benchmarks.table import keys
from medqa_pipeline.benchmarks.table.cells import number_of
from medqa_pipeline.benchmarks.table.files import refuse_missing_shards
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import LETTERS, ChoiceKey, Item, Key, NumberKey, Question, TextKey
from medqa_pipeline.core.steps import Check
from medqa_pipeline.inputs.snapshot import Snapshot, inside
from medqa_pipeline.inputs.tables import TableFile, text_of

_QUESTIONS = {"eye": 39_542, "heart": 15_374, "brain": 17_303}
_SUMS, _MANIFEST = "SHA256SUMS", "image_manifests/all.jsonl"
_SHARD = re.compile(r"data/(\w+)/test-[^/]*\.jsonl")
_STRATA = {
    "source": "source_dataset",
    "domain": "domain",
    "modality": "modality",
    "category": "category",
    "response_format": "response_format",
}
_COLUMNS = {
    "id": ["id"],
    "question": ["question"],
    "options": ["option_labels", "option_texts"],
    "answer": ["answer_letter", "answer", "answer_numeric"],
    "image": ["image_sha256"],
    "unit": ["answer_unit"],
    "tolerance": ["numeric_tolerance"],
    "strata": list(_STRATA.values()),
}


class MedWeave(Benchmark):
    hub = "lixiangcog/MedWeave"
    title = "MedWeave"
    private_by_default = True
    names_images_by_hash = True
    known_subsets = tuple(_QUESTIONS)

    def _is_shard(self, name: str) -> bool:
        return (match := _SHARD.fullmatch(name)) is not None and match[1] in self.subsets

    def data_files(self, listing: list[str], single: bool) -> list[str]:
        shards = sorted(filter(self._is_shard, listing))
        if not shards or _MANIFEST not in listing:
            lacking = f"data/{self.subsets[0]}/test-*.jsonl" if not shards else _MANIFEST
            raise InputError(f"{self.source} lacks {lacking}\n  Point `source` at the root of a whole snapshot.")
        return [*shards, _MANIFEST, *([_SUMS] if _SUMS in listing else [])]

    def stated_digests(self, snapshot: Snapshot) -> tuple[str, dict[str, str]] | None:
        if _SUMS not in snapshot.files:
            return None
        stated = {}
        for number, line in enumerate(snapshot.path(_SUMS).read_text("utf-8-sig", "replace").splitlines(), 1):
            if match := re.fullmatch(r"([0-9a-fA-F]{64}) [ *]?(?:\./)?(.+)", line):
                stated[match[2]] = match[1].lower()
            elif line.strip():
                raise InputError(f"{_SUMS}, line {number} is not a digest and a path\n  {INTACT}")
        needed = [name for name in snapshot.data_files if name != _SUMS]
        if unlisted := [name for name in needed if name not in stated and name != _MANIFEST]:
            raise InputError(f"{unlisted[0]} is not listed in {_SUMS}\n  {INTACT}")
        return _SUMS, {name: digest for name, digest in stated.items() if name in needed or self._is_shard(name)}

    def linked_files(self, snapshot: Snapshot) -> Iterable[str]:
        names = (row.cells.get("image") for row in self.read(snapshot).rows)
        return (path for name in set(filter(lambda name: isinstance(name, str), names)) if (path := inside(str(name))))

    def read(self, snapshot: Snapshot) -> Contents:
        shards = [match for name in snapshot.data_files if (match := _SHARD.fullmatch(name))]
        notes, files = [], []
        for domain in self.subsets:
            own = [match[0] for match in shards if match[1] == domain]
            if not own and self.settings.subsets:
                raise InputError(f"the snapshot lacks data/{domain}/test-*.jsonl\n  {INTACT}")
            if not own:
                notes.append(Check("rows", "all_domains", "warning", False, f"the snapshot lacks the domain {domain}"))
            files += own
        refuse_missing_shards(files)
        return Contents(self._rows(snapshot, files), _item, _COLUMNS, notes)

    def _rows(self, snapshot: Snapshot, files: list[str]) -> Iterator[SourceRow]:
        paths = {sha256: cells.get("expected_path") for sha256, cells in self.image_notes(snapshot).items()}
        for row in (row for name in files for row in _records(snapshot, name)):
            row.cells["expected_path"] = paths.get(str(row.cells.get("image_sha256")))
            yield row

    def row_expectations(self) -> Expectations:
        listed = as_error("image_in_manifest", f"image_sha256 is in {_MANIFEST}", shows="image_sha256")
        placed = as_error("image_path", "image is the manifest's expected_path", shows="image")
        return [
            expectations.column_type("id", "str", "int"),
            *(expectations.column_type(name, "str") for name in ("question", "image", "image_sha256")),
            gx().ExpectColumnValuesToBeInTypeList(column="expected_path", type_list=["str"], **listed),
            gx().ExpectColumnPairValuesToBeEqual(column_A="image", column_B="expected_path", **placed),
        ]

    def image_notes(self, snapshot: Snapshot) -> dict[str, dict[str, Any]]:
        notes = {str(row.cells.get("sha256")): row.cells for row in _records(snapshot, _MANIFEST)}
        return dict(json.loads(json.dumps(notes, default=float)))  # Decimals become plain numbers.

    def item_expectations(self, snapshot: Snapshot) -> Expectations:
        return self.published_total(sum(_QUESTIONS[name] for name in self.subsets))


def _item(row: SourceRow) -> Item:
    cells = row.cells
    if inside(cells["image"]) is None:
        raise RowError(f"the image {cells['image']} lies outside the snapshot")
    if not re.fullmatch("[0-9a-f]{64}", cells["image_sha256"]):
        raise RowError("image_sha256 is not a SHA-256")
    if text_of(cells["option_texts"]) and not isinstance(cells["option_texts"], list):
        raise RowError("option_texts is not a list")
    # The card leaves the values of `response_format` open, so the fields that a row fills decide its grading.
    options = tuple(map(text_of, cells["option_texts"])) if text_of(cells["option_texts"]) else ()
    return Item(
        str(cells["id"]),
        Question(cells["question"].strip(), options, "en", images=(cells["image_sha256"],)),
        ChoiceKey(_letters(cells, options)) if options else _open_key(cells),
        strata={name: value for name, field in _STRATA.items() if (value := text_of(cells.get(field)))},
    )


def _open_key(cells: dict[str, Any]) -> Key:
    text, value = text_of(cells.get("answer")), _number(cells, "answer_numeric")
    if value is None:
        return TextKey(text)
    unit = text_of(cells.get("answer_unit")) or None
    return NumberKey(text or text_of(value), value, unit, _number(cells, "numeric_tolerance"))


def _records(snapshot: Snapshot, name: str) -> Iterator[SourceRow]:
    file = TableFile(snapshot.path(name), name, lambda names: True, INTACT, "utf-8-sig")
    return (SourceRow(name, number, cells) for number, cells in file.rows())


def _number(cells: dict[str, Any], field: str) -> float | None:
    return number_of(text) if (text := text_of(cells.get(field))) else None


def _letters(cells: dict[str, Any], options: tuple[str, ...]) -> str:
    labels = [text_of(label) for label in cells.get("option_labels") or ()] or LETTERS[: len(options)]
    if len(labels) != len(options):
        raise RowError(f"it has {len(labels)} option_labels for {len(options)} option_texts")
    letter, text = text_of(cells.get("answer_letter")), text_of(cells.get("answer"))
    by_text = keys.by_text(text, options)
    if not letter:
        return by_text or keys.by_label(text, options, labels) or text
    by_label = keys.by_label(letter, options, labels)
    if by_label and by_text and by_text not in by_label and keys.by_label(text, options, labels) != by_label:
        raise RowError(f"answer_letter is {letter}, but answer is the text of option {by_text}")
    return by_label or letter
