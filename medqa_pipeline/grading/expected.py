"""What a right open answer must say, given its key and what the question already says."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from medqa_pipeline.grading.clauses import clauses, kind_of, question_words
from medqa_pipeline.grading.languages.clinical import CLOSED
from medqa_pipeline.grading.reader.markup import plain
from medqa_pipeline.grading.words import Word
from medqa_pipeline.grading.words import words as words_of


class Expected(NamedTuple):
    """One way to answer a question rightly."""

    words: list[Word]
    # The key's terms that the question does not already give.
    needed: list[Word]
    # The question's terms, less those that it offers to choose from.
    given: frozenset[str]
    offered: frozenset[str]

    @property
    def terms(self) -> set[str]:
        return {word.term for word in self.words if word.term}

    @property
    def kinds(self) -> set[str]:
        return {kind for word in self.needed if (kind := kind_of(word.term))}

    @property
    def is_closed(self) -> bool:
        """Whether all its rivals are known, as those of "left" or "axial" are, or were offered by the question."""
        return all(word.term in self.offered or kind_of(word.term) in CLOSED for word in self.needed)


@lru_cache(maxsize=256)
def expectations(key: str, question: str, language: str) -> list[Expected]:
    asked = question_words(question, language)
    offered = _offered(asked)
    given = frozenset(word.term for word in asked if word.term) - offered
    found = []
    for variant in _variants(plain(key)):
        words = [word for clause in clauses(variant, language, asked) for word in clause.words]
        terms = [word for word in words if word.role == "term"] or [word for word in words if word.term]
        needed = [word for word in terms if word.term not in given or word.denied] or terms
        found.append(Expected(words, needed, given, offered))
    return [*found, *_shorter(found[0], asked)]


def _shorter(whole: Expected, asked: list[Word]) -> Iterator[Expected]:
    """ "Frontal" says which lobe, "X-ray" which modality and "right" which side, whatever else the key holds."""
    if "lobe" in whole.kinds:
        yield whole._replace(needed=[word for word in whole.needed if word.term != "lobe"])
    if "modality" in whole.kinds and any(word.text == "modality" for word in asked):
        unasked = ("region", "projection", "plane")
        yield whole._replace(needed=[word for word in whole.needed if kind_of(word.term) not in unasked])
    for first, second in pairwise(asked):
        of_kind = [word for word in whole.needed if kind_of(word.term) == second.term]
        if first.text in ("which", "what") and second.term in CLOSED and len(of_kind) == 1 < len(whole.needed):
            yield whole._replace(words=of_kind, needed=of_kind)


def _variants(key: str) -> Iterator[str]:
    """What stands in brackets is a gloss, and either word of "viral/inflammatory" will do."""
    yield key
    if (bare := re.sub(r" \([^()]*\)\W*\Z", "", key)) != key:
        yield bare
    if pair := re.fullmatch(r"\s*([^\W\d]{5,})/([^\W\d]{5,})\W*", key):
        yield from pair.groups()


def _offered(asked: list[Word]) -> frozenset[str]:
    """The terms of "liver, spleen or kidney" and "on the left or the right"."""
    if not any(word.role == "either" for word in asked):
        return frozenset()
    run = [word for word in asked if word.role in ("term", "either", "comma")]
    offered = set()
    for at, word in enumerate(run):
        before, after = ("" if at == 0 else run[at - 1].role), ("" if at + 1 == len(run) else run[at + 1].role)
        if word.term and ("either" in (before, after) or before == after == "comma"):
            offered.add(word.term)
    kinds = {kind_of(term) for term in offered} - {None}
    return frozenset(offered | {word.term for word in run if word.term and kind_of(word.term) in kinds})


def initials_in(text: str, key: str, language: str) -> str | None:
    """A long name's initials, if the text has them in capitals and they are not known to mean something else."""
    names = [name for name in key.lower().split() if name not in ("of", "the")]
    initials = "".join(name[0] for name in names)
    if not (3 <= len(names) <= 5 and all(name.isalpha() and len(name) > 3 for name in names)):
        return None
    is_new = [word.text for word in words_of(initials, language) if not kind_of(word.term)] == [initials]
    return initials if is_new and re.search(rf"\b{initials.upper()}\b", text) else None
