"""Writing a file so that readers see all of it or none, and locks between processes."""

import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
from filelock import FileLock, Timeout


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path beside `path`, which takes its place if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield aside
        aside.replace(path)
    finally:
        aside.unlink(missing_ok=True)


def sweep(folder: Path) -> None:
    """Remove what writers that were killed left beside their files. No live one may be at work there."""
    for path in folder.glob(".*.tmp*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as aside:
        aside.write_bytes(content)


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, orjson.dumps(value))


def read_json(path: Path) -> Any:
    """The file's value, or None if it is absent or damaged: what is kept this way can be made again."""
    try:
        return orjson.loads(path.read_bytes())
    except (FileNotFoundError, orjson.JSONDecodeError):
        return None


@contextmanager
def locked(path: Path, while_waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Hold a lock that the operating system frees if we die. `while_waiting` may raise to give up."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    while True:
        try:
            lock.acquire(timeout=0.3)
            break
        except Timeout:
            while_waiting()
    try:
        yield
    finally:
        lock.release()


def slug(name: str) -> str:
    """A file name for any name, distinct for distinct names even where the file system ignores case."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name):
        return name
    return re.sub(r"[^a-z0-9_-]+", "-", name.lower())[:60] + "." + hashlib.sha256(os.fsencode(name)).hexdigest()[:8]
