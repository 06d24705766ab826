"""Images that lie inside the snapshot's zip files."""

import posixpath
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cached_property
from zipfile import ZipFile

from medqa_pipeline.inputs.snapshot import Snapshot, open_archive, read_member


def zips_for(path: str, table: str) -> set[str]:
    """The zip files that might hold the image at this path: those named as one of its folders, or as usual."""
    steps, folder = path.split("/"), posixpath.dirname(table)
    beside = [posixpath.join(start, name) for start in (folder, "") for name in ("images", "imgs")]
    first_folders = [
        "/".join(steps[:depth]) for depth in range(1, min(len(steps), folder.count("/") + 2 + bool(folder)))
    ]
    return {f"{name}.zip" for name in [*beside, *first_folders, posixpath.splitext(table)[0]]}


class Archives(ExitStack):
    """Opens the zip files when an image is first looked for. Close it afterwards."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__()
        self._snapshot = snapshot
        self._stored: dict[str, str] = {}

    def find(self, paths: Iterable[str]) -> str | None:
        """Store the first of these that the snapshot has, as a file or as a member of a zip, and return its hash."""
        for path in paths:
            if sha256 := self._snapshot.files.get(path) or self._stored.get(path):
                return sha256
            if member := self._members.get(path):
                return self._stored.setdefault(path, self._snapshot.store.add_bytes(read_member(*member)))
        return None

    @cached_property
    def _members(self) -> dict[str, tuple[ZipFile, str, str] | None]:
        """Each member by every path that unpacking might give it. A path that two members might get is neither's."""
        members: dict[str, tuple[ZipFile, str, str] | None] = {}
        for name in (name for name in self._snapshot.files if name.lower().endswith(".zip")):
            archive, folder = self.enter_context(open_archive(self._snapshot.path(name), name)), posixpath.dirname(name)
            files = [file for file in archive.namelist() if not file.endswith("/") and "__MACOSX" not in file]
            one_folder = len({file.partition("/")[0] for file in files}) == 1
            for file in files:
                inner = [file, file.partition("/")[2] or file] if one_folder else [file]
                for path in {posixpath.join(start, end) for start in (folder, name[:-4], name) for end in inner}:
                    members[path] = None if path in members else (archive, file, name)
        return members
