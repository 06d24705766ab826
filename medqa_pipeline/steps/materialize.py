"""The images: find those that lie elsewhere, and decode each once."""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from medqa_pipeline.benchmarks import Benchmark
from medqa_pipeline.core import progress
from medqa_pipeline.core.checks import warning
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.tables.images import IMAGES
from medqa_pipeline.inputs import images, limits
from medqa_pipeline.inputs.search import find_images
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.steps.image_coverage import COVERAGE_LIST, MISSING_LIST, coverage
from medqa_pipeline.steps.load import current_items
from medqa_pipeline.steps.result import StepResult
from medqa_pipeline.steps.run import Run, Validated, pipeline_version
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.files import read_json, write_json
from medqa_pipeline.storage.manifests import Made, Manifest, code_version, derive
from medqa_pipeline.storage.parquet import batched, read_table, write_rows
from medqa_pipeline.storage.schemas import schema_of
from medqa_pipeline.storage.store import Store


def materialize(run: Run, name: str, search_roots: Sequence[str] = (), copy: bool = False) -> StepResult:
    benchmark, snapshot, items = current_items(run, name)
    store, roots = run.store(name), [*benchmark.settings.search_roots, *search_roots]
    searched: dict[str, Any] = {}
    checks = []
    if roots:
        wanted = [sha256 for sha256 in _uses(items) if not store.has(sha256) or (copy and store.is_link(sha256))]
        if wanted:
            search = find_images(wanted, roots, store, copy)
            store.digests.save()
            searched = {"files_searched": search.looked_at, "found_now": search.found}
            checks.append(warning("images", "search_roots", "files were passed over in the search", search.passed_over))
    run.images_of.pop(str(items.folder), None)
    manifest = images_of(run, benchmark, snapshot, items)
    home = run.data.benchmark(name)
    facts = manifest.facts | searched
    for file in (MISSING_LIST, COVERAGE_LIST):
        (home / file).unlink(missing_ok=True)
        if (manifest.folder / file).exists():
            facts[Path(file).stem] = Path(shutil.copy(manifest.folder / file, home / file))
    facts["samples"] = [store.path(sha256) for sha256 in facts["samples"] if not benchmark.private]
    return StepResult(manifest.digest, facts, manifest.checks + checks)


def validated(run: Run, name: str) -> Validated:
    """Raises InputError if the benchmark is blocked."""
    benchmark, snapshot, items = current_items(run, name)
    return Validated(benchmark, snapshot, items, images_of(run, benchmark, snapshot, items))


def images_of(run: Run, benchmark: Benchmark, snapshot: str, items: Manifest) -> Manifest:
    if str(items.folder) in run.images_of:
        return run.images_of[str(items.folder)]
    store, uses = run.store(benchmark.name), _uses(items)
    missing = {sha256 for sha256 in uses if not store.has(sha256)}
    if missing and not benchmark.names_images_by_hash:
        _store_again(benchmark, Snapshot.load(run.data, store, snapshot))
        missing = {sha256 for sha256 in missing if not store.has(sha256)}

    def make(folder: Path) -> Made:
        present = _inspect(run, benchmark.name, [sha256 for sha256 in uses if sha256 not in missing])
        rows = [{"sha256": key, "questions": n} | present.get(key, {"status": "missing"}) for key, n in uses.items()]
        write_rows(folder / "images.parquet", schema_of(IMAGES, ["benchmark"]), rows)
        return coverage(benchmark, Snapshot.load(run.data, store, snapshot), items, rows, folder)

    inputs = {"items": items.digest, "snapshot": snapshot, "missing": digest_of(sorted(missing))}
    manifest = derive(run.data.benchmark(benchmark.name) / "images", inputs, pipeline_version(), run.run_id, make)
    store.digests.save()
    run.images_of[str(items.folder)] = manifest
    return manifest


def _uses(items: Manifest) -> dict[str, int]:
    counts = pc.value_counts(pc.list_flatten(read_table(items.file("items"), ["images"])["images"]))
    return dict(zip(counts.field("values").to_pylist(), counts.field("counts").to_pylist(), strict=True))


def _store_again(benchmark: Benchmark, snapshot: Snapshot) -> None:
    """Images that lie inside a table or an archive are stored as its rows are read."""
    for row in benchmark.rows(snapshot):
        benchmark.item(row, snapshot)


def _inspect(run: Run, name: str, hashes: list[str]) -> dict[str, dict[str, Any]]:
    """What each image is. One that was decoded for an earlier snapshot is not decoded again."""
    memory = run.data.benchmark(name) / f"decoded-{code_version('inputs/images.py', 'inputs/limits.py')}.json"
    known: dict[str, dict[str, Any]] = read_json(memory) or {}
    store, new = run.store(name), [sha256 for sha256 in hashes if sha256 not in known]
    with progress.task(f"{name}: decoding images", len(new)) as advance, ThreadPoolExecutor(os.cpu_count()) as pool:
        for done in pool.map(lambda some: {sha256: _decode(store, sha256) for sha256 in some}, batched(new, 16)):
            known |= done
            advance(len(done))
    if new:
        write_json(memory, known)
    return {sha256: known[sha256] for sha256 in hashes}


def _decode(store: Store, sha256: str) -> dict[str, Any]:
    path = store.path(sha256)
    if (size := path.stat().st_size) > limits.IMAGE_BYTES:
        return {"status": "unreadable", "error": f"it has {size:,} bytes; the limit is {limits.IMAGE_BYTES:,}"}
    content = path.read_bytes()
    facts = images.inspect(content)
    if facts.error:
        return {"status": "unreadable", "error": facts.error}
    recipe = images.reference(sha256, facts, images.ImageLimits()).recipe
    try:
        prepared = sha256 if recipe == images.ORIGINAL else store.add_bytes(images.prepare(content, recipe))
    except InputError as error:
        return {"status": "unreadable", "error": str(error)}
    return facts._asdict() | {"status": "ready", "recipe": recipe, "prepared_sha256": prepared}
