"""The file: a zip of part of a data folder, with `bundle.json`, which lists every other member with its hash."""

import hashlib
import re
import shutil
import zipfile
import zlib
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import IO

from pydantic import BaseModel, ValidationError

from medqa_pipeline.bundle.parcel import SHA256, Figures
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs import limits
from medqa_pipeline.storage.digests import code_version
from medqa_pipeline.storage.files import saving

FORMAT = 2
FOLDER = "[a-z0-9_-]+"
ANOTHER_COPY = "Ask its author for another copy."
_MANIFEST, _README = "bundle.json", "README.txt"
_MEMBER = re.compile(
    rf"archive/(history|(replies|errors)/{FOLDER})/[\w-]+\.jsonl|archive/decisions\.jsonl|archive/plans/{SHA256}\.parquet"
    rf"|inputs/sha256/[0-9a-f]{{2}}/{SHA256}|inputs/snapshots/{SHA256}\.json"
)
_MOST_MEMBERS = 1_000_000
_MOST_TIMES_PACKED = 200
_HOW_TO_OPEN = """This is a study made with medqa-pipeline {release}: its questions, its requests and the models' replies.
To rebuild its tables and its report, install medqa-pipeline, and run this in an empty folder:

    medqa merge {name}

That needs no key and no network.
"""


class _Versioned(BaseModel):
    format: int


class Manifest(_Versioned):
    """`scores` and `accuracies` are the author's, to compare a rebuild with. Older bundles have no `scores`."""

    release: str
    scorer_version: str
    accuracies: Figures
    scores: Figures = {}
    files: dict[str, str]


def pack(path: Path, members: Sequence[tuple[str, Path, str]], accuracies: Figures, scores: Figures) -> None:
    """Write the zip. Each member is a name, a file, and the hash that the file must have."""
    manifest = Manifest(
        format=FORMAT,
        release=version("medqa-pipeline"),
        scorer_version=code_version(),
        accuracies=accuracies,
        scores=scores,
        files={name: sha256 for name, _, sha256 in members},
    )
    with (
        saving(path) as aside,
        zipfile.ZipFile(aside, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive,
        progress.task("Packing", len(members)) as advance,
    ):
        archive.writestr(_README, _HOW_TO_OPEN.format(release=manifest.release, name=path.name))
        archive.writestr(_MANIFEST, manifest.model_dump_json(indent=1))
        for name, file, sha256 in members:
            is_whole = file.is_file()
            if is_whole:
                with file.open("rb") as source, archive.open(name, "w", force_zip64=True) as target:
                    is_whole = _copy(source, target) == sha256
            if not is_whole:
                raise InputError(f"{file} is missing or damaged\n  `medqa run` stores it again from its source.")
            advance(1)


def unpack(path: Path, folder: Path) -> Manifest:
    """Extract the zip into `folder`, checking each member's name and hash."""
    folder.mkdir(parents=True)
    try:
        with zipfile.ZipFile(path) as archive:
            _refuse_large(archive, path, folder)
            manifest = _manifest(archive)
            with progress.task("Unpacking", len(manifest.files)) as advance:
                for name, sha256 in manifest.files.items():
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    with archive.open(name) as source, (folder / name).open("wb") as target:
                        if _copy(source, target) != sha256:
                            raise InputError(f"its {name} does not match its hash\n  {ANOTHER_COPY}")
                    advance(1)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise InputError(f"it is not a whole zip archive ({error})\n  Download it again, or ask for another.") from None
    return manifest


def _refuse_large(archive: zipfile.ZipFile, path: Path, folder: Path) -> None:
    size, remedy = sum(member.file_size for member in archive.infolist()), "Have it bundled a benchmark at a time."
    limits.refuse_above(_MOST_MEMBERS, len(archive.infolist()), "it", "members", remedy)
    most = limits.PARSED_WHOLE_BYTES + _MOST_TIMES_PACKED * path.stat().st_size
    limits.refuse_above(most, size, "it", "bytes unpacked", remedy)
    if 2 * size > (free := shutil.disk_usage(folder).free):
        raise InputError(f"it needs {2 * size:,} bytes, and {free:,} are free\n  Free some space.")


def _manifest(archive: zipfile.ZipFile) -> Manifest:
    names = {name for name in archive.namelist() if not name.endswith("/")}
    if _MANIFEST not in names:
        raise InputError(f"it has no {_MANIFEST}\n  Name a file as `medqa bundle` wrote it.")
    limits.refuse_above(
        limits.PARSED_WHOLE_BYTES, archive.getinfo(_MANIFEST).file_size, _MANIFEST, "bytes", ANOTHER_COPY
    )
    stated = archive.read(_MANIFEST)
    try:
        if (found := _Versioned.model_validate_json(stated).format) not in range(1, FORMAT + 1):
            raise InputError(
                f"it is in bundle format {found}; this release reads up to {FORMAT}\n  Upgrade medqa-pipeline."
            )
        manifest = Manifest.model_validate_json(stated)
    except ValidationError:
        raise InputError(f"its {_MANIFEST} is damaged\n  {ANOTHER_COPY}") from None
    for name in sorted((names - {_MANIFEST, _README}) | manifest.files.keys()):
        if name not in names:
            raise InputError(f"it lacks {name}\n  {ANOTHER_COPY}")
        if name not in manifest.files or not _MEMBER.fullmatch(name):
            raise InputError(f"it holds {name}, which is no part of a bundle\n  {ANOTHER_COPY}")
    return manifest


def _copy(source: IO[bytes], target: IO[bytes]) -> str:
    hasher = hashlib.sha256()
    while chunk := source.read(1 << 20):
        hasher.update(chunk)
        target.write(chunk)
    return hasher.hexdigest()
