"""The items: the snapshot's rows, read as questions with keys, and checked."""

import shutil
from dataclasses import asdict
from itertools import islice
from pathlib import Path

from medqa_pipeline.benchmarks import Benchmark
from medqa_pipeline.benchmarks.changes import changes_between
from medqa_pipeline.benchmarks.loading import load_items
from medqa_pipeline.benchmarks.validation import release_frames
from medqa_pipeline.core import progress
from medqa_pipeline.core.checks import NOT_ASKED, Check, faults_in
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.steps import StepResult, Version
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.storage.events import ItemsChecked
from medqa_pipeline.storage.files import replacing
from medqa_pipeline.storage.manifests import Made, Manifest
from medqa_pipeline.storage.parquet import read_rows
from medqa_pipeline.storage.run import Run
from medqa_pipeline.storage.store import Store

_MANY_ITEMS = 50_000


def loaded(out: Path, store: Store, reader: Benchmark, snapshot: str) -> Made:
    """`reader` is the benchmark with only the settings that decide which items there are."""
    taken = Snapshot.load(store.data, store, snapshot)
    for name in taken.data_files:
        taken.path(name)  # A damaged copy is no fault of the rows, and must not be cached as one.
    try:
        made = load_items(reader, taken, out)
        if made.facts.get("items", 0) > _MANY_ITEMS:
            release_frames()
        return made
    except UnicodeEncodeError as error:
        passage = error.object[max(0, error.start - 40) : error.start].encode(errors="replace").decode()
        fault = f'the text after "{passage}" holds half a character\n  Correct its \\u escape.'
    except RecursionError:
        fault = "a cell holds lists or mappings that are nested hundreds deep\n  Correct it, or remove its column."
    except InputError as error:
        fault = str(error)
    finally:
        store.digests.save()
    return Made(checks=[Check("rows", "files_readable", "error", False, fault)])


def items(loaded: Manifest) -> Manifest:
    """No later stage sees items that failed validation."""
    if faults := faults_in(loaded.checks):
        raise InputError(f"blocked: {faults[0]}\n  {NOT_ASKED}")
    return loaded


def record(run: Run, benchmark: Benchmark, snapshot: str, loaded: Manifest) -> StepResult:
    """From now on these are the items that are published, if they are sound."""
    docs = run.data.benchmark(benchmark.name) / "data_docs"
    if (loaded.folder / "data_docs").exists():
        shutil.copytree(loaded.folder / "data_docs", docs, dirs_exist_ok=True)
    fault = "\n  ".join(faults_in(loaded.checks)) or None
    changes = [] if fault else _changes(run, benchmark.name, snapshot, loaded)
    checks = [*loaded.checks, *changes]
    if loaded.run_id == run.run_id:
        for check in (check for check in checks if check.name == "understood"):
            progress.notice(f"{benchmark.name}: {check.message}")
    event = ItemsChecked(
        benchmark=benchmark.name,
        settings=benchmark.settings.as_written(),
        snapshot=snapshot,
        error=fault,
        checks=[asdict(check) for check in checks],
    )
    run.history.update(event, "benchmark")
    if fault:
        return StepResult(checks=checks, error=f"{fault}\n  {NOT_ASKED}")
    shown = ["item_id", "language", *([] if benchmark.private else ["question", "options", "answer"])]
    facts = {
        "snapshot": snapshot,
        "data_docs": docs,
        "understood_before": loaded.run_id != run.run_id,
        "preview": list(islice(read_rows(loaded.file("items"), shown), 5)),
    }
    return StepResult(loaded.facts | facts | {check.name: check.message for check in changes}, checks)


def version(items: Manifest) -> Version:
    return Version(items.digest, items.run_id)


def _changes(run: Run, name: str, snapshot: str, items: Manifest) -> list[Check]:
    """How the items differ from those of the snapshot before, of which a copy is kept for this."""
    last, kept = run.history.latest(ItemsChecked, benchmark=name, error=None), run.data.benchmark(name) / "last.parquet"
    changes = []
    if last and last.snapshot == snapshot:
        changes = [Check(**check) for check in last.checks if check["name"] == "changes"]
    elif last and kept.exists():
        changes = [changes_between(kept, items.file("items"))]
        progress.notice(f"{name}: {changes[0].describe()}")
    if items.run_id == run.run_id or not (last and last.snapshot == snapshot):
        with replacing(kept) as aside:
            shutil.copyfile(items.file("items"), aside)
    return changes
