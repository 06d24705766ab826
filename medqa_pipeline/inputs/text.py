"""Opening a user's text file, whatever its encoding and compression."""

import bz2
import codecs
import gzip
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import dropwhile
from pathlib import Path
from typing import Any, TextIO

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs import limits

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

COMPRESSIONS: dict[str, Callable[..., Any]] = {".bz2": bz2.open, ".gz": gzip.open, ".xz": lzma.open, ".zst": zstd.open}
DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError)
# The encodings that spreadsheets and editors save in.
_ENCODINGS = (
    "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 "
    "cp1252 mac-roman cp1250 cp1251 cp1253 cp1254 cp1255 cp1256 cp932 gb18030 big5 cp949"
)


def kind_of(name: str) -> str:
    """Return a file's suffix, ignoring any suffix for compression."""
    path = Path(name.lower())
    return Path(path.stem).suffix if path.suffix in COMPRESSIONS else path.suffix


@contextmanager
def open_text(path: Path, name: str, encoding: str | None = None) -> Iterator[TextIO]:
    """Open a file as text, leaving line ends as they are. `name` gives its compression, and is used in messages."""
    try:
        "text".encode(encoding or "utf-8")
    except LookupError:
        raise InputError(f'{name}: the encoding "{encoding}" is unknown\n  Write one such as "cp1252".') from None
    encoding = codecs.lookup(encoding or _detected(path, name, path.stat().st_mtime_ns if path.exists() else 0)).name
    try:
        with _opened(path, name, "rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline="") as file:
            yield file
    except UnicodeError:
        raise InputError(f"{name} is not all {encoding} text\n  Save it as UTF-8, or state its `encoding`.") from None


def refuse_larger(path: Path, name: str, limit: int) -> None:
    """Raise InputError if the file is larger than `limit`. A compressed file counts by its unpacked size."""
    size = path.stat().st_size
    if Path(name).suffix.lower() not in COMPRESSIONS:
        limits.refuse_above(limit, size, name, "bytes", limits.SMALLER)
        return
    plausible = max(limits.ALWAYS_UNPACKED_BYTES, limits.UNPACKED_RATIO * size)
    remedy = limits.SMALLER if limit <= plausible else "Tables seldom shrink so much. If this is one, unpack it first."
    with _opened(path, name, "rb") as file:
        limit = min(limit, plausible)
        limits.refuse_above(limit, file.seek(limit + 1), name, "bytes or more, unpacked", remedy)


def bounded_lines(file: TextIO, name: str) -> Iterator[str]:
    """Yield the file's lines, refusing one that is too long before it is read whole."""
    for number, line in enumerate(iter(partial(file.readline, limits.CELL_CHARACTERS + 1), ""), 1):
        if len(line) > limits.CELL_CHARACTERS:
            raise InputError(
                f"{name}, line {number} is longer than the limit of {limits.CELL_CHARACTERS:,} characters\n"
                "  Give each row a line of its own, and keep so large an image in a file that the row names."
            )
        yield line


def encoding_notice(file: TextIO, name: str) -> str | None:
    """Return a notice that names a legacy encoding and quotes a line to check it by. None for Unicode."""
    if file.encoding.startswith(("utf", "ascii")):
        return None
    number, line = next(
        ((n, line) for n, line in enumerate(bounded_lines(file, name), 1) if not line.isascii()), (1, "")
    )
    file.seek(0)
    before = re.split(r"[^\0-\x7f]", line, maxsplit=1)[0]
    shown = (before[-40:] + line[len(before) :][:60]).strip()
    return f'{name} was read as {file.encoding}, and line {number} has "{shown}"; if that is wrong, set `encoding`'


@contextmanager
def _opened(path: Path, name: str, mode: str, **options: str) -> Iterator[Any]:
    try:
        with COMPRESSIONS.get(Path(name).suffix.lower(), open)(path, mode, **options) as file:
            yield file
    except DAMAGED as error:
        raise InputError(f"{name} cannot be read: {error}\n  Fetch or save it again.") from None


@lru_cache(maxsize=64)
def _detected(path: Path, name: str, modified: int) -> str:
    """Return the file's encoding. It is cached, since a table is opened several times."""
    from chardet import DEFAULT_MAX_BYTES, detect

    with _opened(path, name, "rb") as file:
        # chardet weighs only the first 16 KB, so a plain ASCII opening is skipped.
        blocks = dropwhile(lambda block: block.isascii() and 0 not in block, iter(partial(file.read, 2048), b""))
        content = next(blocks, b"") + file.read(DEFAULT_MAX_BYTES)
    return detect(content, compat_names=False, include_encodings=_ENCODINGS.split())["encoding"] or "utf-8"
