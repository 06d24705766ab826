"""Snapshot files and images, each stored once under its SHA-256."""

import hashlib
import os
import uuid
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.storage.digests import DigestCache, signature
from medqa_pipeline.storage.paths import DataFolder


class Store:
    """A content-addressed store of files, under `inputs/sha256`."""

    def __init__(self, data: DataFolder, digests: DigestCache) -> None:
        self.data, self.digests = data, digests
        self._root = str(data.inputs / "sha256")

    @property
    def cache_key(self) -> str:
        """A constant: its files are named by their hashes, which a cache key has already."""
        return "store"

    def location(self, sha256: str) -> str:
        return f"{self._root}/{sha256[:2]}/{sha256}"

    def path(self, sha256: str) -> Path:
        return Path(self.location(sha256))

    def has(self, sha256: str) -> bool:
        """Return whether the file is there and still matches its hash. An unchanged file is not read."""
        try:
            return self.digests.sha256(self.location(sha256)) == sha256
        except OSError:
            return False

    def is_link(self, sha256: str) -> bool:
        return self.path(sha256).is_symlink()

    def read(self, sha256: str) -> bytes:
        """Return the file's bytes. Raises InputError if they no longer match its hash."""
        path = self.path(sha256)
        try:
            content = path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. `medqa run` stores it again from its source.") from None
        if hashlib.sha256(content).hexdigest() != sha256:
            raise InputError(f"{path} no longer matches its hash. `medqa run` stores it again from its source.")
        return content

    def add_bytes(self, content: bytes) -> str:
        sha256 = hashlib.sha256(content).hexdigest()
        return sha256 if self.has(sha256) else self._write([content], sha256)

    def add_file(self, source: str) -> str:
        """Copy the file in, reading it once, and not at all if it is unchanged and stored."""
        known = self.digests.known(source)
        if known and self.has(known):
            return known
        stamp = signature(source)
        sha256 = self.copy(source)
        if signature(source) == stamp:
            self.digests.remember_if_settled(source, stamp, sha256)
        return sha256

    def copy(self, source: str) -> str:
        with Path(source).open("rb", buffering=0) as file:
            return self._write(iter(partial(file.read, 1 << 20), b""))

    def link(self, source: str, sha256: str) -> None:
        path = self.path(sha256)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.symlink_to(os.path.realpath(source))

    def _write(self, chunks: Iterable[bytes], sha256: str | None = None) -> str:
        aside = Path(f"{self._root}/.{uuid.uuid4().hex}.tmp")
        aside.parent.mkdir(parents=True, exist_ok=True)
        try:
            hasher = hashlib.sha256()
            with aside.open("wb") as file:
                for chunk in chunks:
                    file.write(chunk)
                    if sha256 is None:
                        hasher.update(chunk)
            sha256 = sha256 or hasher.hexdigest()
            path = self.path(sha256)
            path.parent.mkdir(exist_ok=True)
            aside.replace(path)
        except BaseException:
            aside.unlink(missing_ok=True)
            raise
        self.digests.remember(str(path), signature(path), sha256)
        return sha256
