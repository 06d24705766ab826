"""Which would-be examples could give away something that is scored."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from medqa_pipeline.core.items import Item, Question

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


def leaks(pool: list[Item], scored: Iterable[Item]) -> dict[str, str]:
    """By id, what an item of the pool shares with the scored ones: a question, a conversation, a case or the like."""
    seen = _Seen(scored)
    found = {item.item_id: what for item in pool if (what := seen.shared_with(item))}
    clusters = {item.cluster: found[item.item_id] for item in pool if item.item_id in found}
    return {item.item_id: clusters[item.cluster] for item in pool if item.cluster in clusters} | found


class _Seen:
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
    """The user's first turn, which a conversation shares with its own continuations."""
    return _bare(next((content for role, content in question.turns if role == "user"), question.text))


def _stems(question: Question) -> tuple[set[Stem], set[Stem]]:
    """Its context and text, with and without their numbering; and those without a short opening or ending."""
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
