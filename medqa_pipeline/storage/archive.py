"""One model's replies, stored under (request hash, draw), and the errors met while asking for them.

Each journal is read once: what is needed to find and count its replies is kept in `derived/index`.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from sys import intern
from typing import NamedTuple

from medqa_pipeline.core.replies import WAITING, ending_by, stored_reason
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.storage import batches, journal
from medqa_pipeline.storage.batches import Batch
from medqa_pipeline.storage.digests import code_version, digest_of, signature
from medqa_pipeline.storage.files import read_json, write_json
from medqa_pipeline.storage.journal import Journal, Record
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.reply_validity import (
    PROMPT_CUT,
    PromptCount,
    cut_prompts,
    prompt_count,
    repeats_seed,
    upgraded_hashes,
)

ReplyKey = tuple[str, str]


class IndexEntry(NamedTuple):
    """Where a reply is stored, and what is known of it. Of several for one request and draw, the earliest counts.

    `reason` is the server's finish reason, if that differs from the reply's `finish`. `upgraded` holds the hashes that
    its request has under today's default `max_tokens`. The other flags come from `reply_validity`.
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
    settings_hash: str
    reason: str | None
    upgraded: Sequence[str]
    is_cut_off: bool
    repeats_seed: bool
    least_tokens: int
    looks_cut: bool

    @property
    def count_of_prompt(self) -> PromptCount:
        return PromptCount(self.input_tokens or 0, self.least_tokens, self.looks_cut)


class Failure(NamedTuple):
    """A request's error. `is_lasting` is true if a retry would fail in the same way. `batch` is its batch's token."""

    at: str
    error: str
    run_id: str
    is_lasting: bool = False
    batch: str | None = None


def _index_entry(record: Record, file: str, start: int, end: int) -> IndexEntry:
    named, reply = (intern(record[name]) for name in ("draw", "run_id", "account")), record["reply"]
    counts = record["charged"], reply["output_tokens"], reply["input_tokens"]
    reason, count = stored_reason(reply, record.get("body")), prompt_count(record)
    is_cut_off = (ending_by(reason).finish if reason else reply["finish"]) == "length"
    validity = upgraded_hashes(record) or (), is_cut_off, repeats_seed(record), count.least, count.looks_cut
    place = record["at"], intern(file), start, end, record["request_sha256"]
    return IndexEntry._make((*place, *named, *counts, intern(record.get("asker", "")), reason, *validity))


class ReplyArchive:
    """The replies and errors of one provider, endpoint and model, which `folder` names.

    `run_number` orders the runs, which decides which of a request's errors is the last.
    """

    def __init__(self, data: DataFolder, folder: str, run_number: Callable[[str], int]) -> None:
        self.folder, self._data, self._run_number = folder, data, run_number
        self._replies, self._index = data.archive / "replies" / folder, data.derived / "index" / folder
        self._errors = journal.Tail(data.archive / "errors" / folder)
        self._reply_writer, self._error_writer = Journal(self._replies), Journal(self._errors.folder)
        self._by_journal: dict[str, list[IndexEntry]] = defaultdict(list)
        self._by_draw: dict[str, dict[str, IndexEntry]] = defaultdict(dict)
        self._signatures: dict[str, str] = {}
        self._writing: set[str] = set()
        self._lock = threading.RLock()
        self.failures: dict[ReplyKey, Failure] = {}
        """The last error of each request that ever had one. A reply that did not finish is such an error."""
        self.charges: list[tuple[str, float]] = []
        """The account and the cost of each attempt that gave no reply, and may have been billed."""
        self.normal: Collection[str] = ()
        """The unknown finish reasons that the user has declared normal."""
        self.unfinished: dict[ReplyKey, list[IndexEntry]] = {}
        """The stored replies that do not count as they are."""
        self.cut_off: dict[ReplyKey, IndexEntry] = {}
        """The replies that the old default of `max_tokens` cut off, by today's key. They are asked again."""
        self._upgraded: dict[ReplyKey, IndexEntry] = {}
        self._suspects: list[IndexEntry] = []
        self._cleared: dict[ReplyKey, IndexEntry] = {}
        self._has_new_entries = False
        self.waiting: dict[ReplyKey, Batch] = {}
        self._listed: list[str] = []

    def add_reply(self, record: Record) -> None:
        with self._lock:
            path, start, end = self._reply_writer.append(record)
            self._writing.add(path.name)
            self._add_to_index(_index_entry(record, path.name, start, end))

    def add_error(self, record: Record) -> None:
        self._error_writer.append(record)

    def close(self) -> None:
        """Flush what was added, and save the index. Adding more starts new files."""
        with self._lock:
            self._reply_writer.close()
            self._error_writer.close()
            while self._writing:
                name = self._writing.pop()
                self._save_index(name, signature(self._replies / name))
            self._check_prompt_counts()

    def refresh(self) -> None:
        """Load what other writers have stored since the last call."""
        with self._lock:
            # Batches first: one that is being collected is then still seen as waiting, or already as answered.
            self._refresh_batches()
            for path in journal.journals(self._replies):
                if path.name not in self._writing and (stamp := signature(path)) != self._signatures.get(path.name):
                    self._load_journal(path.name, stamp)
            self._check_prompt_counts()
            for record in self._errors.new_records():
                if record.get("attempt"):
                    self.charges.append((record["account"], record["charged"]))
                else:
                    failure = Failure(**{name: record[name] for name in Failure._fields if name in record})
                    self._fail((record["request_sha256"], record["draw"]), failure)

    def _refresh_batches(self) -> None:
        with suppress(FileNotFoundError):
            if (listed := list(map(signature, batches.batch_files(self._data, self.folder)))) == self._listed:
                return
            self._listed = listed
        found = batches.open_batches(self._data, self.folder)
        self.waiting = {(sha256, draw): batch for batch in found for sha256, draw, _ in batch.requests}
        for batch in found:
            with suppress(FileNotFoundError):  # It has just been collected.
                for path in journal.journals(batches.batch_folder(self._data, self.folder, batch.token)):
                    for record in (record for _, _, record in journal.read(path) if record):
                        self.waiting |= {(sha256, record["draw"]): batch for sha256 in upgraded_hashes(record)}

    def _load_journal(self, name: str, stamp: str) -> None:
        known = self._by_journal[name]
        kept = None if known else read_json(self._index / name)
        if kept and kept["made_of"] == [stamp, code_version()]:
            for row in kept["entries"]:
                self._add_to_index(
                    IndexEntry._make([intern(value) if isinstance(value, str) else value for value in row])
                )
            self._signatures[name] = stamp
            return
        for start, end, record in journal.read(self._replies / name, known[-1].end if known else 0):
            if record is not None:
                self._add_to_index(_index_entry(record, name, start, end))
        self._save_index(name, stamp)

    def _save_index(self, name: str, stamp: str) -> None:
        self._signatures[name] = stamp
        entries = list(map(tuple, self._by_journal[name]))
        write_json(self._index / name, {"made_of": [stamp, code_version()], "entries": entries})

    def _add_to_index(self, entry: IndexEntry) -> None:
        self._by_journal[entry.journal].append(entry)
        key, self._has_new_entries = (entry.request_sha256, entry.draw), True
        if entry.reason and not (ending := ending_by(entry.reason)).is_reply:
            self._fail(key, Failure(entry.at, ending.error_message, entry.run_id, ending.finish == "unknown"))
        elif entry.looks_cut and not entry.repeats_seed:
            self._suspects.append(entry)
        elif not entry.repeats_seed:
            return self._accept(entry)
        for sha256 in (entry.request_sha256, *entry.upgraded):
            self.unfinished.setdefault((sha256, entry.draw), []).append(entry)
        return None

    def _accept(self, entry: IndexEntry) -> None:
        of_draw = self._by_draw[entry.draw]
        of_draw[entry.request_sha256] = min(entry, of_draw.get(entry.request_sha256, entry))
        upgraded = self.cut_off if entry.is_cut_off else self._upgraded
        for sha256 in entry.upgraded:
            upgraded[sha256, entry.draw] = min(entry, upgraded.get((sha256, entry.draw), entry))

    def _check_prompt_counts(self) -> None:
        """Fail each reply whose prompt looks cut, unless other replies of its run clear it."""
        if not (self._suspects and self._has_new_entries):
            return
        counts: dict[str, set[PromptCount]] = {entry.run_id: set() for entry in self._suspects}
        for entry in self.entries():
            counts.get(entry.run_id, set()).add(entry.count_of_prompt)
        cut, cleared = {run_id: cut_prompts(own) for run_id, own in counts.items()}, dict[ReplyKey, IndexEntry]()
        for entry in self._suspects:
            keys = [(sha256, entry.draw) for sha256 in (entry.request_sha256, *entry.upgraded)]
            if entry.count_of_prompt in cut[entry.run_id]:
                for key in keys:
                    self._fail(
                        key, Failure(entry.at, PROMPT_CUT.format(counted=entry.input_tokens), entry.run_id, True)
                    )
            else:
                cleared |= {key: min(entry, cleared.get(key, entry)) for key in keys[: 1 if entry.is_cut_off else None]}
        self._cleared, self._has_new_entries = cleared, False

    def _fail(self, key: ReplyKey, failure: Failure) -> None:
        both = failure, self.failures.get(key, failure)
        self.failures[key] = max(both, key=lambda one: (self._run_number(one.run_id), one.at, one.error))

    def find(self, key: ReplyKey) -> IndexEntry | None:
        """Return the reply that counts for this request and draw, if there is one."""
        whole = self._by_draw.get(key[1], {}).get(key[0]) or self._cleared.get(key) or self._upgraded.get(key)
        if self.normal and key in self.unfinished:
            declared = [entry for entry in self.unfinished[key] if entry.reason in self.normal]
            return min(declared + ([whole] if whole else []), default=None)
        return whole

    def stored_key(self, key: ReplyKey) -> ReplyKey:
        """Return the key of the reply to show for a request. One that was cut off shows until it is asked again."""
        entry = self.find(key) or (None if self.absence(key) else self.cut_off.get(key))
        return (entry.request_sha256, entry.draw) if entry else key

    def stored_keys(self, requests: Collection[str]) -> list[ReplyKey]:
        """Return the keys of the replies to these requests, in every draw."""
        keys = ((sha256, e.draw) for e in self.entries() for sha256 in (e.request_sha256, *e.upgraded))
        stored = dict.fromkeys(self.stored_key(key) for key in keys if key[0] in requests)
        return [key for key in stored if key in self]

    def absence(self, key: ReplyKey) -> dict[str, str]:
        """Return the `outcome` and `error` of a request that was sent and has no reply; otherwise nothing."""
        if batch := self.waiting.get(key):
            return {"outcome": Outcome.NOT_ASKED, "error": f"{WAITING} ({batch.name})"}
        failure = self.failures.get(key)
        return {"outcome": Outcome.FAILED, "error": failure.error} if failure else {}

    def __contains__(self, key: ReplyKey) -> bool:
        return self.find(key) is not None

    def entries(self) -> list[IndexEntry]:
        """Return every reply that was paid for, duplicates included."""
        with self._lock:
            return [entry for entries in self._by_journal.values() for entry in entries]

    def state(self, requests: Collection[str], draws: Collection[str]) -> str:
        """Return a hash that changes exactly when what is stored for these requests and draws does."""
        with self._lock:
            held = [e.at + sha256 for draw in draws for sha256, e in self._by_draw[draw].items() if sha256 in requests]
            for others in (self._cleared, self._upgraded, self.cut_off):
                held += [e.at + key[0] for key, e in others.items() if key[1] in draws and key[0] in requests]
            held += [
                f.at + sha256 for (sha256, draw), f in self.failures.items() if draw in draws and sha256 in requests
            ]
            held += [
                b.name + sha256 for (sha256, draw), b in self.waiting.items() if draw in draws and sha256 in requests
            ]
        return digest_of(sorted([*held, *self.normal]))

    def fetch(self, keys: Iterable[ReplyKey]) -> Iterator[Record | None]:
        """Yield each key's record, or None, as of the last refresh."""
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
