"""Which option a passage restates in nearly its words. What sets an option apart from the others decides."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from string import ascii_uppercase

from medqa_pipeline.grading.reader.markup import plain

_TOKEN = re.compile(r"\d+(?:[.,]\d+)?|[^\W\d]+")
_GLOSS = re.compile(r"\([^()]*\)")
# The share of an option that the passage must have, and of what the passage adds to the question that the option must.
_RECALL, _PRECISION = 0.6, 0.4
# How much more the passage must have of what only this option says, than of what only a rival says.
_MARGIN = 0.3
_SHORTEST_MISSPELT = 7


def restated_option(passage: str, options: Sequence[str], question: str) -> str | None:
    ours, theirs = _terms(passage), [_terms(option) for option in options[:26]]
    every = frozenset().union(*theirs)
    # A word that is one option's to the letter is no misspelling of another's.
    loose = ours - every
    said = {term for term in every if term in ours or any(_alike(term, word) for word in loose)}
    news = _terms(_GLOSS.sub("", passage)) - _terms(question)
    for letter, own in zip(ascii_uppercase, theirs, strict=False):
        if _share(own, said) < _RECALL:
            continue
        rivals = [other for other in theirs if other is not own] + [own] * (theirs.count(own) > 1)
        extra = {word for word in news if not any(_alike(term, word) for term in own)}
        precise = _weight(own & said) >= _PRECISION * (_weight(own & said) + _weight(extra))
        if precise and all(_is_nearer(own, rival, said) for rival in rivals) and not _conflict(own - said, extra):
            return letter
    return None


def _is_nearer(own: frozenset[str], rival: frozenset[str], said: set[str]) -> bool:
    if own < rival:
        return not said & (rival - own)
    return _share(own - rival, said) - _share(rival - own, said) >= _MARGIN


def _conflict(unsaid: frozenset[str], extra: set[str]) -> bool:
    """Another number, or a word with another prefix: "hypokalaemia" for "hyperkalaemia"."""
    return any(
        (term[0].isdigit() and word[0].isdigit()) or (term[-6:] == word[-6:] and term[:4] != word[:4])
        for term in unsaid
        for word in extra
    )


def _share(terms: frozenset[str], said: set[str]) -> float:
    return _weight(terms & said) / (_weight(terms) or 1)


def _weight(terms: frozenset[str] | set[str]) -> int:
    """Longer words are rarer, and so say more."""
    return sum(1 if len(term) < 4 and term.islower() else min(max(len(term), 5), 10) for term in terms)


@lru_cache(maxsize=1024)
def _terms(text: str) -> frozenset[str]:
    """Numbers, abbreviations, and words without their accents."""
    letters = "".join(mark for mark in unicodedata.normalize("NFD", plain(text)) if not unicodedata.combining(mark))
    found = _TOKEN.findall(letters)
    return frozenset(term if len(term) < 4 and term.isupper() else term.lower().replace("y", "i") for term in found)


def _alike(term: str, other: str) -> bool:
    """Equal but for an ending or a letter. "Nephritis" is not like "nephrosis"."""
    stem = max(5, len(term) - 2, len(other) - 2)
    return term == other or (not term[0].isdigit() and (term[:stem] == other[:stem] or one_letter_apart(term, other)))


def one_letter_apart(first: str, second: str) -> bool:
    """A changed letter, or an added first one, often makes another word: adduction, asymmetric."""
    short, long = sorted((first, second), key=len)
    if not _SHORTEST_MISSPELT <= len(short) == len(long) - 1:
        return False
    return any(long[:at] + long[at + 1 :] == short for at in range(2, len(long) - 1))
