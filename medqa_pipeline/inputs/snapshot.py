"""Snapshots of a benchmark's files, the sources that they are taken from, and safe reading of zip files."""

import os
import posixpath
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from medqa_pipeline.config.values import SAMPLE_PREFIX
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs import limits
from medqa_pipeline.inputs.text import DAMAGED
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.files import read_json, write_json
from medqa_pipeline.storage.parquet import batched
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.store import Store

SAMPLE = Path(__file__).resolve().parents[1] / "sample"


def local_path(source: str) -> Path:
    return SAMPLE / source.removeprefix(SAMPLE_PREFIX) if source.startswith(SAMPLE_PREFIX) else Path(source)


class Source(ABC):
    """Where a snapshot's files come from."""

    revision: str | None = None
    single_file: str | None = None
    """The file's name, if the source names one file. Images are then looked for beside it."""
    verifies = False
    """Whether the source states each file's digest, and fetching checks it."""
    threads = min(8, os.cpu_count() or 1)
    files_per_task = 64

    @abstractmethod
    def listing(self) -> list[str]:
        """Return every file's path from the root."""

    @abstractmethod
    def fetch_one(self, name: str, trust_links: bool) -> str | None:
        """Store the file and return its hash, or None if the source has no such file."""

    def fetch(self, names: Sequence[str], title: str, trust_links: bool = True) -> dict[str, str]:
        """Store the files in parallel. Returns the hash of each that exists."""
        fetched: dict[str, str] = {}
        with progress.task(title, len(names)) as advance, ThreadPoolExecutor(self.threads) as pool:

            def fetch_some(some: list[str]) -> dict[str, str]:
                digests = {name: self.fetch_one(name, trust_links) for name in some}
                advance(len(some))
                return {name: digest for name, digest in digests.items() if digest}

            for part in pool.map(fetch_some, batched(names, self.files_per_task)):
                fetched |= part
        return fetched


class LocalSource(Source):
    """A folder or a file on this machine. Without `copies`, fetching only hashes the files."""

    def __init__(self, path: Path, store: Store, copies: bool = True) -> None:
        if not path.exists():
            raise InputError(f"{path} does not exist\n  Point `source` at the benchmark's folder or file.")
        self.single_file = None if path.is_dir() else path.name
        self._root = str(path if path.is_dir() else path.parent)
        self._real_root = os.path.realpath(self._root)
        self._hash = store.add_file if copies else store.digests.sha256

    def listing(self) -> list[str]:
        if self.single_file:
            return [self.single_file]
        names, seen = [], set()
        for folder, folders, files in os.walk(self._root, followlinks=True):
            real = os.path.realpath(folder)
            # A data folder inside the source holds our own files, not the benchmark's.
            if real in seen or ("archive" in folders and Path(folder, "archive", "format.json").exists()):
                folders.clear()
                if real in seen or folder != self._root:
                    continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
            prefix = "" if folder == self._root else Path(folder).relative_to(self._root).as_posix() + "/"
            names += [prefix + name for name in files if not name.startswith((".", "~$"))]
        return sorted(names)

    def fetch_one(self, name: str, trust_links: bool) -> str | None:
        path = f"{self._root}/{name}"
        if not os.path.isfile(path):  # noqa: PTH113 - this runs for every image of every run
            return None
        if not trust_links:
            self._refuse_escape(name, path)
        try:
            limits.refuse_large_file(name, os.path.getsize(path))  # noqa: PTH202
            return self._hash(path)
        except PermissionError as error:
            raise InputError(f"{error.filename}: {error.strerror}\n  Check its permissions.") from None

    def _refuse_escape(self, name: str, path: str) -> None:
        real = Path(os.path.realpath(path))
        # The Hub's cache keeps a snapshot as links into the `blobs` folder beside `snapshots`.
        cache, in_cache, _ = self._real_root.rpartition("/snapshots/")
        if not real.is_relative_to(self._real_root) and not (in_cache and real.is_relative_to(f"{cache}/blobs")):
            raise InputError(
                f"{name} is a link that leads outside the benchmark's folder\n"
                "  Copy the image in, or set `image_root` to the folder that really holds the images."
            )


# Inspect's logs are zips of Zstandard, which the standard library reads from Python 3.14 on.
if TYPE_CHECKING or sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile


@dataclass
class Snapshot:
    """A benchmark's files at one moment, by hash. `data_files` hold the questions; the other `files` are images."""

    store: Store
    revision: str | None
    data_files: list[str]
    files: dict[str, str] = field(default_factory=dict)

    def path(self, name: str) -> Path:
        if not self.store.has(self.files[name]):
            raise InputError(f"the stored copy of {name} is missing or damaged\n  `medqa run` fetches it again.")
        return self.store.path(self.files[name])

    @property
    def cache_key(self) -> dict[str, object]:
        return {"revision": self.revision, "data_files": self.data_files, "files": dict(sorted(self.files.items()))}

    @property
    def digest(self) -> str:
        return digest_of(self.cache_key)

    def save(self, data: DataFolder) -> str:
        """Store the list of files, and return its hash."""
        stated, digest = self.cache_key, self.digest
        if read_json(_listing(data, digest)) != stated:
            write_json(_listing(data, digest), stated)
        return digest

    @classmethod
    def load(cls, data: DataFolder, store: Store, digest: str) -> "Snapshot":
        stated = read_json(_listing(data, digest))
        if stated is None or digest_of(stated) != digest:
            raise InputError(f"{_listing(data, digest)} is missing or damaged\n  `medqa run` takes the snapshot again.")
        return cls(store, **stated)


def _listing(data: DataFolder, digest: str) -> Path:
    return data.inputs / "snapshots" / f"{digest}.json"


def inside(name: str, folder: str = "") -> str | None:
    """Return the path from the snapshot's root, or None if it leads outside."""
    name = name.replace("\\", "/")
    path = posixpath.normpath(posixpath.join(folder, name))
    return None if re.match(r"/|\.\.(/|$)", path) or re.match(r"[A-Za-z]:|.*\x00", name) else path


def open_archive(path: Path, name: str) -> zipfile.ZipFile:
    """Open a zip file, after checking its size and that no member's name leads outside it."""
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise InputError(f"{name} is not a whole zip archive\n  Fetch or save it again.") from None
    members = archive.infolist()
    remedy = "Unpack it, and point `source` at the files."
    try:
        limits.refuse_above(limits.ARCHIVE_MEMBERS, len(members), name, "members", remedy)
        limits.refuse_above(limits.ARCHIVE_BYTES, sum(m.file_size for m in members), name, "bytes unpacked", remedy)
        for member in members:
            if inside(member.filename) is None:
                raise InputError(f"{name} holds {member.filename}, which leads outside it\n  Use an intact copy.")
    except InputError:
        archive.close()
        raise
    return archive


def read_member(archive: zipfile.ZipFile, member: str, name: str) -> bytes:
    size = archive.getinfo(member).file_size
    limits.refuse_above(limits.PARSED_WHOLE_BYTES, size, f"{member} in {name}", "bytes", "Use an intact copy.")
    try:
        return archive.read(member)
    except (zipfile.BadZipFile, RuntimeError, *DAMAGED) as error:
        raise InputError(f"{member} in {name} cannot be unpacked: {error}\n  Use an intact copy.") from None
