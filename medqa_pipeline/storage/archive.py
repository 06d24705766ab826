"""One model's replies, stored under (request hash, draw), and the errors met while asking for them.

Each journal is read once: what is needed to find and count its replies is kept in `derived/index`.
"""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from sys import intern
from typing import NamedTuple

from medqa_pipeline.core.endings import ending_by, stored_reason
from medqa_pipeline.core.replies import WAITING
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.storage import batches, journal
from medqa_pipeline.storage.batches import Batch
from medqa_pipeline.storage.digests import code_version, digest_of, signature
from medqa_pipeline.storage.files import read_json, write_json
from medqa_pipeline.storage.journal import Journal, Record
from medqa_pipeline.storage.paths import DataFolder

Key = tuple[str, str]


class Entry(NamedTuple):
    """A reply in the index. Of several whole ones for one request and draw, the least counts.

    `reason` is the server's finish reason, where that is not what the reply's `finish` says.
    """

    at: str
    journal: str
    start: int
    end: int
    request_sha256: str
    draw: str
    run_id: str
    account: str
    charged: float
    output_tokens: int | None
    input_tokens: int | None
    asker: str
    reason: str | None


class Failure(NamedTuple):
    at: str
    error: str
    run_id: str


def _entry(record: Record, file: str, start: int, end: int) -> Entry:
    named, reply = (intern(record[name]) for name in ("draw", "run_id", "account")), record["reply"]
    counts = record["charged"], reply["output_tokens"], reply["input_tokens"]
    about = intern(record.get("asker", "")), stored_reason(reply, record.get("body"))
    return Entry._make((record["at"], intern(file), start, end, record["request_sha256"], *named, *counts, *about))


class ReplyArchive:
    """`shelf` names a provider, endpoint and model, so that reading one model's replies reads no other's."""

    def __init__(self, data: DataFolder, shelf: str) -> None:
        self.shelf, self._data = shelf, data
        self._replies, self._index = data.archive / "replies" / shelf, data.derived / "index" / shelf
        self._errors = journal.Tail(data.archive / "errors" / shelf)
        self._reply_writer, self._error_writer = Journal(self._replies), Journal(self._errors.folder)
        self._by_journal: dict[str, list[Entry]] = defaultdict(list)
        self._by_draw: dict[str, dict[str, Entry]] = defaultdict(dict)
        self._signatures: dict[str, str] = {}
        self._writing: set[str] = set()
        self._lock = threading.RLock()
        self.failures: dict[Key, Failure] = {}
        """The last error of each request that ever had one. A reply that did not finish is such an error."""
        self.charges: list[tuple[str, float]] = []
        """The account and the cost of each attempt that gave no reply, and may have been billed."""
        self.normal: Collection[str] = ()
        """The unknown finish reasons that the user has declared normal."""
        self.unfinished: dict[Key, list[Entry]] = {}
        self.waiting: dict[Key, Batch] = {}
        self._listed: list[str] = []

    def add_reply(self, record: Record) -> None:
        with self._lock:
            path, start, end = self._reply_writer.append(record)
            self._writing.add(path.name)
            self._note(_entry(record, path.name, start, end))

    def add_error(self, record: Record) -> None:
        self._error_writer.append(record)

    def close(self) -> None:
        """Put what was added on the disk. Adding more starts new files."""
        with self._lock:
            self._reply_writer.close()
            self._error_writer.close()
            while self._writing:
                name = self._writing.pop()
                self._save_index(name, signature(self._replies / name))

    def refresh(self) -> None:
        """Learn of what was written since the last call."""
        with self._lock:
            # Batches first: one that is being collected is then still seen as waiting, or already as answered.
            self._refresh_batches()
            for path in journal.journals(self._replies):
                if path.name not in self._writing and (stamp := signature(path)) != self._signatures.get(path.name):
                    self._take_in(path.name, stamp)
            for record in self._errors.new_records():
                if record.get("attempt"):
                    self.charges.append((record["account"], record["charged"]))
                else:
                    failure = Failure(*map(record.__getitem__, Failure._fields))
                    self._fail((record["request_sha256"], record["draw"]), failure)

    def _refresh_batches(self) -> None:
        with suppress(FileNotFoundError):
            if (listed := list(map(signature, batches.listings(self._data, self.shelf)))) == self._listed:
                return
            self._listed = listed
        found = batches.open_batches(self._data, self.shelf)
        self.waiting = {(sha256, draw): batch for batch in found for sha256, draw, _ in batch.requests}

    def _take_in(self, name: str, stamp: str) -> None:
        known = self._by_journal[name]
        kept = None if known else read_json(self._index / name)
        if kept and kept["made_of"] == [stamp, code_version()]:
            for row in kept["entries"]:
                self._note(Entry._make([intern(value) if isinstance(value, str) else value for value in row]))
            self._signatures[name] = stamp
            return
        for start, end, record in journal.read(self._replies / name, known[-1].end if known else 0):
            if record is not None:
                self._note(_entry(record, name, start, end))
        self._save_index(name, stamp)

    def _save_index(self, name: str, stamp: str) -> None:
        self._signatures[name] = stamp
        entries = list(map(tuple, self._by_journal[name]))
        write_json(self._index / name, {"made_of": [stamp, code_version()], "entries": entries})

    def _note(self, entry: Entry) -> None:
        self._by_journal[entry.journal].append(entry)
        if entry.reason and not (ending := ending_by(entry.reason)).is_reply:
            key = entry.request_sha256, entry.draw
            self.unfinished.setdefault(key, []).append(entry)
            self._fail(key, Failure(entry.at, ending.complaint, entry.run_id))
            return
        of_draw = self._by_draw[entry.draw]
        of_draw[entry.request_sha256] = min(entry, of_draw.get(entry.request_sha256, entry))

    def _fail(self, key: Key, failure: Failure) -> None:
        self.failures[key] = max(failure, self.failures.get(key, failure))

    def find(self, key: Key) -> Entry | None:
        whole = self._by_draw.get(key[1], {}).get(key[0])
        if self.normal and key in self.unfinished:
            declared = [entry for entry in self.unfinished[key] if entry.reason in self.normal]
            return min(declared + ([whole] if whole else []), default=None)
        return whole

    def absence(self, key: Key) -> dict[str, str]:
        """The `outcome` and the `error` of a request without a reply, if it has been sent."""
        if batch := self.waiting.get(key):
            return {"outcome": Outcome.NOT_ASKED, "error": f"{WAITING} ({batch.name})"}
        failure = self.failures.get(key)
        return {"outcome": Outcome.FAILED, "error": failure.error} if failure else {}

    def __contains__(self, key: Key) -> bool:
        return self.find(key) is not None

    def entries(self) -> list[Entry]:
        """Every reply that was paid for, duplicates included."""
        with self._lock:
            return [entry for entries in self._by_journal.values() for entry in entries]

    def state(self, requests: Collection[str], draws: Collection[str]) -> str:
        """Changes whenever what is stored for these requests in these draws does, and at no other time."""
        with self._lock:
            held = [e.at + sha256 for draw in draws for sha256, e in self._by_draw[draw].items() if sha256 in requests]
            held += [
                f.at + sha256 for (sha256, draw), f in self.failures.items() if draw in draws and sha256 in requests
            ]
            held += [
                b.name + sha256 for (sha256, draw), b in self.waiting.items() if draw in draws and sha256 in requests
            ]
        return digest_of(sorted([*held, *self.normal]))

    def fetch(self, keys: Iterable[Key]) -> Iterator[Record | None]:
        """Each key's record, or None, as of the last refresh."""
        for name, entries in groupby(map(self.find, keys), key=lambda entry: entry.journal if entry else None):
            if name is None:
                yield from (None for _ in entries)
                continue
            with (self._replies / name).open("rb", buffering=0) as file:
                for entry in filter(None, entries):
                    file.seek(entry.start)
                    if (record := journal.parse(file.read(entry.end - entry.start))) is None:
                        # Damage that left the file's times alone: the next run reads it all, and asks this again.
                        (self._index / name).unlink(missing_ok=True)
                    elif entry.reason and (ending := ending_by(entry.reason)).is_reply:
                        record["reply"]["finish"] = ending.finish
                    yield record
