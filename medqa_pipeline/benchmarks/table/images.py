"""A table's images: cells that hold paths, base64, bytes or another row's id, zip files, and `<image N>` placeholders."""

import binascii
import json
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.benchmarks.table.cells import or_nothing
from medqa_pipeline.benchmarks.table.columns import NUMBERED_IMAGE
from medqa_pipeline.config.benchmarks import IMAGE_SLOT
from medqa_pipeline.core.items import Question
from medqa_pipeline.inputs.snapshot import Snapshot, inside, open_archive, read_member
from medqa_pipeline.inputs.tables import text_of

_BASE64_START = re.compile(r"data:[\w/+.-]*;base64,|(?=iVBORw0K|/9j/|R0lGOD|UklGR|SUkqA|TU0AK|[A-Za-z0-9+/\r\n]{260})")
_NO_IMAGE = {"no", "false", "no image", "non", "nein", "não", "nao", "ninguna", "sin imagen", "无", "なし"}
_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".dcm")
_MOST_FILES = 20_000
_NOT_OF_BASE64 = re.compile(r"[^A-Za-z0-9+/=\s]")
_PLACEHOLDER = re.compile(r"<image[ _]?(\d{1,3})>", re.IGNORECASE)
Names = tuple[str, ...]


def zips_for(path: str, table: str) -> set[str]:
    """Return the zip files that might hold the image at this path: those named as one of its folders, or as usual."""
    steps, folder = path.split("/"), posixpath.dirname(table)
    beside = [posixpath.join(start, name) for start in (folder, "") for name in ("images", "imgs")]
    first_folders = [
        "/".join(steps[:depth]) for depth in range(1, min(len(steps), folder.count("/") + 2 + bool(folder)))
    ]
    return {f"{name}.zip" for name in [*beside, *first_folders, posixpath.splitext(table)[0]]}


class ZippedImages(ExitStack):
    """Finds images in the snapshot and its zip files, which are opened at the first look-up. Close it afterwards."""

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


def images_in(cell: Any) -> Iterator[str | bytes]:
    """Yield each image of a cell, as its bytes or as the name of a file or a row."""
    if isinstance(cell, bytes):
        yield from [cell] if cell else []
    elif isinstance(cell, dict):
        yield from images_in(cell.get("bytes") or cell.get("path") or cell.get("image_path"))
    elif isinstance(cell, list):
        yield from (entry for inner in cell for entry in images_in(inner))
    else:
        yield from _in_text(text_of(cell))


def _in_text(text: str) -> Iterator[str | bytes]:
    if is_nothing(text):
        return
    if text.startswith("[") and text.endswith("]"):
        try:
            yield from images_in(json.loads(text if '"' in text else text.replace("'", '"')))
            return
        except json.JSONDecodeError:
            pass
    start = _BASE64_START.match(text)
    if start and not _NOT_OF_BASE64.search(text[-8:]):
        try:
            yield binascii.a2b_base64(text[start.end() :] + "==")
        except ValueError:
            yield text.encode()  # Stored as it is, so that it is reported as one unreadable image.
    else:
        yield from (name.strip() for name in re.split(r"[;|\n]|(?<=\.\w{3}),|(?<=\.\w{4}),", text) if name.strip())


def is_nothing(text: str) -> bool:
    """Return whether a cell says that its question has no image."""
    return not or_nothing(text) or text[:5].lower() == "none" or (len(text) < 12 and text.lower() in _NO_IMAGE)


def by_pattern(cell: Any, pattern: str | None) -> Any:
    """Return the paths that a cell such as `3` or `3a, 3b` stands for. Without a pattern, return the cell."""
    if pattern is None:
        return cell
    names = [name.strip() for entry in images_in(cell) if isinstance(entry, str) for name in entry.split(",")]
    return [_filled(pattern, name) for name in names if name]


def _filled(pattern: str, name: str) -> str:
    return IMAGE_SLOT.sub(lambda slot: name.zfill(int(slot[1] or 0)), pattern)


def find_pattern(folder: Path, names: Collection[str]) -> str | None:
    """Return the pattern under which the folder has pictures for most of these names, if there is one."""
    paths = islice(chain(*(folder.glob(depth) for depth in ("*.*", "*/*.*", "*/*/*.*"))), _MOST_FILES)
    files = [path.relative_to(folder).as_posix() for path in paths if path.suffix.lower() in _SUFFIXES]
    fits: Counter[str] = Counter()
    for name in (tried := sorted(names)[:20]):
        mention = re.compile(rf"(?<!\d)(0*){re.escape(name)}(?!\d)")
        for match in chain(*(mention.finditer(file) for file in files if name in file)):
            slots = [f"{{:0{len(match[0])}}}"] if match[1] else ["{}", f"{{:0{len(name)}}}"]
            fits.update(match.string[: match.start()] + slot + match.string[match.end() :] for slot in slots)
    best = min(fits, key=lambda pattern: (-fits[pattern], len(pattern), pattern), default=None)
    return best if best and 2 * fits[best] > len(tried) else None


def paths_of(name: str, folders: list[str]) -> list[str]:
    """Return where in the snapshot the image may lie.

    A bare file name is not sought at the root, where it may be another.
    """
    starts = [] if "://" in name else [folder for folder in folders if folder or folder == folders[0] or "/" in name]
    return list(dict.fromkeys(path for folder in starts if (path := inside(name, folder))))


class ImageCells:
    """Resolves one file's image cells. `cells_by_id` reads the file again, and is called only if a cell needs it."""

    def __init__(
        self,
        snapshot: Snapshot,
        archives: ZippedImages,
        folders: list[str],
        cells_by_id: Callable[[], Iterable[tuple[str, Any]]],
    ) -> None:
        self._snapshot, self._archives, self._folders, self._cells_by_id = snapshot, archives, folders, cells_by_id

    def resolve(self, cell: Any) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Store the cell's images. Returns their hashes, and the names of those that the snapshot lacks."""
        images, absent = [], []
        for entry in images_in(cell):
            if isinstance(entry, bytes):
                images.append(self._snapshot.store.add_bytes(entry))
            elif not (paths := paths_of(entry, self._folders)):
                raise RowError(
                    f"the image {entry[:200]} lies outside the benchmark; give its path from the table's folder or `image_root`"
                )
            elif sha256 := self._archives.find(paths):
                images.append(sha256)
            elif "." in entry or not self._embedded:
                absent.append(entry)
            elif len(self._embedded.get(entry, ())) == 1:
                images += next(iter(self._embedded[entry]))
            else:
                problem = "rows with different images share" if entry in self._embedded else "no row with an image has"
                raise RowError(f"the image cell names the index {entry[:50]}, which {problem}")
        return tuple(images), tuple(absent)

    @cached_property
    def _embedded(self) -> dict[str, set[tuple[str, ...]]]:
        embedded: dict[str, set[tuple[str, ...]]] = {}
        for source_id, cell in self._cells_by_id():
            contents = [entry for entry in images_in(cell) if isinstance(entry, bytes)]
            if contents:
                embedded.setdefault(source_id, set()).add(tuple(map(self._snapshot.store.add_bytes, contents)))
        return embedded


def with_images(question: Question, by_column: dict[str, tuple[Names, Names]]) -> tuple[Question, Names]:
    """Add the images to a question, and renumber `<image N>` to mean the Nth of them.

    `by_column` has each column's hashes and absent files. Also returns all that is absent, unfilled placeholders
    included.
    """
    images = tuple(sha256 for found, _ in by_column.values() for sha256 in found)
    absent = tuple(name for _, lacking in by_column.values() for name in lacking)
    if images:
        question = question._replace(images=images)
    numbers = {
        int(number) for number in _PLACEHOLDER.findall(" ".join([question.context, question.text, *question.options]))
    }
    if not numbers or absent:
        return question, absent
    places = _by_column(by_column)
    if not numbers <= set(places):
        # The placeholders may count the pictures that are there, from 0 or from 1.
        places = (
            {place - (0 in numbers): place for place in range(1, len(images) + 1)}
            if not places or len(numbers) == len(images)
            else places
        )
    if unfilled := sorted(numbers - set(places)):
        return question, tuple(f"<image {number}>" for number in unfilled)

    def renumbered(text: str) -> str:
        return _PLACEHOLDER.sub(lambda match: f"<image {places[int(match[1])]}>", text)

    text, context, options = renumbered(question.text), renumbered(question.context), map(renumbered, question.options)
    return question._replace(text=text, context=context, options=tuple(options)), ()


def _by_column(by_column: dict[str, tuple[Names, Names]]) -> dict[int, int]:
    """Map the number of each filled column, such as image_3, to the place of its image."""
    places, place = {}, 1
    for name, (found, _) in by_column.items():
        if found and (numbered := NUMBERED_IMAGE.fullmatch(name)):
            places[int(numbered[1])] = place
        place += len(found)
    return places
