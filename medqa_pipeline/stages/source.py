"""The sources, which lie outside the graph: a version of each that changes when its content does."""

from pathlib import Path

from medqa_pipeline.benchmarks import Benchmark
from medqa_pipeline.config.recorded import RecordedSettings
from medqa_pipeline.config.values import HUB_PREFIX
from medqa_pipeline.importers.recorded import store_recorded
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.inputs.sources import LocalSource, local_path
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.events import SnapshotTaken
from medqa_pipeline.storage.run import Run
from medqa_pipeline.storage.store import Store


def of_benchmark(run: Run, store: Store, reader: Benchmark, looks: bool) -> str:
    """As it is now if this `looks`, and else as the last snapshot has it."""
    sound = run.history.all(SnapshotTaken, benchmark=reader.name, error=None)
    if not sound:
        return "not read yet"
    last = Snapshot.load(run.data, store, str(sound[-1].digest))
    if reader.source.startswith(HUB_PREFIX):
        from medqa_pipeline.inputs.hub import present_commit

        return present_commit(reader.source) if looks else str(last.revision)
    if not looks:
        return digest_of([last.data_files, last.files])
    place = local_path(reader.source)
    source, root = LocalSource(place, store), place if place.is_dir() else place.parent
    names = reader.data_files(source.listing(), source.single_file is not None)
    images = Path(reader.settings.image_root or root)
    paths = {name: images / name for name in last.files} | {name: root / name for name in names}
    files = {name: store.digests.sha256(str(path)) for name, path in paths.items() if path.is_file()}
    store.digests.save()
    return digest_of([names, files])


def of_corpus(corpus: str) -> str:
    return corpus


def of_recorded(store: Store, settings: RecordedSettings) -> str:
    return digest_of(store_recorded(store, settings))
