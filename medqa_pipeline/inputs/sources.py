"""Where a snapshot comes from: what any source offers, and the local one."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from medqa_pipeline.config.values import SAMPLE_PREFIX
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs import limits
from medqa_pipeline.storage.parquet import batched
from medqa_pipeline.storage.store import Store

SAMPLE = Path(__file__).resolve().parents[1] / "sample"


def local_path(source: str) -> Path:
    return SAMPLE / source.removeprefix(SAMPLE_PREFIX) if source.startswith(SAMPLE_PREFIX) else Path(source)


class Source(ABC):
    revision: str | None = None
    single_file: str | None = None
    """The file's name, if the source names one file. Images are then looked for beside it."""
    verifies = False
    """Whether the source states each file's digest, and fetching checks it."""
    threads = min(8, os.cpu_count() or 1)
    files_per_task = 64

    @abstractmethod
    def listing(self) -> list[str]:
        """Every file's path from the root."""

    @abstractmethod
    def fetch_one(self, name: str, trust_links: bool) -> str | None:
        """Store the file and return its hash, or None if the source has no such file."""

    def fetch(self, names: Sequence[str], title: str, trust_links: bool = True) -> dict[str, str]:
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
    """Without `copies`, fetching only hashes the files."""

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
