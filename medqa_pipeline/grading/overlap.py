"""Exact match, token F1 and token recall, as papers on question answering compute them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from medqa_pipeline.grading.words import UNSPACED

# Punctuation goes, except where that would make another number of 2.5 or -18.
_PUNCTUATION = re.compile(r"(?!(?<=[0-9])[.,/](?=[0-9])|(?<!\w)-(?=[0-9]))[^\w\s<>≤≥]|_")
_TOKEN = re.compile(rf"[{UNSPACED}\u30a0-\u30ff]|[^\s{UNSPACED}\u30a0-\u30ff]+")


class Overlap(NamedTuple):
    exact_match: float = 0.0
    token_f1: float = 0.0
    token_recall: float = 0.0


def overlap(answer: str, keys: Iterable[str]) -> Overlap:
    """Each figure is the best over the accepted keys."""
    found = _tokens(answer)
    return Overlap(*map(max, zip(*(_overlap(found, _tokens(key)) for key in keys), strict=True)))


def _overlap(found: list[str], expected: list[str]) -> Overlap:
    shared = sum((Counter(found) & Counter(expected)).values())
    if not shared:
        return Overlap()
    return Overlap(float(found == expected), 2 * shared / (len(found) + len(expected)), shared / len(expected))


def _tokens(text: str) -> list[str]:
    tokens = _TOKEN.findall(_PUNCTUATION.sub("", unicodedata.normalize("NFC", text.lower())))
    return [token for token in tokens if token not in ("a", "an", "the")] or tokens
