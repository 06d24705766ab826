"""One run, and what it has open in the data folder."""

import threading
from functools import cache
from typing import Literal

from medqa_pipeline.storage.archive import ReplyArchive
from medqa_pipeline.storage.digests import DigestCache
from medqa_pipeline.storage.history import History
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.store import Store

Mode = Literal["ask", "collect", "publish"]
"""How far a run goes: it asks models, or only collects batches that have ended, or uses only what is stored."""


class Run:
    """One run, as one process sees it. `limit` is the size of its sample, and `label` is set on a night.

    Without a `run_id` it is a dry run, or a command that asks no model.
    """

    def __init__(
        self,
        data: DataFolder,
        history: History,
        run_id: str = "",
        limit: int | None = None,
        label: str | None = None,
        mode: Mode = "ask",
    ) -> None:
        self.data, self.history, self.run_id, self.limit, self.label = data, history, run_id, limit, label
        self.asks, self.collects = bool(run_id) and mode == "ask", bool(run_id) and mode != "publish"
        self.interrupted = threading.Event()
        self.store = cache(lambda benchmark: Store(data, DigestCache(data.benchmark(benchmark) / "digests.json")))
        self.missing_images: dict[str, set[str]] = {}
        self.caught_up: set[str] = set()
        """The assets that are known to be up to date in this run."""
        self._archives: dict[str, ReplyArchive] = {}

    def archive(self, folder: str) -> ReplyArchive:
        """Return the replies in this folder of the archive, freshly read."""
        archive = self._archives.get(folder) or self._archives.setdefault(
            folder, ReplyArchive(self.data, folder, self.history.run_number)
        )
        archive.refresh()
        archive.normal = self.history.normal_endings(folder)
        return archive
