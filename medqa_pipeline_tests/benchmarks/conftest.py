import json

import pytest

from medqa_pipeline.benchmarks import benchmark_for
from medqa_pipeline.config.reading import load_config
from medqa_pipeline.inputs.snapshot import LocalSource, Snapshot, local_path
from medqa_pipeline.storage.digests import DigestCache
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.store import Store


class Read(list):
    """Items, with the notes on their files by name."""

    notes: dict


@pytest.fixture
def read(study):
    """Reads a benchmark without Great Expectations, which takes a second each time. Its faults are raised."""

    def items(content=None, source="questions.csv", pool=False, **settings):
        if content is not None:
            study.write(source, "\n".join(map(json.dumps, content)) if isinstance(content, list) else content)
        study.configure(exam={"source": source} | settings)
        benchmark = benchmark_for("exam", load_config(study.config).benchmarks["exam"])
        benchmark = benchmark_for(*benchmark.pool_settings()) if pool else benchmark
        store = Store(DataFolder(study.data), DigestCache(study.data / "digests.json"))
        files = LocalSource(local_path(benchmark.source), store)
        names = benchmark.data_files(files.listing(), files.single_file is not None)
        snapshot = Snapshot(store, None, names, files.fetch(names, ""))
        snapshot.files |= files.fetch(sorted(set(benchmark.linked_files(snapshot))), "")
        contents = benchmark.read(snapshot)
        found = Read(filter(benchmark.keeps, map(contents.item, contents.rows)))
        found.notes = {check.name: check.message for check in contents.notes}
        found.blocked = [check.name for check in contents.notes if check.blocks]
        return found

    return items
