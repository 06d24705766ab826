"""Derived results, kept under a digest of all that went into them. A step whose manifest matches does no work.

A result's folder is never changed once written, so that two runs with different inputs cannot mix their files.
"""

import shutil
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from medqa_pipeline.core.checks import Check
from medqa_pipeline.storage import journal
from medqa_pipeline.storage.digests import digest_of, file_sha256
from medqa_pipeline.storage.files import locked, read_json, write_json

_PACKAGE = Path(__file__).resolve().parents[1]
_OLD_RESULTS_KEPT = 3


@cache
def code_version(*parts: str) -> str:
    """A digest of the source under `parts`, so that no change of code can leave a stale result in use."""
    places = [_PACKAGE / part for part in parts]
    files = sorted(file for place in places for file in ([place] if place.is_file() else place.rglob("*.*")))
    return digest_of([file_sha256(file) for file in files if "__pycache__" not in file.parts])[:12]


@dataclass(frozen=True)
class Made:
    """What a step learnt while writing its files."""

    facts: dict[str, Any] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)


@dataclass(frozen=True)
class Manifest:
    folder: Path
    inputs: dict[str, Any]
    code_version: str
    digest: str
    facts: dict[str, Any]
    checks: list[Check]
    run_id: str
    made_at: str

    def file(self, name: str) -> Path:
        return self.folder / f"{name}.parquet"


def derive(home: Path, inputs: dict[str, Any], version: str, run_id: str, make: Callable[[Path], Made]) -> Manifest:
    """The result for these inputs and this code, made now by `make(folder)` unless it is there and whole."""
    folder = home / digest_of([inputs, version])[:20]
    if manifest := _whole(folder):
        return manifest
    with locked(home / ".lock"):
        if manifest := _whole(folder):
            return manifest
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        made = make(folder)
        files = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
        stated = {
            "inputs": inputs,
            "code_version": version,
            "digest": digest_of([file_sha256(path) for path in files if path.suffix == ".parquet"] or folder.name),
            "facts": made.facts,
            "checks": [asdict(check) for check in made.checks],
            "run_id": run_id,
            "made_at": journal.now(),
            "files": {str(path.relative_to(folder)): _stamp(path) for path in files},
        }
        write_json(folder / "manifest.json", stated)
        _discard_old(home)
    return _manifest(folder, stated)


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _manifest(folder: Path, stated: dict[str, Any]) -> Manifest:
    fields = {name: value for name, value in stated.items() if name not in ("files", "checks")}
    return Manifest(folder, checks=[Check(**check) for check in stated["checks"]], **fields)


def _whole(folder: Path) -> Manifest | None:
    stated = read_json(folder / "manifest.json")
    try:
        if stated is None or any(_stamp(folder / name) != stamp for name, stamp in stated["files"].items()):
            return None
        (folder / "manifest.json").touch()
    except FileNotFoundError:
        return None
    return _manifest(folder, stated)


def _discard_old(home: Path) -> None:
    """Keep the few results used last, and any that another run may be reading."""

    def last_used(folder: Path) -> float:
        manifest = folder / "manifest.json"
        return manifest.stat().st_mtime if manifest.exists() else 0

    results = sorted((path for path in home.iterdir() if path.is_dir()), key=last_used, reverse=True)
    for folder in results[_OLD_RESULTS_KEPT:]:
        if time.time() - last_used(folder) > 600:
            shutil.rmtree(folder, ignore_errors=True)
