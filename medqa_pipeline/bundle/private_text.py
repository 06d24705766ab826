"""Finding a private benchmark's questions where they were copied: in another table, in examples or in a corpus."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from medqa_pipeline.benchmarks import Benchmark
from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.bundle.portable import strings_in
from medqa_pipeline.core.errors import MedqaError
from medqa_pipeline.core.items import Question, RubricKey
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.inputs.workbooks import sheets_of

_INDEXED_WORDS = 8
# A shorter text may be a stock phrase ("What is the most likely diagnosis?"), so it counts only with its options.
_DISTINCTIVE_BYTES = 60


class _Wanted(NamedTuple):
    """A question is present if all of its `parts` are."""

    benchmark: str
    parts: tuple[str, ...]


class QuestionIndex:
    """Questions by their first words, so that a search takes time in proportion to the text. Case and spacing aside."""

    def __init__(self) -> None:
        self._by_length: dict[int, dict[tuple[str, ...], set[_Wanted]]] = defaultdict(lambda: defaultdict(set))
        self._public: set[_Wanted] = set()

    def add(self, benchmark: str, question: Question) -> None:
        words = _words(max(question.context, question.text, *(turn.content for turn in question.turns), key=len))
        parts = [_joined(words)]
        if len(parts[0].encode()) < _DISTINCTIVE_BYTES:
            if not (words and question.options):
                return
            parts += [_joined(_words(option)) for option in question.options]
        start = tuple(words[:_INDEXED_WORDS])
        self._by_length[len(start)][start].add(_Wanted(benchmark, tuple(parts)))

    def allow(self, question: Question) -> None:
        """Stop looking for what a public benchmark also asks."""
        texts = [*question.earlier_texts, question.context, question.text, *question.options]
        self._public.update(self._search("\n".join(texts)))

    def quoted_in(self, text: str) -> str | None:
        """Return the name of a private benchmark that the text quotes."""
        return min((found.benchmark for found in self._search(text) if found not in self._public), default=None)

    def _search(self, text: str) -> Iterator[_Wanted]:
        words = _words(text)
        whole = _joined(words)
        for length, index in self._by_length.items():
            for start in filter(index.__contains__, zip(*(words[n:] for n in range(length)), strict=False)):
                yield from (wanted for wanted in index[start] if all(part in whole for part in wanted.parts))


def questions_in(reader: Benchmark, snapshot: Snapshot) -> Iterator[Question]:
    """Yield its questions, and each earlier turn and criterion as one: a conversation's last turn may be just "Yes".

    Rows that cannot be read are skipped, since the benchmark may never have passed its checks.
    """
    with suppress(MedqaError):
        contents = reader.read(snapshot)
        for row in contents.rows:
            with suppress(RowError, KeyError, TypeError, AttributeError):
                item = contents.item(row)
                if reader.keeps(item):
                    yield item.question
                    criteria = [one.text for one in item.key.criteria] if isinstance(item.key, RubricKey) else []
                    for text in (*item.question.earlier_texts, *criteria):
                        yield Question(text, (), item.question.language)


def rows_in(reader: Benchmark, snapshot: Snapshot) -> Iterator[str]:
    """The text of every row of a user's table, with the columns, rows and sheets that are not asked."""
    if workbooks := [name for name in snapshot.data_files if is_workbook(name)]:
        for name in workbooks:
            with sheets_of(snapshot.path(name), name) as sheets:
                for rows in sheets.values():
                    yield from ("\n".join(strings_in(cells)) for _, cells in rows())
    elif not reader.hub:
        yield from ("\n".join(strings_in(dict(row.cells))) for row in reader.read(snapshot).rows)


def is_workbook(name: str) -> bool:
    return name.lower().endswith((".xlsx", ".xlsm"))


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _joined(words: Iterable[str]) -> str:
    return f" {' '.join(words)} "
