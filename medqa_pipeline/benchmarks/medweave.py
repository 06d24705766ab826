"""MedWeave: 72,219 questions on images of the eye, heart and brain. It is private; its dataset card is the source."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import orjson

from medqa_pipeline.benchmarks import expectations, keys
from medqa_pipeline.benchmarks.base import Benchmark, Item, Row, RowError
from medqa_pipeline.benchmarks.expectations import INTACT, Expectation
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.core.prompts import Condition
from medqa_pipeline.inputs.snapshot import Snapshot, inside
from medqa_pipeline.inputs.tables import text_of

_QUESTIONS = {"eye": 39_542, "heart": 15_374, "brain": 17_303}
_SUMS, _MANIFEST = "SHA256SUMS", "image_manifests/all.jsonl"
_SHARD = re.compile(r"data/(\w+)/test-(\d+)?(?:-of-(\d+))?[^/]*\.jsonl")
_STRATA = {
    "source": "source_dataset",
    "domain": "domain",
    "modality": "modality",
    "category": "category",
    "response_format": "response_format",
}


class MedWeave(Benchmark):
    hub = "lixiangcog/MedWeave"
    private_by_default = True
    names_images_by_hash = True
    known_splits = ("test",)
    known_subsets = tuple(_QUESTIONS)
    column_kinds: ClassVar = {
        "id": ["text", "number"],
        "question": ["text"],
        "option_texts": ["list", "null"],
        "image": ["text"],
        "image_sha256": ["text"],
        "numeric_tolerance": ["number", "text", "null", "absent"],
    }

    def conditions(self, has_images: bool) -> list[Condition]:
        return ["with_image"]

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
        names = (row.cells.get("image") for row in self.rows(snapshot))
        return (path for name in set(filter(lambda name: isinstance(name, str), names)) if (path := inside(str(name))))

    def rows(self, snapshot: Snapshot) -> Iterator[Row]:
        manifest = _records(snapshot, _MANIFEST)
        self._expected_paths = {row.cells.get("sha256"): row.cells.get("expected_path") for row in manifest}
        shards = [name for name in snapshot.data_files if self._is_shard(name)]
        for domain in self.subsets:
            own = [match for name in shards if (match := _SHARD.fullmatch(name)) and match[1] == domain]
            if not own and self.settings.subsets:
                raise InputError(f"the snapshot lacks data/{domain}/test-*.jsonl\n  {INTACT}")
            if not own:
                self.note("all_domains", f"the snapshot has no questions of the domain {domain}")
            _refuse_gaps(own)
            for match in own:
                yield from _records(snapshot, match[0])

    def row_facts(self, row: Row) -> dict[str, Any]:
        sha256, image = str(row.cells.get("image_sha256")), row.cells.get("image")
        expected = self._expected_paths.get(sha256)
        return {
            "hash_not_in_manifest": sha256 if expected is None else None,
            "path_not_as_in_manifest": str(image) if expected is not None and image != expected else None,
        }

    def row_expectations(self) -> list[Expectation]:
        return [
            expectations.never("image_in_manifest", "hash_not_in_manifest", f"image_sha256 is in {_MANIFEST}", INTACT),
            expectations.never(
                "image_path", "path_not_as_in_manifest", "image is the manifest's expected_path", INTACT
            ),
        ]

    def item(self, row: Row, snapshot: Snapshot) -> Item:
        cells = row.cells
        if inside(cells["image"]) is None:
            raise RowError(f"the image {cells['image']} lies outside the snapshot")
        if not re.fullmatch("[0-9a-f]{64}", cells["image_sha256"]):
            raise RowError("image_sha256 is not a SHA-256")
        # The card leaves the values of `response_format` open, so the fields that a row fills decide its grading.
        options = [text_of(text) for text in cells["option_texts"] or ()]
        numeric = None if options else _number(cells, "answer_numeric")
        answer = _key(cells, options) if options else text_of(cells.get("answer")) or text_of(numeric)
        return Item(
            item_id=str(cells["id"]),
            source_id=str(cells["id"]),
            language="en",
            question=cells["question"].strip(),
            options=options,
            answer=answer,
            answer_numeric=numeric,
            answer_unit=text_of(cells.get("answer_unit")) or None,
            tolerance=_number(cells, "numeric_tolerance"),
            image_required=True,
            images=[cells["image_sha256"]],
            strata={name: value for name, field in _STRATA.items() if (value := text_of(cells.get(field)))},
        )

    def image_notes(self, snapshot: Snapshot) -> dict[str, dict[str, Any]]:
        return {str(row.cells.get("sha256")): row.cells for row in _records(snapshot, _MANIFEST)}

    def item_expectations(self, snapshot: Snapshot) -> list[Expectation]:
        if self.hub not in self.source:
            return []
        # The card names no commit, so another total may be a new release and not a fault.
        return [expectations.total(sum(_QUESTIONS[name] for name in self.subsets), "MedWeave's card", "warning")]


def _records(snapshot: Snapshot, name: str) -> Iterator[Row]:
    with snapshot.path(name).open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.isspace():
                continue
            try:
                cells = orjson.loads(line)
            except orjson.JSONDecodeError:
                cells = _lenient(line)
            if not isinstance(cells, dict):
                raise InputError(f"{name}, line {number} is not a JSON object\n  {INTACT}")
            yield Row(name, number, cells)


def _lenient(line: bytes) -> Any:
    """Python writes NaN for a missing number, which strict JSON does not have."""
    try:
        return json.loads(line, parse_constant=lambda _: None)
    except (ValueError, RecursionError):
        return None


def _refuse_gaps(shards: list[re.Match[str]]) -> None:
    numbered = {int(match[2]): match for match in shards if match[2]}
    if numbered:
        last = numbered[max(numbered)]
        first = min(*numbered, 1)
        for number in range(first, first + int(last[3]) if last[3] else max(numbered)):
            if number not in numbered:
                name = last[0][: last.start(2)] + str(number).zfill(len(last[2])) + last[0][last.end(2) :]
                raise InputError(f"the snapshot lacks the shard {name}\n  {INTACT}")


def _number(cells: dict[str, Any], field: str) -> float | None:
    if cells.get(field) in (None, ""):
        return None
    try:
        if math.isfinite(value := float(cells[field])):
            return value
    except ValueError:
        pass
    raise RowError(f"{field} is {cells[field]}, which is not a number")


def _key(cells: dict[str, Any], options: list[str]) -> str:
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
