"""One run, and what it has open in the data folder."""

import threading
from functools import cache

from medqa_pipeline.storage.archive import ReplyArchive
from medqa_pipeline.storage.digests import DigestCache
from medqa_pipeline.storage.history import History
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.store import Store


class Run:
    """As one process sees it. `limit` is the size of its sample, and `label` is set on a night."""

    def __init__(
        self,
        data: DataFolder,
        run_id: str = "",
        limit: int | None = None,
        label: str | None = None,
        collect_only: bool = False,
    ) -> None:
        self.data, self.run_id, self.limit, self.label = data, run_id, limit, label
        self.collect_only = collect_only
        """It collects batches that have ended, and asks no model anything new."""
        data.prepare()
        self.history = History(data)
        self.interrupted = threading.Event()
        self.store = cache(lambda benchmark: Store(data, DigestCache(data.benchmark(benchmark) / "digests.json")))
        self.missing_images: dict[str, set[str]] = {}
        self._archives: dict[str, ReplyArchive] = {}

    def archive(self, shelf: str) -> ReplyArchive:
        """The shelf's replies, as they are now."""
        archive = self._archives.get(shelf) or self._archives.setdefault(shelf, ReplyArchive(self.data, shelf))
        archive.refresh()
        archive.normal = self.history.normal_endings(shelf)
        return archive

    def close(self) -> None:
        self.history.close()
