"""Derived results, kept under a digest of all that went into them. A step whose manifest matches does no work.

A result's folder is never changed once written, so that two runs with different inputs cannot mix their files.
"""

import hashlib
import shutil
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson
from pydantic import BaseModel

from medqa_pipeline.core.checks import Check
from medqa_pipeline.storage import journal
from medqa_pipeline.storage.digests import code_version, digest_of, file_sha256, signature
from medqa_pipeline.storage.files import locked, read_json, write_json

_OLD_RESULTS_KEPT = 3


@dataclass(frozen=True)
class Made:
    """What a step learnt while writing its files."""

    facts: dict[str, Any] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)


@dataclass(frozen=True)
class Manifest:
    """A result in `folder`. `digest` is of what it holds, whatever it was made from."""

    folder: Path
    digest: str
    facts: dict[str, Any]
    checks: list[Check]
    run_id: str
    made_at: str

    def file(self, name: str) -> Path:
        return self.folder / f"{name}.parquet"


def key_of(value: Any) -> str:
    """A digest of any argument: of its fields or public attributes, and of a result's content."""
    options = orjson.OPT_SORT_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_NON_STR_KEYS
    return hashlib.sha256(orjson.dumps(value, _stated, options)).hexdigest()


def _stated(value: Any) -> Any:
    if isinstance(value, Manifest):
        return [value.digest, value.facts, value.checks]
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if is_dataclass(value):
        return {own.name: getattr(value, own.name) for own in fields(value) if own.compare}
    if isinstance(value, set | frozenset | tuple):
        return list(value) if isinstance(value, tuple) else sorted(value)
    if isinstance(value, Path):
        return str(value)
    public = {name: own for name, own in vars(value).items() if not name.startswith("_")}
    return [
        type(value).__name__,
        {k: v for k, v in public.items() if not isinstance(getattr(type(value), k, None), cached_property)},
    ]


def derive(home: Path, run_id: str, make: Callable[..., Made], /, **arguments: Any) -> Manifest:
    """The result of `make(folder, **arguments)`, made now unless it is there and whole."""
    folder = home / key_of([arguments, code_version()])[:20]
    if manifest := _whole(folder):
        return manifest
    with locked(home / ".lock"):
        if manifest := _whole(folder):
            return manifest
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        made = make(folder, **arguments)
        files = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
        stated = {
            "digest": digest_of([file_sha256(path) for path in files if path.suffix == ".parquet"] or folder.name),
            "facts": made.facts,
            "checks": [asdict(check) for check in made.checks],
            "run_id": run_id,
            "made_at": journal.now(),
            "files": {str(path.relative_to(folder)): signature(path) for path in files},
        }
        write_json(folder / "manifest.json", stated)
        _discard_old(home)
    return _manifest(folder, stated)


def _manifest(folder: Path, stated: dict[str, Any]) -> Manifest:
    own = {name: value for name, value in stated.items() if name not in ("files", "checks")}
    return Manifest(folder, checks=[Check(**check) for check in stated["checks"]], **own)


def _whole(folder: Path) -> Manifest | None:
    stated = read_json(folder / "manifest.json")
    try:
        if stated is None or any(signature(folder / name) != stamp for name, stamp in stated["files"].items()):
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
