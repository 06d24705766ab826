"""Which questions cannot be asked for want of an image, as warnings and as lists to search by."""

import csv
from collections import Counter
from pathlib import Path
from typing import Any

import orjson

from medqa_pipeline.benchmarks import Benchmark
from medqa_pipeline.core.checks import warning
from medqa_pipeline.core.steps import Findings
from medqa_pipeline.core.text import as_cell
from medqa_pipeline.inputs import images
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.storage.parquet import read_rows

MISSING_LIST, COVERAGE_LIST = "missing_images.jsonl", "image_coverage.csv"


def coverage(
    benchmark: Benchmark, snapshot: Snapshot, items: Path, rows: list[dict[str, Any]], folder: Path
) -> Findings:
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
