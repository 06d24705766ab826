"""What was run, with which settings, and what each night found. It lies in the archive and outlives `derived/`."""

import threading
from pathlib import Path
from typing import Any

import orjson

from medqa_pipeline.storage import journal
from medqa_pipeline.storage.journal import Journal, Record
from medqa_pipeline.storage.paths import DataFolder


class History:
    """Events, each with a `kind`. Every question first takes in what other processes have written."""

    def __init__(self, data: DataFolder) -> None:
        self._folder = data.archive / "history"
        self._writer = Journal(self._folder)
        self._events: dict[str, list[Record]] = {}
        self._read_to: dict[Path, int] = {}
        self._lock = threading.Lock()

    def record(self, kind: str, **fields: Any) -> None:
        self._writer.append({"kind": kind, "at": journal.now(), **fields})

    def update(self, kind: str, about: dict[str, Any], **fields: Any) -> None:
        """Record the event unless the latest one about the same thing says the same."""
        latest = self.latest(kind, **about)
        as_stored = orjson.loads(orjson.dumps(fields))
        if latest is None or any(latest.get(name) != value for name, value in as_stored.items()):
            self.record(kind, **about, **fields)

    def events(self, kind: str, **match: Any) -> list[Record]:
        """Oldest first."""
        with self._lock:
            self._refresh()
            found = [event for event in self._events.get(kind, []) if all(event.get(k) == v for k, v in match.items())]
        return sorted(found, key=lambda event: event["at"])

    def latest(self, kind: str, **match: Any) -> Record | None:
        found = self.events(kind, **match)
        return found[-1] if found else None

    def close(self) -> None:
        self._writer.close()

    def _refresh(self) -> None:
        for path in journal.journals(self._folder):
            if path.stat().st_size > self._read_to.get(path, 0):
                for _, end, event in journal.read(path, self._read_to.get(path, 0)):
                    self._read_to[path] = end
                    if event is not None:
                        self._events.setdefault(event["kind"], []).append(event)
