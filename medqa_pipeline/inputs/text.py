"""A file's bytes as text, whether it holds questions, replies or a corpus."""

import bz2
import codecs
import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from medqa_pipeline.core.errors import InputError

COMPRESSIONS: dict[str, Callable[..., Any]] = {".bz2": bz2.open, ".gz": gzip.open}
_CANDIDATES = (
    "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 "
    "cp1252 mac-roman cp1250 cp1251 cp1253 cp1254 cp1255 cp1256 cp932 gb18030 big5 cp949"
)
# A few accents or curly quotes fit several encodings almost equally, and Western ones are the most common.
_PRIOR = {"cp1252": 1.3, "mac-roman": 1.29}


@contextmanager
def open_text(path: Path, name: str, encoding: str | None = None) -> Iterator[TextIO]:
    """`name` says how the file is compressed, and stands in messages. Line ends are left as they are."""
    opener = partial(COMPRESSIONS.get(Path(name).suffix.lower(), open), path)
    try:
        "text".encode(encoding or "utf-8")
    except LookupError:
        raise InputError(f'{name}: the encoding "{encoding}" is unknown\n  Write one such as "cp1252".') from None
    try:
        encoding = codecs.lookup(encoding or _detected(opener)).name
        with opener("rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline="") as file:
            yield file
    except UnicodeError:
        raise InputError(f"{name} is not all {encoding} text\n  Save it as UTF-8, or state its `encoding`.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} cannot be read: {error}\n  Fetch or save it again.") from None


def announcement(file: TextIO, name: str) -> str | None:
    """Unless the file is Unicode, what it is read as, with a line by which a person can tell if that is right."""
    if file.encoding.startswith(("utf", "ascii")):
        return None
    number, line = next(((n, line) for n, line in enumerate(file, 1) if not line.isascii()), (1, ""))
    file.seek(0)
    before = re.split(r"[^\0-\x7f]", line, maxsplit=1)[0]
    shown = (before[-40:] + line[len(before) :][:60]).strip()
    return f'{name} was read as {file.encoding}, and line {number} has "{shown}"; if that is wrong, set `encoding`'


def _detected(opener: Callable[..., Any]) -> str:
    import chardet

    with opener("rb") as file:
        # Only what is not ASCII tells encodings apart, and it may lie far behind a base64 image.
        pieces = enumerate(iter(partial(file.readline, 2048), b""))
        sample = b"".join(islice((piece for n, piece in pieces if not n or not piece.isascii() or 0 in piece), 200))
    found = chardet.detect_all(sample, ignore_threshold=True, compat_names=False, include_encodings=_CANDIDATES.split())
    return max(found, key=lambda one: one["confidence"] * _PRIOR.get(one["encoding"] or "", 1))["encoding"] or "utf-8"
