"""Reading an answer key as option letters."""

import re
import unicodedata
from collections.abc import Sequence

from medqa_pipeline.core.items import LETTERS

_SEPARATORS = re.compile(r"\s*(?:[,;/|&+、]|\band\b)\s*|\s+")
_LABEL = re.compile(r"[(\[]?['\"]?(\w{1,2})['\"]?[)\].:]?")
_LABELLED_TEXT = re.compile(r"\(?(\w{1,2})\s*[).:\-]\s*(.+)", re.DOTALL)


def by_label(key: str, options: Sequence[str], labels: Sequence[str] = LETTERS) -> str | None:
    """Reads `c`, `(C)`, `Option C`, `A,C` and `C. Sarcoidosis`. None if the key is not the options' labels."""
    letters = {label.casefold(): letter for label, letter in zip(labels[: len(options)], LETTERS, strict=False)}
    key = key.casefold().removeprefix("option ").strip()
    if key in letters:
        return letters[key]
    parts = [_LABEL.fullmatch(part) for part in _SEPARATORS.split(unicodedata.normalize("NFKC", key)) if part]
    if parts and all(part and part[1] in letters for part in parts):
        return ",".join(sorted({letters[part[1]] for part in parts if part}))
    labelled = _LABELLED_TEXT.fullmatch(key)
    if labelled and labelled[1] in letters:
        letter = letters[labelled[1]]
        return letter if _plain(options[LETTERS.index(letter)]) == _plain(labelled[2]) else None
    return None


def by_text(key: str, options: Sequence[str]) -> str | None:
    """The letter of the one option that has this text."""
    plain, lettered = _plain(key), dict(zip(LETTERS, options, strict=False))
    alike = [letter for letter, text in lettered.items() if _plain(text) == plain]
    found = [letter for letter in alike if lettered[letter] == key] or alike
    return found[0] if len(found) == 1 else None


def by_index(key: str, options: Sequence[str], base: int) -> str | None:
    return by_label(re.sub(r"\.0+\b", "", key), options, [str(base + n) for n in range(len(options))])


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".")
