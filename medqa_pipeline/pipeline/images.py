"""A benchmark's images: decode each once, and say which questions can be asked with theirs."""

import csv
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from medqa_pipeline.benchmarks import Benchmark
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.steps import Findings, warning
from medqa_pipeline.core.tables.items import IMAGES
from medqa_pipeline.core.text import as_cell
from medqa_pipeline.inputs import images, limits
from medqa_pipeline.inputs.images import ORIGINAL, ImageLimits, inspect, prepare, reference
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.pipeline.cache import CachedResult
from medqa_pipeline.pipeline.snapshots import Items
from medqa_pipeline.storage.digests import code_version
from medqa_pipeline.storage.files import read_json, write_json
from medqa_pipeline.storage.items import read_questions
from medqa_pipeline.storage.parquet import batched, read_rows, read_table, schema_of, write_rows
from medqa_pipeline.storage.plans import question_digest
from medqa_pipeline.storage.store import Store

_ASKABLE = pa.schema({"item_id": pa.string(), "question": pa.string(), "has_images": pa.bool_()})
MISSING_LIST, COVERAGE_LIST = "missing_images.jsonl", "image_coverage.csv"


class Images(CachedResult):
    @property
    def table(self) -> Path:
        return self.folder / "images.parquet"

    @property
    def askable(self) -> Path:
        """For each item: its id, its question's digest, and whether all its images can be sent."""
        return self.folder / "askable.parquet"


def write_images(
    out: Path, store: Store, reader: Benchmark, snapshot: str, items: Items, missing: set[str]
) -> Findings:
    uses = image_uses(items)
    present = _inspect(store, reader.name, [sha256 for sha256 in uses if sha256 not in missing])
    rows = [{"sha256": key, "questions": n} | present.get(key, {"status": "missing"}) for key, n in uses.items()]
    write_rows(out / "images.parquet", schema_of(IMAGES, ["benchmark"]), rows)
    ready = {row["sha256"] for row in rows if row["status"] == "ready"}
    askable = (
        {"item_id": item_id, "question": question_digest(q), "has_images": not lacks and ready.issuperset(q.images)}
        for item_id, q, lacks in read_questions(items.table)
    )
    write_rows(out / "askable.parquet", _ASKABLE, askable)
    return image_coverage(reader, Snapshot.load(store.data, store, snapshot), items.table, rows, out)


def image_uses(items: Items) -> dict[str, int]:
    """Return, by each image's hash, the number of items that need it."""
    counts = pc.value_counts(pc.list_flatten(read_table(items.table, ["images"])["images"]))
    return dict(zip(counts.field("values").to_pylist(), counts.field("counts").to_pylist(), strict=True))


def _inspect(store: Store, name: str, hashes: list[str]) -> dict[str, dict[str, Any]]:
    """Return each image's format, size and faults.

    One that was decoded for an earlier snapshot is not decoded again.
    """
    memory = store.data.benchmark(name) / "decoded.json"
    known: dict[str, dict[str, Any]] = (read_json(memory) or {}).get(code_version(), {})
    new = [sha256 for sha256 in hashes if sha256 not in known]
    with progress.task(f"{name}: decoding images", len(new)) as advance, ThreadPoolExecutor(os.cpu_count()) as pool:
        for done in pool.map(lambda some: {sha256: _decode(store, sha256) for sha256 in some}, batched(new, 16)):
            known |= done
            advance(len(done))
    if new:
        write_json(memory, {code_version(): known})
        store.digests.save()
    return {sha256: known[sha256] for sha256 in hashes}


def _decode(store: Store, sha256: str) -> dict[str, Any]:
    path = store.path(sha256)
    if (size := path.stat().st_size) > limits.IMAGE_BYTES:
        return {"status": "unreadable", "error": f"it has {size:,} bytes; the limit is {limits.IMAGE_BYTES:,}"}
    content = path.read_bytes()
    facts = inspect(content)
    if facts.error:
        return {"status": "unreadable", "error": facts.error}
    recipe = reference(sha256, facts, ImageLimits()).recipe
    try:
        prepared = sha256 if recipe == ORIGINAL else store.add_bytes(prepare(content, recipe))
    except InputError as error:
        return {"status": "unreadable", "error": str(error)}
    return facts._asdict() | {"status": "ready", "recipe": recipe, "prepared_sha256": prepared}


def image_coverage(
    benchmark: Benchmark, snapshot: Snapshot, items: Path, rows: list[dict[str, Any]], folder: Path
) -> Findings:
    """Return warnings about the questions that lack an image, and write the lists by which to search for those."""
    unusable = {row["sha256"]: row for row in rows if row["status"] != "ready"}
    affected: dict[str, list[str]] = {}
    absent, unreadable = [], []
    for item in read_rows(items, ["item_id", "image_required", "images", "absent_images"]):
        lacking = [*item["absent_images"], *(sha256 for sha256 in item["images"] if sha256 in unusable)]
        for image in lacking:
            affected.setdefault(image, []).append(item["item_id"])
        if errors := [unusable[image]["error"] for image in lacking if unusable.get(image, {}).get("error")]:
            unreadable.append(f"{item['item_id']}: {errors[0]}")
        elif lacking or (item["image_required"] and not item["images"]):
            absent.append(f"{item['item_id']}: {lacking[0] if lacking else 'its image cell is empty'}")
    notes = benchmark.image_notes(snapshot) if unusable else {}
    lacking_rows = [
        notes.get(image, {})
        | ({"sha256": image} if image in unusable else {"sha256": None, "expected_path": image})
        | {"status": unusable.get(image, {}).get("status", "missing"), "questions": len(ids), "item_ids": ids}
        for image, ids in affected.items()
    ]
    _write_lists(lacking_rows, folder)
    changed = [
        f"{path} has the hash {snapshot.files[path][:12]}..."
        for sha256, note in notes.items()
        if snapshot.files.get(path := str(note.get("expected_path")), sha256) != sha256
    ]
    unaskable = "and cannot be asked under with_image"
    checks = [
        warning("images", "images_present", f"items lack their image, {unaskable}", absent),
        warning("images", "images_readable", f"items have an unreadable image, {unaskable}", unreadable),
        warning("images", "images_match", "image files do not match their stated hash, and are never sent", changed),
    ]
    statuses = Counter(row["status"] for row in rows)
    facts = {
        "images": len(rows),
        "ready": statuses["ready"],
        "prepared": sum(row.get("recipe", images.ORIGINAL) != images.ORIGINAL for row in rows),
        "unreadable": statuses["unreadable"],
        "still_missing": sum(row["status"] == "missing" for row in lacking_rows),
        "questions_affected": len(absent) + len(unreadable),
        "samples": [row["prepared_sha256"] for row in rows if row["status"] == "ready"][:4],
    }
    return Findings(facts, checks)


def _write_lists(lacking: list[dict[str, Any]], folder: Path) -> None:
    if missing := [row for row in lacking if row["status"] == "missing"]:
        (folder / MISSING_LIST).write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in missing))
    columns = ("sha256", "expected_path", "source_datasets", "status", "questions", "item_ids")
    with (folder / COVERAGE_LIST).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for row in lacking:
            values = (row.get(column) for column in columns)
            writer.writerow(as_cell(" ".join(map(str, v)) if isinstance(v, list) else v) for v in values)
