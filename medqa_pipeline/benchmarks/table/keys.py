"""Reading an answer key as option letters."""

import re
import unicodedata
from collections.abc import Sequence

from medqa_pipeline.benchmarks.table.options import LABEL, Options, listing_in
from medqa_pipeline.core.items import LETTERS

_SEPARATORS = re.compile(r"\s*(?:[,;/|&+、]|\band\b)\s*|\s+")
_LABEL = re.compile(r"[(\[]?['\"]?(\w{1,2})['\"]?[)\].:]?")
_LABELLED_TEXT = re.compile(r"\(?(\w{1,2})\s*[).:\-]\s*(.+)", re.DOTALL)
_ANSWER_IS = re.compile(r"(?i)^(?:the )?(?:correct )?answer(?: is:?|:)\s*")
_ONLY_LABELS = re.compile(
    r"(?i)(?:option )?[(\[]*['\"]?[a-j]['\"]?[).\]]*(?:(?:\s*[,;/|&+、]\s*|\s+and\s+|\s+)\(?['\"]?[a-j]['\"]?[).\]]*)*"
)


def by_label(key: str, options: Sequence[str], labels: Sequence[str] = LETTERS) -> str | None:
    """Read a key such as `c`, `(C)`, `Option C`, `A,C` or `C.

    Sarcoidosis`. Returns None if it is not the options' labels.
    """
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
    """Return the letter of the one option that has this text."""
    plain, lettered = _plain(key), dict(zip(LETTERS, options, strict=False))
    alike = [letter for letter, text in lettered.items() if _plain(text) == plain]
    found = [letter for letter in alike if lettered[letter] == key] or alike
    return found[0] if len(found) == 1 else None


def by_index(key: str, options: Sequence[str], base: int) -> str | None:
    return by_label(re.sub(r"\.0+\b", "", key), options, [str(base + n) for n in range(len(options))])


def both_ways(key: str, options: Options) -> tuple[str | None, str | None]:
    """Return the option letters that the key gives if it is read as labels, and if it is read as an option's text."""
    texts, bare = options.texts, _ANSWER_IS.sub("", key)
    labelled = by_label(bare, texts, options.labels) or by_label(bare, texts, options.other_labels)
    in_place = options.written is not texts and not options.reordered and len(options.written) == len(texts)
    worded = by_text(key, texts) or (by_text(key, options.written) if in_place else None)
    if not labelled and not worded:
        if re.fullmatch(r"[A-Z]{2,10}|[a-z]{2,10}", key) and list(key) == sorted(set(key)):
            labelled = by_label(",".join(key), texts, options.labels)
        elif LABEL.match(key):
            parts = re.split(r"[\s,;]+(?=\(?\w[.:)]\s)", key)
            each = [by_label(part, texts, options.labels) for part in parts]
            labelled = joined(each)
    return labelled, worded


def joined(letters: Sequence[str | None]) -> str | None:
    """Return several options' letters as one key, or None if one of them is unknown."""
    return ",".join(sorted(set(filter(None, letters)))) if letters and all(letters) else None


def label_and_text(key: str) -> tuple[str, str] | None:
    """Split a key such as `b) Phrenic nerve`. None if it has no label, or several."""
    label = LABEL.match(key)
    if not label or re.match(r"[A-Z]\. ?[a-z]", key) or re.search(r"[\s,;]\(?\w[:)]\s", key) or listing_in(f"?\n{key}"):
        return None
    return label["letter"] or label["number"], key[label.end() :]


def looks_like_label(key: str) -> bool:
    """Return whether the key looks like `C`, `(c)`, `A, C` or `c) Gout`."""
    key = _ANSWER_IS.sub("", unicodedata.normalize("NFKC", key))
    if _ONLY_LABELS.fullmatch(key) or re.fullmatch("(?=.)A?B?C?D?E?", key):
        return True
    return bool(re.match(r"\(?[A-Ja-j][.:)]\s", key) and label_and_text(key))


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".")
