"""Which would-be examples could give away something that is scored."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from medqa_pipeline.core.items import Item, Question

# A shorter stem, such as "Which of these is true?", may stand before many different questions.
_TELLING_STEM = 80
Stem = tuple[str, tuple[str, ...]]


def leaks(pool: list[Item], scored: Iterable[Item]) -> dict[str, str]:
    """By id, what an item of the pool shares with the scored ones: a question, a translation, a case or an image."""
    seen = _Seen(scored)
    found = {item.item_id: what for item in pool if (what := seen.shared_with(item))}
    clusters = {item.cluster: found[item.item_id] for item in pool if item.item_id in found}
    return {item.item_id: clusters[item.cluster] for item in pool if item.cluster in clusters} | found


class _Seen:
    def __init__(self, items: Iterable[Item]) -> None:
        self._options: dict[Stem, set[str]] = defaultdict(set)
        self._pairs: dict[str | None, bool] = defaultdict(bool)
        self._cases, self._contexts, self._images = set[str | None](), set[str](), set[str]()
        for item in items:
            self._options[_stem(item.question)].update(map(_bare, item.question.options))
            self._pairs[item.pair_id] |= item.pair_id != item.item_id
            self._cases.add(item.case_id)
            self._contexts.add(_bare(item.question.context))
            self._images.update(item.question.images)

    def shared_with(self, item: Item) -> str | None:
        question, stem = item.question, _stem(item.question)
        if (options := self._options.get(stem)) is not None:
            own = set(map(_bare, question.options))
            if own & options or not (own and options) or len(stem[0]) >= _TELLING_STEM:
                return "a question"
        # Without a stated pair an item's own id stands in, and two files may well both count from 1.
        if item.pair_id in self._pairs and (self._pairs[item.pair_id] or item.pair_id != item.item_id):
            return "a translation"
        context = _bare(question.context)
        if (item.case_id and item.case_id in self._cases) or (context and context in self._contexts):
            return "a case"
        return None if self._images.isdisjoint(question.images) else "an image"


def _stem(question: Question) -> Stem:
    return _bare(question.context + question.text), question.images


def _bare(text: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())
