"""Telling a text file's encoding, or saying that it cannot be told."""

import codecs
import re
from pathlib import Path

from medqa_pipeline.core.errors import InputError

WESTERN = "cp1252"
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
]
# What other encodings look like when read as Windows-1252: unassigned bytes, runs of accents, UTF-8's pairs,
# characters that Western text hardly uses, and symbols or accented capitals inside a word.
_NOT_WESTERN = re.compile(
    r"\ufffd|[\xc0-\xff]{4}|[ÂÃ][\x80-\xbf€-™]|â€|[ŽžŠšƒˆ˜‰‹›¤¦¨¯¸ÐðÞþ]"
    r"|[a-z][\xa1-\xa9\xab\xac\xb1\xb3\xb6\xb9\xbb-\xd6\xd8-\xde‚„†‡][a-z]"
)
_DASH_IN_WORD = re.compile(r"[a-z][–—][a-z]\b")


def encoding_of(path: Path, name: str, stated: str | None = None) -> str:
    if stated:
        try:
            codec = codecs.lookup(stated).name
        except LookupError:
            raise InputError(f'{name}: the encoding "{stated}" is unknown\n  Write one such as "cp1252".') from None
        return "utf-8-sig" if codec == "utf-8" else codec
    with path.open("rb") as file:
        start = file.read(4096)
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    if start.count(0) > len(start) // 10:
        return "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    beyond_ascii = _lines_beyond_ascii_unless_utf8(path)
    if not beyond_ascii:
        return "utf-8"
    for number, line in beyond_ascii:
        text = line.decode(WESTERN, errors="replace")
        if _NOT_WESTERN.search(text) or _DASH_IN_WORD.search(text):
            raise _cannot_tell(name, number, b"".join(line for _, line in beyond_ascii))
    return WESTERN


def _lines_beyond_ascii_unless_utf8(path: Path) -> list[tuple[int, bytes]]:
    lines: list[tuple[int, bytes]] = []
    valid = True
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.isascii():
                if len(lines) < 2000:
                    lines.append((number, line[-10_000:]))
                try:
                    line.decode()
                except UnicodeDecodeError:
                    valid = False
    return [] if valid else lines


def _cannot_tell(name: str, line: int, sample: bytes) -> InputError:
    from charset_normalizer import from_bytes

    best = from_bytes(sample).best()
    likely = f', perhaps `encoding = "{best.encoding}"`' if best else ""
    return InputError(
        f"{name}, line {line}: the file is not all UTF-8, and its encoding cannot be told for sure\n"
        f"  Save it as UTF-8, or state its `encoding`{likely}."
    )
