"""Append-only JSON Lines in which each line carries its own checksum. docs/archive.md states the format."""

import hashlib
import os
import threading
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

Record = dict[str, Any]

_OPENING, _MIDDLE, _CLOSING = b'{"sha256":"', b'","record":', b"}\n"
_RECORD_START = len(_OPENING) + 64 + len(_MIDDLE)


def now() -> str:
    """Return the time, in a form that sorts as text."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


def line_of(record: Record) -> bytes:
    body = orjson.dumps(record)
    return b"".join((_OPENING, hashlib.sha256(body).hexdigest().encode(), _MIDDLE, body, _CLOSING))


class Journal:
    """One writer's file. It is created with the first record."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._descriptor: int | None = None
        self._lock = threading.Lock()

    def append(self, record: Record) -> tuple[Path, int, int]:
        """Write the record's whole line to the operating system. Returns its file, start and end."""
        line = memoryview(line_of(record))
        with self._lock:
            if self._descriptor is None:
                self._folder.mkdir(parents=True, exist_ok=True)
                name = f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:12]}.jsonl"
                self._path, self._size = self._folder / name, 0
                self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
            start, self._size = self._size, self._size + len(line)
            try:
                while line:
                    line = line[os.write(self._descriptor, line) :]
            except OSError:
                # A torn line must stay the last of its file, or it would spoil the next record too.
                os.close(self._descriptor)
                self._descriptor = None
                raise
            return self._path, start, self._size

    def close(self) -> None:
        with self._lock:
            if self._descriptor is not None:
                descriptor, self._descriptor = self._descriptor, None
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)


def parse(line: bytes) -> Record | None:
    """Return the line's record, or None if the line is incomplete or does not match its checksum."""
    body = line[_RECORD_START : -len(_CLOSING)]
    if not line.endswith(_CLOSING) or hashlib.sha256(body).hexdigest().encode() != line[len(_OPENING) :][:64]:
        return None
    record: Record = orjson.loads(body)
    return record


def journals(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.jsonl"))


def read(path: Path, offset: int = 0) -> Iterator[tuple[int, int, Record | None]]:
    """Yield the start, end and record of each whole line from `offset` on."""
    with path.open("rb") as file:
        file.seek(offset)
        for line in file:
            if line.endswith(b"\n"):
                yield offset, offset + len(line), parse(line)
                offset += len(line)


class Tail:
    """Reads each record of a folder's journals once, as they grow."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read_to: dict[Path, int] = {}

    def new_records(self) -> Iterator[Record]:
        for path in journals(self.folder):
            if path.stat().st_size > self._read_to.get(path, 0):
                for _, end, record in read(path, self._read_to.get(path, 0)):
                    self._read_to[path] = end
                    if record is not None:
                        yield record
