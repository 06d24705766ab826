"""The images: find those that lie elsewhere, decode each once, and say which questions can be asked with theirs."""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from medqa_pipeline.benchmarks import Benchmark
from medqa_pipeline.benchmarks.image_coverage import COVERAGE_LIST, MISSING_LIST, coverage
from medqa_pipeline.core import progress
from medqa_pipeline.core.checks import warning
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.steps import StepResult, Version
from medqa_pipeline.core.tables.images import IMAGES
from medqa_pipeline.inputs import limits
from medqa_pipeline.inputs.images import ORIGINAL, ImageLimits, inspect, prepare, reference
from medqa_pipeline.inputs.search import find_images
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.storage.digests import code_version
from medqa_pipeline.storage.files import read_json, write_json
from medqa_pipeline.storage.items import read_questions
from medqa_pipeline.storage.manifests import Made, Manifest
from medqa_pipeline.storage.parquet import batched, read_table, write_rows
from medqa_pipeline.storage.plans import question_digest
from medqa_pipeline.storage.run import Run
from medqa_pipeline.storage.schemas import schema_of
from medqa_pipeline.storage.store import Store

_ASKABLE = pa.schema({"item_id": pa.string(), "question": pa.string(), "has_images": pa.bool_()})


def search(
    store: Store, benchmark: Benchmark, items: Manifest, extra_roots: Sequence[str], copy: bool
) -> StepResult | None:
    search_roots = [*benchmark.settings.search_roots, *extra_roots]
    uses = _uses(items) if search_roots else {}
    if not (wanted := [sha256 for sha256 in uses if not store.has(sha256) or (copy and store.is_link(sha256))]):
        return None
    found = find_images(wanted, search_roots, store, copy)
    store.digests.save()
    check = warning("images", "search_roots", "files were passed over in the search", found.passed_over)
    return StepResult({"files_searched": found.looked_at, "found_now": found.found}, [check])


def missing(run: Run, store: Store, reader: Benchmark, snapshot: str, items: Manifest) -> set[str]:
    """The images that the store lacks. Looking at each once is enough for a run."""
    if items.digest not in run.missing_images:
        lacking = {sha256 for sha256 in _uses(items) if not store.has(sha256)}
        if lacking and not reader.names_images_by_hash:
            reader.store_images(Snapshot.load(run.data, store, snapshot))
            lacking = {sha256 for sha256 in lacking if not store.has(sha256)}
        store.digests.save()
        run.missing_images[items.digest] = lacking
    return run.missing_images[items.digest]


def images(out: Path, store: Store, reader: Benchmark, snapshot: str, items: Manifest, missing: set[str]) -> Made:
    uses = _uses(items)
    present = _inspect(store, reader.name, [sha256 for sha256 in uses if sha256 not in missing])
    rows = [{"sha256": key, "questions": n} | present.get(key, {"status": "missing"}) for key, n in uses.items()]
    write_rows(out / "images.parquet", schema_of(IMAGES, ["benchmark"]), rows)
    ready = {row["sha256"] for row in rows if row["status"] == "ready"}
    askable = (
        {"item_id": item_id, "question": question_digest(q), "has_images": not lacks and ready.issuperset(q.images)}
        for item_id, q, lacks in read_questions(items.file("items"))
    )
    write_rows(out / "askable.parquet", _ASKABLE, askable)
    return coverage(reader, Snapshot.load(store.data, store, snapshot), items, rows, out)


def show(store: Store, benchmark: Benchmark, images: Manifest) -> StepResult:
    home, facts = store.data.benchmark(benchmark.name), dict(images.facts)
    for file in (MISSING_LIST, COVERAGE_LIST):
        (home / file).unlink(missing_ok=True)
        if (images.folder / file).exists():
            facts[Path(file).stem] = Path(shutil.copy(images.folder / file, home / file))
    facts["samples"] = [store.path(sha256) for sha256 in facts["samples"] if not benchmark.private]
    return StepResult(facts, images.checks)


def version(images: Manifest) -> Version:
    return Version(images.digest, images.run_id)


def _uses(items: Manifest) -> dict[str, int]:
    counts = pc.value_counts(pc.list_flatten(read_table(items.file("items"), ["images"])["images"]))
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
