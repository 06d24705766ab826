"""The snapshot: fetch what the selection needs, and verify it against whatever the source states."""

from dataclasses import asdict
from pathlib import Path

from medqa_pipeline.benchmarks import Benchmark
from medqa_pipeline.benchmarks.expectations import INTACT
from medqa_pipeline.config.values import HUB_PREFIX
from medqa_pipeline.core import asset_keys
from medqa_pipeline.core.checks import NOT_ASKED, ROWS_NAMED, Check, faults_in
from medqa_pipeline.core.errors import InputError, UnreachableError
from medqa_pipeline.core.steps import StepResult, Version
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.inputs.sources import LocalSource, Source, local_path
from medqa_pipeline.storage.events import SnapshotTaken, StepEnded
from medqa_pipeline.storage.files import read_json, write_json
from medqa_pipeline.storage.manifests import Made, derive
from medqa_pipeline.storage.run import Run


def take(run: Run, reader: Benchmark) -> StepResult:
    try:
        taken, checks = _fetch_or_fall_back(run, reader)
    except InputError as error:
        taken, checks = None, [Check("snapshot", "source_readable", "error", False, str(error))]
    finally:
        run.store(reader.name).digests.save()
    fault = next(iter(faults_in(checks)), None)
    event = SnapshotTaken(
        benchmark=reader.name,
        settings=reader.settings.as_written(),
        digest=taken.save(run.data) if taken and not fault else None,
        error=fault,
        checks=[asdict(check) for check in checks],
    )
    run.history.update(event, "benchmark")
    if taken is None or fault:
        return StepResult(checks=checks, error=f"{fault}\n  {NOT_ASKED}")
    facts = {
        "source": reader.source,
        "revision": taken.revision or "local files",
        "files": len(taken.files),
        "digests": {file: taken.files[file] for file in taken.data_files[:200]},
        "verified": " ".join(check.message for check in checks),
    }
    return StepResult(facts, checks)


def snapshot(run: Run, reader: Benchmark) -> str:
    """The digest of the latest one."""
    event = run.history.latest(SnapshotTaken, benchmark=reader.name, settings=reader.settings.as_written())
    if event is None:
        raise InputError("there is no snapshot for these settings\n  Materialize its snapshot first: `medqa run`.")
    if event.digest is None:
        raise InputError(f"blocked: {event.error}\n  {NOT_ASKED}")
    return event.digest


def recheck(run: Run, reader: Benchmark, snapshot: str) -> StepResult:
    taken = run.history.all(SnapshotTaken, benchmark=reader.name, digest=snapshot)[-1]
    store = run.store(reader.name)
    damaged = [name for name, sha256 in Snapshot.load(run.data, store, snapshot).files.items() if not store.has(sha256)]
    message = f"{len(damaged):,} stored files are missing or damaged. Materializing the snapshot stores them again."
    stored = Check("snapshot", "stored_files", "error", not damaged, message, len(damaged), damaged[:ROWS_NAMED])
    return StepResult(checks=[*(Check(**check) for check in taken.checks), stored])


def version(run: Run, reader: Benchmark, snapshot: str) -> Version:
    steps = run.history.all(StepEnded, asset=asset_keys.key_of(reader.name, "snapshot"), digest=snapshot)
    revision = Snapshot.load(run.data, run.store(reader.name), snapshot).revision
    return Version(snapshot, steps[0].run_id if steps else None, ((reader.source, revision),))


def _fetch_or_fall_back(run: Run, benchmark: Benchmark) -> tuple[Snapshot, list[Check]]:
    try:
        return _fetch(run, benchmark)
    except UnreachableError as error:
        earlier = run.history.latest(SnapshotTaken, benchmark=benchmark.name, settings=benchmark.settings.as_written())
        if earlier is None or earlier.digest is None:
            raise
        stored = Snapshot.load(run.data, run.store(benchmark.name), earlier.digest)
        message = f"{str(error).splitlines()[0]}; using the stored snapshot of revision {stored.revision}"
        return stored, [Check("snapshot", "source_reachable", "warning", False, message)]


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
    home = run.data.benchmark(benchmark.name) / "linked"
    listed = derive(home, run.run_id, _list_linked_files, benchmark=benchmark, snapshot=snapshot)
    return list(read_json(listed.folder / "names.json"))


def _list_linked_files(out: Path, benchmark: Benchmark, snapshot: Snapshot) -> Made:
    try:
        names = sorted(set(benchmark.linked_files(snapshot)))
    except (InputError, RecursionError):
        names = []  # Loading meets the same fault, and reports it among the expectations.
    write_json(out / "names.json", names)
    return Made()
