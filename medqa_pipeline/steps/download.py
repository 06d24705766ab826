"""The snapshot: fetch what the selection needs, and verify it against whatever the source states."""

from dataclasses import asdict
from pathlib import Path

from medqa_pipeline.benchmarks import Benchmark, benchmark_for
from medqa_pipeline.benchmarks.expectations import INTACT
from medqa_pipeline.config.values import HUB_PREFIX
from medqa_pipeline.core import progress
from medqa_pipeline.core.checks import NOT_ASKED, Check, faults_in
from medqa_pipeline.core.errors import InputError, UnreachableError
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.inputs.sources import LocalSource, Source, local_path
from medqa_pipeline.steps.result import StepResult
from medqa_pipeline.steps.run import Run, pipeline_version
from medqa_pipeline.storage.files import read_json, write_json
from medqa_pipeline.storage.manifests import Made, derive


def download(run: Run, name: str) -> StepResult:
    benchmark = benchmark_for(name, run.config.benchmarks[name])
    try:
        snapshot, checks = _fetch_or_fall_back(run, benchmark)
    except InputError as error:
        snapshot, checks = None, [Check("snapshot", "source_readable", "error", False, str(error))]
    finally:
        run.store(name).digests.save()
    fault = next(iter(faults_in(checks)), None)
    digest = snapshot.save(run.data) if snapshot and not fault else None
    run.history.update(
        "snapshot",
        {"benchmark": name},
        settings=benchmark.settings.for_reading(),
        digest=digest,
        error=fault,
        checks=[asdict(check) for check in checks],
        forgotten=False,
    )
    if snapshot is None or digest is None:
        return StepResult(checks=checks, error=f"{fault}\n  {NOT_ASKED}")
    facts = {
        "source": benchmark.source,
        "revision": snapshot.revision or "local files",
        "files": len(snapshot.files),
        "digests": {file: snapshot.files[file] for file in snapshot.data_files[:200]},
        "verified": " ".join(check.message for check in checks),
    }
    return StepResult(digest, facts, checks)


def _fetch_or_fall_back(run: Run, benchmark: Benchmark) -> tuple[Snapshot, list[Check]]:
    try:
        return _fetch(run, benchmark)
    except UnreachableError as error:
        earlier = run.history.events("snapshot", benchmark=benchmark.name, settings=benchmark.settings.for_reading())
        if not earlier or earlier[-1]["error"]:
            raise
        snapshot = Snapshot.load(run.data, run.store(benchmark.name), earlier[-1]["digest"])
        message = f"{str(error).splitlines()[0]}; using the stored snapshot of revision {snapshot.revision}"
        return snapshot, [Check("snapshot", "source_reachable", "warning", False, message)]


def _fetch(run: Run, benchmark: Benchmark) -> tuple[Snapshot, list[Check]]:
    store = run.store(benchmark.name)
    source: Source
    if benchmark.source.startswith(HUB_PREFIX):
        from medqa_pipeline.inputs.hub import HubSource

        source = HubSource(benchmark.source, run.data, store)
    else:
        source = LocalSource(local_path(benchmark.source), store)
    names = benchmark.data_files(source.listing(), source.single_file is not None)
    snapshot = Snapshot(store, source.revision, names, source.fetch(names, f"{benchmark.name}: snapshot"))
    if unreadable := [name for name in names if name not in snapshot.files]:
        raise InputError(f"{unreadable[0]} is a broken link or not a file\n  {INTACT}")
    checks = _verify(benchmark, source, snapshot)
    if not any(check.blocks for check in checks):
        root = benchmark.settings.image_root
        image_source = LocalSource(Path(root), store) if root else source
        linked = [name for name in _linked_files(run, benchmark, snapshot) if name not in snapshot.files]
        snapshot.files |= image_source.fetch(linked, f"{benchmark.name}: image files", benchmark.names_images_by_hash)
    return snapshot, checks


def _verify(benchmark: Benchmark, source: Source, snapshot: Snapshot) -> list[Check]:
    checks = []
    if source.verifies:
        checks.append(Check("snapshot", "hub_digests", "error", True, "Every file matches the Hub's digest."))
    if listed := benchmark.stated_digests(snapshot):
        checks.append(_compare("source_digests", snapshot, *listed))
    if configured := benchmark.settings.sha256:
        if isinstance(configured, str) and len(snapshot.data_files) > 1:
            raise InputError(
                f"`sha256` gives one digest for {len(snapshot.data_files)} files\n"
                f'  Write it as a table: sha256 = {{ "{snapshot.data_files[0]}" = "..." }}.'
            )
        stated = {snapshot.data_files[0]: configured} if isinstance(configured, str) else configured
        checks.append(_compare("configured_digests", snapshot, "`sha256` in the configuration", stated))
    if not checks:
        message = "There was nothing to verify against: the source states no digests. They are recorded as found."
        progress.notice(f"{benchmark.name}: nothing to verify the files against; `sha256` can pin them.")
        checks.append(Check("snapshot", "nothing_to_verify", "warning", True, message))
    return checks


def _compare(name: str, snapshot: Snapshot, authority: str, stated: dict[str, str]) -> Check:
    faults = {}
    for file, expected in sorted(stated.items()):
        if file not in snapshot.files:
            faults[file] = f"{file} is listed in {authority}, but the snapshot lacks it"
        elif (found := snapshot.files[file]) != expected:
            faults[file] = f"{file} does not match {authority}\n  expected {expected[:12]}..., found {found[:12]}..."
    if not faults:
        return Check("snapshot", name, "error", True, f"{len(stated):,} files match {authority}.")
    return Check("snapshot", name, "error", False, "\n  ".join([*list(faults.values())[:10], INTACT]), len(faults))


def _linked_files(run: Run, benchmark: Benchmark, snapshot: Snapshot) -> list[str]:
    def make(folder: Path) -> Made:
        try:
            names = sorted(set(benchmark.linked_files(snapshot)))
        except InputError:
            names = []  # Loading meets the same fault, and reports it among the expectations.
        write_json(folder / "names.json", names)
        return Made()

    inputs = {"files": snapshot.files, "settings": benchmark.settings.for_reading()}
    manifest = derive(run.data.benchmark(benchmark.name) / "linked", inputs, pipeline_version(), run.run_id, make)
    return list(read_json(manifest.folder / "names.json"))
