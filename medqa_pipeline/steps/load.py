"""The items: read the snapshot's rows, check them, make items of them, and check those."""

import shutil
from dataclasses import asdict
from pathlib import Path

from medqa_pipeline.benchmarks import Benchmark, benchmark_for
from medqa_pipeline.benchmarks.loading import load_items
from medqa_pipeline.config import BenchmarkSettings
from medqa_pipeline.core import progress
from medqa_pipeline.core.checks import NOT_ASKED, Check, faults_in
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.steps.changes import changes_between
from medqa_pipeline.steps.result import StepResult
from medqa_pipeline.steps.run import Run, pipeline_version
from medqa_pipeline.storage.manifests import Made, Manifest, derive


def load(run: Run, name: str) -> StepResult:
    benchmark = benchmark_for(name, run.config.benchmarks[name])
    snapshot = _current_snapshot(run, benchmark)
    try:
        items = read_items(run, benchmark, snapshot)
    except InputError as error:
        items, checks = None, [Check("rows", "files_readable", "error", False, str(error))]
    if items is not None:
        checks = items.checks
        shutil.copytree(items.folder / "data_docs", run.data.benchmark(name) / "data_docs", dirs_exist_ok=True)
    fault = "\n  ".join(faults_in(checks)) or None
    changes = _changes(run, name, snapshot, items) if items and not fault else None
    checks = checks + ([changes] if changes else [])
    run.history.update(
        "items",
        {"benchmark": name},
        settings=benchmark.settings.as_written(),
        snapshot=snapshot,
        error=fault,
        checks=[asdict(check) for check in checks],
    )
    if items is None or fault:
        return StepResult(checks=checks, error=f"{fault}\n  {NOT_ASKED}")
    facts = items.facts | {"snapshot": snapshot, "data_docs": run.data.benchmark(name) / "data_docs"}
    return StepResult(items.digest, facts | ({"changes": changes.message} if changes else {}), checks)


def current_items(run: Run, name: str) -> tuple[Benchmark, str, Manifest]:
    """The items of the latest snapshot. Raises InputError unless exactly these passed validation."""
    benchmark = benchmark_for(name, run.config.benchmarks[name])
    snapshot = _current_snapshot(run, benchmark)
    if run.history.latest("items", benchmark=name, snapshot=snapshot, settings=benchmark.settings.as_written()) is None:
        load(run, name)
    items = read_items(run, benchmark, snapshot)
    if faults := faults_in(items.checks):
        raise InputError("\n  ".join([f"blocked: {faults[0]}", NOT_ASKED]))
    return benchmark, snapshot, items


def _current_snapshot(run: Run, benchmark: Benchmark) -> str:
    event = run.history.latest("snapshot", benchmark=benchmark.name, settings=benchmark.settings.for_reading())
    if event is None:
        raise InputError("there is no snapshot for these settings\n  Materialize its snapshot first: `medqa run`.")
    if event["error"]:
        raise InputError(f"blocked: {event['error']}\n  {NOT_ASKED}")
    return str(event["digest"])


def _changes(run: Run, name: str, snapshot: str, items: Manifest) -> Check | None:
    good = run.history.events("items", benchmark=name, error=None)
    if not good:
        return None
    if good[-1]["snapshot"] == snapshot:
        return next((Check(**check) for check in good[-1]["checks"] if check["name"] == "changes"), None)
    earlier = benchmark_for(name, BenchmarkSettings.model_validate(good[-1]["settings"]))
    try:
        changes = changes_between(read_items(run, earlier, good[-1]["snapshot"]).file("items"), items.file("items"))
    except (InputError, FileNotFoundError):
        return None
    progress.notice(f"{name}: {changes.describe()}")
    return changes


def read_items(run: Run, benchmark: Benchmark, snapshot: str) -> Manifest:
    def make(folder: Path) -> Made:
        store = run.store(benchmark.name)
        try:
            return load_items(benchmark, Snapshot.load(run.data, store, snapshot), folder)
        except UnicodeEncodeError as error:
            passage = error.object[max(0, error.start - 40) : error.start].encode(errors="replace").decode()
            raise InputError(f'the text after "{passage}" holds half a character\n  Correct its \\u escape.') from None
        finally:
            store.digests.save()

    inputs = {"snapshot": snapshot, "settings": benchmark.settings.for_reading()}
    return derive(run.data.benchmark(benchmark.name) / "items", inputs, pipeline_version(), run.run_id, make)
