"""What an image cell holds: paths, base64, bytes, or another row's id, as VLMEvalKit writes."""

import binascii
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.benchmarks.table.archives import Archives
from medqa_pipeline.benchmarks.table.cells import or_nothing
from medqa_pipeline.config.benchmarks import IMAGE_SLOT
from medqa_pipeline.inputs.snapshot import Snapshot, inside
from medqa_pipeline.inputs.tables import text_of

_BASE64_START = re.compile(r"data:[\w/+.-]*;base64,|(?=iVBORw0K|/9j/|R0lGOD|UklGR|SUkqA|TU0AK|[A-Za-z0-9+/\r\n]{260})")
_NO_IMAGE = {"no", "false", "no image", "non", "nein", "não", "nao", "ninguna", "sin imagen", "无", "なし"}
_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".dcm")
_MOST_FILES = 20_000
_NOT_OF_BASE64 = re.compile(r"[^A-Za-z0-9+/=\s]")


def entries(cell: Any) -> Iterator[str | bytes]:
    """Each image of the cell, as its bytes or as the name of a file or a row."""
    if isinstance(cell, bytes):
        yield from [cell] if cell else []
    elif isinstance(cell, dict):
        yield from entries(cell.get("bytes") or cell.get("path") or cell.get("image_path"))
    elif isinstance(cell, list):
        yield from (entry for inner in cell for entry in entries(inner))
    else:
        yield from _in_text(text_of(cell))


def _in_text(text: str) -> Iterator[str | bytes]:
    if is_nothing(text):
        return
    if text.startswith("[") and text.endswith("]"):
        try:
            yield from entries(json.loads(text if '"' in text else text.replace("'", '"')))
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
    """Whether a cell says that its question has no image."""
    return not or_nothing(text) or text[:5].lower() == "none" or (len(text) < 12 and text.lower() in _NO_IMAGE)


def by_pattern(cell: Any, pattern: str | None) -> Any:
    """Return the paths that a cell such as `3` or `3a, 3b` stands for. Without a pattern, return the cell."""
    if pattern is None:
        return cell
    names = [name.strip() for entry in entries(cell) if isinstance(entry, str) for name in entry.split(",")]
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
    """Where in the snapshot the image may lie. At the root, a bare file name is more likely another image."""
    starts = [] if "://" in name else [folder for folder in folders if folder or folder == folders[0] or "/" in name]
    return list(dict.fromkeys(path for folder in starts if (path := inside(name, folder))))


class ImageCells:
    """Resolves one file's image cells. `cells_by_id` reads the file again, and is called only if a cell needs it."""

    def __init__(
        self,
        snapshot: Snapshot,
        archives: Archives,
        folders: list[str],
        cells_by_id: Callable[[], Iterable[tuple[str, Any]]],
    ) -> None:
        self._snapshot, self._archives, self._folders, self._cells_by_id = snapshot, archives, folders, cells_by_id

    def resolve(self, cell: Any) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The hashes of the cell's images, now stored, and the names of those that the snapshot lacks."""
        images, absent = [], []
        for entry in entries(cell):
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
            contents = [entry for entry in entries(cell) if isinstance(entry, bytes)]
            if contents:
                embedded.setdefault(source_id, set()).add(tuple(map(self._snapshot.store.add_bytes, contents)))
        return embedded
