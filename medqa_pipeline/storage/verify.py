"""Checking the archive and the inputs against their hashes, reading every byte."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from medqa_pipeline.core import progress
from medqa_pipeline.storage import journal
from medqa_pipeline.storage.digests import digest_of, file_sha256, request_sha256
from medqa_pipeline.storage.files import read_json
from medqa_pipeline.storage.paths import DataFolder


@dataclass
class Verification:
    """What `verify` found. `torn` counts last lines that a killed run left unfinished, which is no damage."""

    records: int = 0
    files: int = 0
    torn: int = 0
    problems: list[str] = field(default_factory=list)


def verify(data: DataFolder) -> Verification:
    """Read every byte of the archive and the inputs, and check each against its hash."""
    found = Verification()
    for path in sorted(data.archive.rglob("*.jsonl")):
        _verify_journal(path, found)
    stored = sorted((data.inputs / "sha256").glob("*/*")) + sorted(data.archive.glob("plans/*.parquet"))
    with progress.task("Hashing inputs", len(stored)) as advance, ThreadPoolExecutor(4) as pool:
        for problem in pool.map(_verify_file, stored):
            found.problems += [problem] if problem else []
            advance(1)
    found.files = len(stored)
    names = {path.name for path in stored}
    for path in sorted((data.inputs / "snapshots").glob("*.json")):
        listing = read_json(path)
        if digest_of(listing) != path.stem:
            found.problems.append(f"{path} does not match its hash")
        else:
            absent = [name for name, sha256 in listing["files"].items() if sha256 not in names]
            found.problems += [f"{name}, of the snapshot {path.stem[:12]}, is not stored" for name in absent]
    return found


def _verify_journal(path: Path, found: Verification) -> None:
    end = 0
    for number, (_, end, record) in enumerate(journal.read(path), 1):  # noqa: B007 - the last end is used below
        found.records += 1
        if record is None:
            found.problems.append(f"{path}, line {number} does not match its checksum")
        elif "request" in record and request_sha256(record["request"]) != record["request_sha256"]:
            found.problems.append(f"{path}, line {number}: the request does not match its hash")
    found.torn += end < path.stat().st_size


def _verify_file(path: Path) -> str | None:
    try:
        return None if file_sha256(path) == path.stem else f"{path} does not match its hash"
    except OSError as error:
        return f"{path} links to {path.readlink()}, which is gone" if path.is_symlink() else f"{path}: {error.strerror}"
