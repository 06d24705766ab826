"""The worked examples that go before a question. Their answers are the pool's, never those of what is scored."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from medqa_pipeline.core.items import LETTERS, Question
from medqa_pipeline.prompting.lots import Ring, lot
from medqa_pipeline.storage.items import SCHEMA as ITEMS
from medqa_pipeline.storage.items import question_of
from medqa_pipeline.storage.parquet import read_rows

_TEXTS = pa.list_(pa.string())
_TYPES = {"options": _TEXTS, "images": _TEXTS, "language_detected": pa.bool_(), "turns": ITEMS.field("turns").type}
SCHEMA = pa.schema([(name, _TYPES.get(name, pa.string())) for name in (*Question._fields, "key", "group")])
# What an example has in common with its question, at best and then at least: its kind, its language and its group.
_LIKENESS = (3, 2, 1, 0)


class Example(NamedTuple):
    question: Question
    key: str

    def answer(self, as_text: bool) -> str:
        """Its letters, or with `as_text` the options that they stand for."""
        if not self.question.options:
            return self.key
        letters = self.key.split(",")
        return ", ".join([self.question.options[LETTERS.index(one)] for one in letters] if as_text else letters)


@dataclass
class Pool:
    """`examples` and `images` are files. A paper's `fixed` examples keep their order, and agree with a question `by` a stratum."""

    examples: Path
    images: Path
    shots: int
    seed: int
    fixed: bool
    by: str | None

    @cached_property
    def _alike(self) -> dict[tuple[object, ...], Ring[Example]]:
        lots: dict[tuple[object, ...], list[tuple[bytes, Example]]] = defaultdict(list)
        for place, row in enumerate(read_rows(self.examples)):
            question = question_of(row | {"question": row["text"]})
            own = place.to_bytes(8) if self.fixed else lot(self.seed, question.as_stated())
            for likeness in _LIKENESS:
                lots[_traits(question, row["group"])[:likeness]].append((own, Example(question, row["key"])))
        return {traits: Ring(some) for traits, some in lots.items()}

    def draw(self, question: Question, group: str | None) -> tuple[list[Example], bool]:
        """Its examples, and whether all are of its own kind, language and group. Others fill up what those lack."""
        start = b"" if self.fixed else lot(self.seed, question.as_stated())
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
