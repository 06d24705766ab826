"""A benchmark's images: decode each once, and say which questions can be asked with theirs."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from medqa_pipeline.benchmarks import Benchmark
from medqa_pipeline.benchmarks.image_coverage import coverage
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.steps import Findings
from medqa_pipeline.core.tables.images import IMAGES
from medqa_pipeline.inputs import limits
from medqa_pipeline.inputs.images import ORIGINAL, ImageLimits, inspect, prepare, reference
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.pipeline.cache import CachedResult
from medqa_pipeline.pipeline.items import Items
from medqa_pipeline.storage.digests import code_version
from medqa_pipeline.storage.files import read_json, write_json
from medqa_pipeline.storage.items import read_questions
from medqa_pipeline.storage.parquet import batched, read_table, write_rows
from medqa_pipeline.storage.plans import question_digest
from medqa_pipeline.storage.schemas import schema_of
from medqa_pipeline.storage.store import Store

_ASKABLE = pa.schema({"item_id": pa.string(), "question": pa.string(), "has_images": pa.bool_()})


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
    return coverage(reader, Snapshot.load(store.data, store, snapshot), items.table, rows, out)


def image_uses(items: Items) -> dict[str, int]:
    """By each image's hash, the number of items that need it."""
    counts = pc.value_counts(pc.list_flatten(read_table(items.table, ["images"])["images"]))
    return dict(zip(counts.field("values").to_pylist(), counts.field("counts").to_pylist(), strict=True))


def _inspect(store: Store, name: str, hashes: list[str]) -> dict[str, dict[str, Any]]:
    """What each image is. One that was decoded for an earlier snapshot is not decoded again."""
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
