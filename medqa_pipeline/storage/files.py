"""Atomic writes, temporary files, and locks between processes."""

import hashlib
import os
import re
import shutil
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

from medqa_pipeline.core.errors import MedqaError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and move it into place if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield aside
        aside.replace(path)
    finally:
        aside.unlink(missing_ok=True)


@contextmanager
def scratch(path: Path) -> Iterator[Path]:
    """Yield an unused path, and remove whatever is there afterwards, even if this process is killed."""
    shutil.rmtree(path, ignore_errors=True)
    # The shell waits for the end of its input, which comes however this process ends.
    command = ["/bin/sh", "-c", 'read -r _; exec rm -rf -- "$0"', str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, env={"PATH": os.defpath}):
        yield path


@contextmanager
def saving(path: Path) -> Iterator[Path]:
    """Like `replacing`, for a file in the user's own folders: a killed process leaves no temporary file."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch(path.with_name(f".{uuid.uuid4().hex}.part")) as aside:
            yield aside
            aside.replace(path)
    except OSError as error:
        raise MedqaError(
            f"{path} was not written: {error.strerror or error}\n  Free some space, or name another place with -o."
        ) from None


def link_tree(source: Path, target: Path) -> None:
    """Make a writable copy of a folder, in which each file is a link to the original."""
    for folder, _, names in os.walk(source, followlinks=True):
        copy = target / Path(folder).relative_to(source)
        copy.mkdir(parents=True, exist_ok=True)
        for name in names:
            (copy / name).symlink_to(Path(folder, name).absolute())


def sweep(folder: Path) -> None:
    """Remove the temporary files of killed writers. The caller must hold the folder's lock."""
    for path in folder.glob(".*.tmp*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as aside:
        aside.write_bytes(content)


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, orjson.dumps(value))


def read_json(path: Path) -> Any:
    """Return the file's value, or None if it is absent or damaged. Use it only for files that can be made again."""
    try:
        return orjson.loads(path.read_bytes())
    except (FileNotFoundError, orjson.JSONDecodeError):
        return None


@contextmanager
def locked(path: Path, while_waiting: Callable[[], None] | None = None, shared: bool = False) -> Iterator[None]:
    """Hold a lock that the operating system frees if the process dies. `while_waiting` is polled, and may raise."""
    import fcntl

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        while True:
            try:
                fcntl.flock(
                    file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (fcntl.LOCK_NB if while_waiting else 0)
                )
                break
            except BlockingIOError:
                time.sleep(0.1)
                if while_waiting:
                    while_waiting()
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)


def slug(name: str) -> str:
    """Return a file name for any name. Distinct names stay distinct, even where the file system ignores case."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name):
        return name
    return re.sub(r"[^a-z0-9_-]+", "-", name.lower())[:60] + "." + hashlib.sha256(os.fsencode(name)).hexdigest()[:8]
