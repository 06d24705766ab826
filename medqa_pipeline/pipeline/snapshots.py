"""The files of the steps `snapshot` and `items`: fetching a benchmark, checking its hashes, and validating its rows."""

from dataclasses import dataclass
from pathlib import Path

from medqa_pipeline.benchmarks import Benchmark
from medqa_pipeline.benchmarks.expectations import INTACT
from medqa_pipeline.benchmarks.loading import load_items
from medqa_pipeline.benchmarks.validation import release_frames
from medqa_pipeline.config.values import HUB_PREFIX
from medqa_pipeline.core.errors import InputError, UnreachableError
from medqa_pipeline.core.steps import Check, Findings
from medqa_pipeline.inputs.snapshot import LocalSource, Snapshot, Source, local_path
from medqa_pipeline.pipeline.cache import CachedResult
from medqa_pipeline.prompting.fitting import KeyKinds, kinds_of
from medqa_pipeline.storage.files import read_json, write_json
from medqa_pipeline.storage.items import read_items
from medqa_pipeline.storage.run import Run
from medqa_pipeline.storage.store import Store

SOURCE_REACHABLE = "source_reachable"
_MANY_ITEMS = 50_000


class _LinkedFiles(CachedResult):
    @property
    def names(self) -> list[str]:
        return list(read_json(self.folder / "names.json"))


@dataclass
class _SourceFiles(Snapshot):
    """A local source as it is now, read in place."""

    root: Path = Path()

    def path(self, name: str) -> Path:
        return self.root / name


def fetch(run: Run, reader: Benchmark, earlier: str | None) -> tuple[Snapshot, list[Check]]:
    """Store the source's files, and check them. If it cannot be reached, the snapshot `earlier` stands in."""
    try:
        return _fetch(run, reader)
    except UnreachableError as error:
        if earlier is None:
            raise
        stored = Snapshot.load(run.data, run.store(reader.name), earlier)
        message = f"{str(error).splitlines()[0]}; using the stored snapshot of revision {stored.revision}"
        return stored, [Check("snapshot", SOURCE_REACHABLE, "warning", False, message)]


def source_version(run: Run, reader: Benchmark) -> str:
    """Return the Hub's commit, or the digest that a snapshot of the local files would have now. Nothing is stored."""
    if reader.source.startswith(HUB_PREFIX):
        from medqa_pipeline.inputs.hub import current_commit

        return current_commit(reader.source)
    store, place = run.store(reader.name), local_path(reader.source)
    source = LocalSource(place, store, copies=False)
    names = _data_files(reader, source)
    files = source.fetch(names, f"{reader.name}: looking for changes")
    now = _SourceFiles(store, None, names, files, place if place.is_dir() else place.parent)
    if files.keys() >= set(names):
        root = reader.settings.image_root
        _add_images(run, reader, now, LocalSource(Path(root), store, copies=False) if root else source)
    store.digests.save()
    return now.digest


def _data_files(reader: Benchmark, source: Source) -> list[str]:
    return reader.data_files(source.listing(), source.single_file is not None)


def _fetch(run: Run, reader: Benchmark) -> tuple[Snapshot, list[Check]]:
    store = run.store(reader.name)
    source: Source
    if reader.source.startswith(HUB_PREFIX):
        from medqa_pipeline.inputs.hub import HubSource

        source = HubSource(reader.source, run.data, store)
    else:
        source = LocalSource(local_path(reader.source), store)
    names = _data_files(reader, source)
    snapshot = Snapshot(store, source.revision, names, source.fetch(names, f"{reader.name}: snapshot"))
    if unreadable := [name for name in names if name not in snapshot.files]:
        raise InputError(f"{unreadable[0]} is a broken link or not a file\n  {INTACT}")
    checks = _verify(reader, source, snapshot)
    if not any(check.blocks for check in checks):
        root = reader.settings.image_root
        _add_images(run, reader, snapshot, LocalSource(Path(root), store) if root else source)
    return snapshot, checks


def _add_images(run: Run, reader: Benchmark, snapshot: Snapshot, source: Source) -> None:
    listed = _LinkedFiles.of(run.data.benchmark(reader.name) / "linked", run.run_id, _list_linked, reader, snapshot)
    linked = [name for name in listed.names if name not in snapshot.files]
    snapshot.files |= source.fetch(linked, f"{reader.name}: image files", reader.names_images_by_hash)


def _list_linked(out: Path, reader: Benchmark, snapshot: Snapshot) -> Findings:
    try:
        names = sorted(set(reader.linked_files(snapshot)))
    except (InputError, RecursionError):
        names = []  # Loading meets the same fault, and reports it among the expectations.
    for name in snapshot.data_files:
        if snapshot.store.digests.sha256(str(snapshot.path(name))) != snapshot.files[name]:
            raise InputError(f"{name} changed while it was read\n  Run again.")
    write_json(out / "names.json", names)
    return Findings()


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


class Items(CachedResult):
    """If one of its `checks` blocks, it has no table."""

    @property
    def table(self) -> Path:
        return self.folder / "items.parquet"

    @property
    def count(self) -> int:
        return int(self.facts["items"])

    @property
    def has_images(self) -> bool:
        return bool(self.facts["with_image"])

    @property
    def key_kinds(self) -> KeyKinds:
        return KeyKinds(**self.facts["key_kinds"])

    @property
    def source_columns(self) -> dict[str, list[str]]:
        """By role, the source's columns that play it."""
        return dict(self.facts.get("columns", {}))


def write_items(out: Path, store: Store, reader: Benchmark, snapshot: str) -> Findings:
    taken = Snapshot.load(store.data, store, snapshot)
    for name in taken.data_files:
        taken.path(name)  # A damaged copy is no fault of the rows, and must not be cached as one.
    try:
        found = load_items(reader, taken, out)
    except UnicodeEncodeError as error:
        passage = error.object[max(0, error.start - 40) : error.start].encode(errors="replace").decode()
        return _unreadable(f'the text after "{passage}" holds half a character\n  Correct its \\u escape.')
    except RecursionError:
        return _unreadable(
            "a cell holds lists or mappings that are nested hundreds deep\n  Correct it, or remove its column."
        )
    except InputError as error:
        return _unreadable(str(error))
    finally:
        store.digests.save()
    if any(check.blocks for check in found.checks):
        return found
    if found.facts["items"] > _MANY_ITEMS:
        release_frames()
    kinds = kinds_of(item.key for item in read_items(out / "items.parquet"))
    return Findings(found.facts | {"key_kinds": kinds._asdict()}, found.checks)


def _unreadable(fault: str) -> Findings:
    return Findings(checks=[Check("rows", "files_readable", "error", False, fault)])
