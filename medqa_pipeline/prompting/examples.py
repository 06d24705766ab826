"""Few-shot examples: drawing them for a question, and leaving out those that could give away a scored key."""

import hashlib
import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import orjson
import pyarrow as pa

from medqa_pipeline.core.items import LETTERS, Item, Question
from medqa_pipeline.storage.items import SCHEMA as ITEMS
from medqa_pipeline.storage.items import question_of
from medqa_pipeline.storage.parquet import read_rows

T = TypeVar("T")
_TEXTS = pa.list_(pa.string())
_TYPES = {"options": _TEXTS, "images": _TEXTS, "language_detected": pa.bool_(), "turns": ITEMS.field("turns").type}
SCHEMA = pa.schema([(name, _TYPES.get(name, pa.string())) for name in (*Question._fields, "key", "group")])
# What an example has in common with its question, at best and then at least: its kind, its language and its group.
_LIKENESS = (3, 2, 1, 0)
# A shorter stem, such as "Which of these is true?", may stand before many different questions.
_TELLING_STEM = 80
# "23.", "(23)", "Q23:", "Question 23 -", "第23题", or a bare number before a capital; not "60-year-old" or "2.5 mg".
_NUMBERING = re.compile(
    r"^\W{0,4}(?:(?i:q|question|item|no|nr|pregunta|frage|questão|問題?|问题|第|문제)\W{0,3})?\d{1,5}(?:[.-]\d{1,3})?[a-z]?"
    r"(?: ?[.):\]、题題](?!\d)| ?[-\u2013\u2014]\s|\s+(?=[A-Z¿]))"
)
# A heading such as "Cardiology:" or "[MIR 2019]" may stand before a copy, and a note in brackets or an order after it.
_BREAK = re.compile(r"[.:?()\[\]\n。]| [-\u2013\u2014] ")
_LONGEST_ADDITION = 60
_SHORTEST_COPY = 30
Stem = tuple[str, tuple[str, ...]]


def seeded_hash(seed: int, *content: Any) -> bytes:
    """Return a random but repeatable sort key. It goes by content, so editing one question leaves the others' alone."""
    return hashlib.sha256(orjson.dumps([str(seed), content], tuple)).digest()


class HashRing(Generic[T]):
    """A consistent-hash ring: adding or removing a value changes only its neighbours' draws."""

    def __init__(self, pairs: Iterable[tuple[bytes, T]]) -> None:
        by_hash = dict(pairs)
        self._hashes = sorted(by_hash)
        self._values = [by_hash[own] for own in self._hashes]

    def after(self, start: bytes) -> Iterator[T]:
        """Yield each value once, starting after this hash."""
        first, count = bisect_right(self._hashes, start), len(self._hashes)
        return (self._values[(first + n) % count] for n in range(count))


class Example(NamedTuple):
    question: Question
    key: str

    def answer(self, as_text: bool) -> str:
        """Return its letters or, with `as_text`, the options that they stand for."""
        if not self.question.options:
            return self.key
        letters = self.key.split(",")
        return ", ".join([self.question.options[LETTERS.index(one)] for one in letters] if as_text else letters)


@dataclass
class Pool:
    """The examples to draw from; `examples` and `images` are files.

    A paper's `fixed` examples keep their order. `by` names a stratum that an example should share with its question.
    """

    examples: Path
    images: Path
    shots: int
    seed: int
    fixed: bool
    by: str | None

    @cached_property
    def _alike(self) -> dict[tuple[object, ...], HashRing[Example]]:
        hashed: dict[tuple[object, ...], list[tuple[bytes, Example]]] = defaultdict(list)
        for place, row in enumerate(read_rows(self.examples)):
            question = question_of(row | {"question": row["text"]})
            own = place.to_bytes(8) if self.fixed else seeded_hash(self.seed, question.as_stated())
            for likeness in _LIKENESS:
                hashed[_traits(question, row["group"])[:likeness]].append((own, Example(question, row["key"])))
        return {traits: HashRing(some) for traits, some in hashed.items()}

    def draw(self, question: Question, group: str | None) -> tuple[list[Example], bool]:
        """Return a question's examples, and whether all are of its own kind, language and group."""
        start = b"" if self.fixed else seeded_hash(self.seed, question.as_stated())
        chosen: dict[Example, int] = {}
        for likeness, example in self._candidates(_traits(question, group), start):
            chosen.setdefault(example, likeness)
            if len(chosen) == self.shots:
                break
        return list(chosen), set(chosen.values()) == {_LIKENESS[0]}

    def _candidates(self, traits: tuple[object, ...], start: bytes) -> Iterator[tuple[int, Example]]:
        for likeness in _LIKENESS:
            ring = self._alike.get(traits[:likeness])
            examples: Iterable[Example] = ring.after(start) if ring else ()
            yield from ((likeness, example) for example in examples)


def _traits(question: Question, group: str | None) -> tuple[object, ...]:
    return bool(question.options), question.language, group


def leaking_examples(pool: list[Item], scored: Iterable[Item]) -> dict[str, str]:
    """Return, by id, the pool's items that could give away a scored one, and what they share with it."""
    seen = _ScoredIndex(scored)
    found = {item.item_id: what for item in pool if (what := seen.shared_with(item))}
    clusters = {item.cluster: found[item.item_id] for item in pool if item.item_id in found}
    return {item.item_id: clusters[item.cluster] for item in pool if item.cluster in clusters} | found


class _ScoredIndex:
    def __init__(self, items: Iterable[Item]) -> None:
        self._options: dict[Stem, set[str]] = defaultdict(set)
        self._trimmed: dict[Stem, set[str]] = defaultdict(set)
        self._pairs: dict[str | None, bool] = defaultdict(bool)
        self._cases, self._contexts, self._images = set[str | None](), set[str](), set[str]()
        self._openings: dict[str, bool] = defaultdict(bool)
        for item in items:
            self._openings[_opening(item.question)] |= bool(item.question.turns)
            options = set(map(_bare, item.question.options))
            whole, trimmed = _stems(item.question)
            for index, stems in ((self._options, whole), (self._trimmed, trimmed)):
                for stem in stems:
                    index[stem] |= options
            self._pairs[item.pair_id] |= item.pair_id != item.item_id
            self._cases.add(item.case_id)
            self._contexts.add(_bare(item.question.context))
            self._images.update(item.question.images)

    def shared_with(self, item: Item) -> str | None:
        question, own = item.question, set(map(_bare, item.question.options))
        whole, trimmed = _stems(question)
        for index, stems in ((self._options, whole | trimmed), (self._trimmed, whole)):
            for stem in stems:
                options = index.get(stem)
                if options is not None and (own & options or not (own and options) or len(stem[0]) >= _TELLING_STEM):
                    return "a question"
        # Without a stated pair an item's own id stands in, and two files may well both count from 1.
        if item.pair_id in self._pairs and (self._pairs[item.pair_id] or item.pair_id != item.item_id):
            return "a translation"
        if (opening := _opening(question)) in self._openings and (question.turns or self._openings[opening]):
            return "a conversation"
        context = _bare(question.context)
        if (item.case_id and item.case_id in self._cases) or (context and context in self._contexts):
            return "a case"
        return None if self._images.isdisjoint(question.images) else "an image"


def _opening(question: Question) -> str:
    """Return the user's first turn, which a conversation shares with its own continuations."""
    return _bare(next((content for role, content in question.turns if role == "user"), question.text))


def _stems(question: Question) -> tuple[set[Stem], set[Stem]]:
    """Return the question's text with and without its numbering, and then without a short opening or ending."""
    parts = [unicodedata.normalize("NFKC", part) for part in (question.context, question.text) if part]
    text = "\n".join(_NUMBERING.sub("", part) for part in parts).strip()
    starts = [0, *(match.end() for match in _BREAK.finditer(text, 0, _LONGEST_ADDITION))][:5]
    ends = [*(match.start() for match in _BREAK.finditer(text, max(0, len(text) - _LONGEST_ADDITION))), len(text)][-4:]
    whole = {_bare(text), _bare("".join(parts))}
    trimmed = {_bare(text[start:end]) for start in starts for end in ends} - whole
    return (
        {(stem, question.images) for stem in whole},
        {(stem, question.images) for stem in trimmed if len(stem) >= _SHORTEST_COPY},
    )


def _bare(text: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())
