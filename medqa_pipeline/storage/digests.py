"""SHA-256 hashes of values and files, and a cache of the files already hashed."""

import hashlib
import json
import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from medqa_pipeline.storage.files import read_json, write_json

# The standard library's, since the way that it writes JSON will not change under stored hashes.
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False)


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def request_sha256(content: dict[str, Any]) -> str:
    return hashlib.sha256(_CANONICAL.encode(content).encode()).hexdigest()


def file_sha256(path: str | Path) -> str:
    with open(path, "rb") as file:  # noqa: PTH123 - making a Path for each of 100,000 images is slow
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def code_version() -> str:
    """Return a hash of the whole package, so that no change of code can leave a stale result in use."""
    files = [path for path in sorted(Path(__file__).parents[1].rglob("*.*")) if "__pycache__" not in path.parts]
    return digest_of([file_sha256(path) for path in files if path.is_file()])[:12]


def signature(path: str | Path) -> str:
    """Return a stamp that changes whenever the file does.

    An edit can restore its modification time, but not its change time.
    """
    status = os.stat(path)  # noqa: PTH116
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ino}:{status.st_ctime_ns}"


def _settled(stamp: str) -> bool:
    """Return whether the file is old enough that another edit would get a later time from the file system's clock."""
    changed = int(stamp.rpartition(":")[2])
    tick = 2_000_000_000 if changed % 1_000_000_000 == 0 else 20_000_000
    return abs(time.time_ns() - changed) > tick


class DigestCache:
    """Caches each file's hash until the file changes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._known: dict[str, str] = read_json(path) or {}
        self._changed = False

    def known(self, path: str) -> str | None:
        entry = self._known.get(path)
        return entry[:64] if entry and entry[64:] == signature(path) else None

    def remember(self, path: str, stamp: str, sha256: str) -> None:
        self._known[path] = sha256 + stamp
        self._changed = True

    def remember_if_settled(self, path: str, stamp: str, sha256: str) -> None:
        if _settled(stamp):
            self.remember(path, stamp, sha256)

    def remember_link(self, link: str, target: str, sha256: str) -> None:
        if self.known(target) == sha256:
            self.remember(link, signature(target), sha256)

    def sha256(self, path: str) -> str:
        if digest := self.known(path):
            return digest
        stamp = signature(path)
        settled = _settled(stamp)
        digest = file_sha256(path)
        if settled:
            self.remember(path, stamp, digest)
        return digest

    def save(self) -> None:
        if self._changed:
            write_json(self._path, self._known)
            self._changed = False


def cached_sha256(path: Path) -> str:
    """Return the hash of a large file outside any data folder, such as a model's weights, cached in the user's home."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = DigestCache(home / "medqa" / "digests.json")
    digest = cache.sha256(str(path.absolute()))
    with suppress(OSError):  # A read-only home only costs time.
        cache.save()
    return digest
