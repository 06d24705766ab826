"""The cache of derived files. A result is stored under a hash of its arguments and of the package's code.

A result's folder never changes once it is written, so two runs with different inputs cannot mix their files.
"""

import hashlib
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self

import orjson

from medqa_pipeline.core.steps import Check, Findings
from medqa_pipeline.storage.digests import code_version, digest_of, file_sha256, signature
from medqa_pipeline.storage.files import locked, read_json, write_json

P = ParamSpec("P")
_MANIFEST = "manifest.json"
_OLD_RESULTS_KEPT = 3


@dataclass(frozen=True)
class CachedResult:
    """The files in `folder`. `digest` is of what they hold, whatever they were made from, and `run_id` made them.

    Each kind of result has a subclass that names its files.
    """

    folder: Path
    digest: str
    facts: dict[str, Any]
    checks: list[Check]
    run_id: str

    @property
    def cache_key(self) -> object:
        return [self.digest, self.facts, self.checks]

    @classmethod
    def of(
        cls,
        home: Path,
        run_id: str,
        write: Callable[Concatenate[Path, P], Findings],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Self:
        """Return the result of `write(folder, *args)`, which is called only if `home` lacks it."""
        folder = home / cache_key([args, kwargs, code_version()])[:20]
        if result := cls._stored(folder):
            return result
        with locked(home / ".lock"):
            if result := cls._stored(folder):
                return result
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            found = write(folder, *args, **kwargs)
            files = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
            manifest = {
                "digest": digest_of([file_sha256(path) for path in files if path.suffix == ".parquet"] or folder.name),
                "facts": found.facts,
                "checks": found.checks,
                "run_id": run_id,
                "files": {str(path.relative_to(folder)): signature(path) for path in files},
            }
            write_json(folder / _MANIFEST, manifest)
            _discard_old(home)
        return cls._described_by(folder, orjson.loads(orjson.dumps(manifest)))

    @classmethod
    def _stored(cls, folder: Path) -> Self | None:
        """Return the cached result, or None if it is absent or any of its files has been touched."""
        manifest = read_json(folder / _MANIFEST)
        try:
            if manifest is None or any(signature(folder / name) != then for name, then in manifest["files"].items()):
                return None
            (folder / _MANIFEST).touch()
        except FileNotFoundError:
            return None
        return cls._described_by(folder, manifest)

    @classmethod
    def _described_by(cls, folder: Path, manifest: dict[str, Any]) -> Self:
        checks = [Check(**check) for check in manifest["checks"]]
        return cls(folder, manifest["digest"], manifest["facts"], checks, manifest["run_id"])


def cache_key(value: object) -> str:
    """Hash plain data, files by their content, dataclasses by all their fields, and whatever states a `cache_key`.

    Raises TypeError for anything else, so that no argument is ever left out of a key.
    """
    options = orjson.OPT_SORT_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_NON_STR_KEYS
    return hashlib.sha256(orjson.dumps(value, _plain, options)).hexdigest()


def _plain(value: Any) -> object:
    if hasattr(type(value), "cache_key"):
        return value.cache_key
    if is_dataclass(value):
        return [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, Path):
        return _content_hash(value, signature(value))
    raise TypeError(f"a {type(value).__name__} states no cache_key")


@lru_cache(maxsize=256)
def _content_hash(path: Path, _signature: str) -> str:
    return file_sha256(path)


def _discard_old(home: Path) -> None:
    """Keep the few results used last, and any that another run may be reading."""

    def last_used(folder: Path) -> float:
        manifest = folder / _MANIFEST
        return manifest.stat().st_mtime if manifest.exists() else 0

    results = sorted((path for path in home.iterdir() if path.is_dir()), key=last_used, reverse=True)
    for folder in results[_OLD_RESULTS_KEPT:]:
        if time.time() - last_used(folder) > 600:
            shutil.rmtree(folder, ignore_errors=True)
