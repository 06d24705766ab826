"""Finding wanted images among a user's files, by exact SHA-256 and never by name."""

import os
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from medqa_pipeline.core import progress
from medqa_pipeline.inputs import limits
from medqa_pipeline.storage.parquet import batched
from medqa_pipeline.storage.store import Store


@dataclass
class Search:
    looked_at: int = 0
    found: int = 0
    passed_over: list[str] = field(default_factory=list)


def find_images(wanted: Collection[str], roots: Sequence[str], store: Store, copy: bool) -> Search:
    """Link or copy into the store each file under `roots` whose hash is wanted."""
    search, remaining = Search(), set(wanted)

    def digests(paths: list[str]) -> list[tuple[str, str | None]]:
        return [(path, _digest(path, store, search)) for path in paths]

    files = list(_walk(roots, search.passed_over))
    with progress.task("Hashing candidate images", len(files)) as advance, ThreadPoolExecutor(4) as pool:
        for hashed in pool.map(digests, batched(files, 32)):
            for path, sha256 in hashed:
                if sha256 is not None and sha256 in remaining:
                    remaining.remove(sha256)
                    search.found += _place(path, sha256, store, copy, search.passed_over)
            advance(len(hashed))
    search.looked_at = len(files)
    search.passed_over.sort()
    return search


def _digest(path: str, store: Store, search: Search) -> str | None:
    try:
        return store.digests.sha256(path)
    except OSError as error:
        search.passed_over.append(f"{path}: {error.strerror}")
        return None


def _place(path: str, sha256: str, store: Store, copy: bool, passed_over: list[str]) -> bool:
    target = store.path(sha256)
    if target.exists() and not target.is_symlink():
        passed_over.append(f"{target} holds other bytes and was not overwritten; remove it to accept {path}")
        return False
    if copy:
        return store.copy(path) == sha256
    store.link(path, sha256)
    store.digests.remember_link(str(target), path, sha256)
    return True


def _walk(roots: Sequence[str], passed_over: list[str]) -> Iterator[str]:
    seen = set()
    waiting = list(reversed(roots))
    while waiting:
        folder = waiting.pop()
        real = os.path.realpath(folder)
        if real in seen:
            if Path(folder).is_symlink():
                passed_over.append(f"{folder}: a link loop, or a link to a folder already searched")
            continue
        seen.add(real)
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            passed_over.append(f"{folder}: {error.strerror}")
            continue
        for entry in entries:
            try:
                size = entry.stat().st_size
                if entry.is_dir():
                    waiting.append(entry.path)
                elif entry.is_file() and size <= limits.IMAGE_BYTES:
                    yield entry.path
            except OSError as error:
                reason = "a broken link" if isinstance(error, FileNotFoundError) else error.strerror
                passed_over.append(f"{entry.path}: {reason}")
