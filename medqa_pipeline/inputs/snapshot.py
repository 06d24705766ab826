"""A benchmark's files as they were at one moment, each known by its hash."""

import posixpath
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs import limits
from medqa_pipeline.inputs.text import DAMAGED
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.files import read_json, write_json
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.store import Store

# Inspect's logs are zips of Zstandard, which the standard library reads from Python 3.14 on.
if TYPE_CHECKING or sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile


@dataclass
class Snapshot:
    """`data_files` hold the questions; the rest of `files` are the images that they name."""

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
        """All that its listing holds."""
        return {"revision": self.revision, "data_files": self.data_files, "files": dict(sorted(self.files.items()))}

    @property
    def digest(self) -> str:
        return digest_of(self.cache_key)

    def save(self, data: DataFolder) -> str:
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
    """The path from the snapshot's root, or None if it leads outside."""
    name = name.replace("\\", "/")
    path = posixpath.normpath(posixpath.join(folder, name))
    return None if re.match(r"/|\.\.(/|$)", path) or re.match(r"[A-Za-z]:|.*\x00", name) else path


def open_archive(path: Path, name: str) -> zipfile.ZipFile:
    """A zip file, once its size and its members' names have been found safe."""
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
