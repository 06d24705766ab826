"""Finding the item that a saved reply answers, and the order that its options were shown in."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.importers.saved import SavedReply
from medqa_pipeline.storage.parquet import read_rows

_LOST = re.compile(r"[\s\x00-\x1f]+|_x00[01][0-9A-F]_")
_TYPESET = str.maketrans(dict.fromkeys("‘’", "'") | dict.fromkeys("“”", '"') | dict.fromkeys("‐–—−", "-"))
_AFTER_LABEL = "[.):\\]、]+"
_LETTERS = [*LETTERS, "AA"]
_NUMBERS = [str(number) for number in range(1, 28)]
# A question inside a longer text is found by its first characters. A very short one needs options to vouch for it.
_OPENINGS = (40, 10, 4)
_CONTEXT_ENDING = 50


class ShownOptions(NamedTuple):
    """How an item's options were shown to the model. `order[place]` is the item's option that stood there."""

    order: list[int]
    numbered: bool = False


def normalised(text: str) -> str:
    """Remove what spreadsheets and templates change: white space, control characters, and variant letters and marks."""
    return _LOST.sub("", unicodedata.normalize("NFKC", text)).translate(_TYPESET)


def as_listed(options: Sequence[str], listed: Sequence[str]) -> ShownOptions | None:
    """Return the order of `options` in `listed`, or None if they differ. Both are already normalised."""
    if sorted(options) != sorted(listed):
        return None
    order: list[int] = []
    for text in listed:
        order.append(next(n for n, option in enumerate(options) if option == text and n not in order))
    return ShownOptions(order)


def are_retyped(options: Sequence[str], listed: Sequence[str]) -> bool:
    """Return whether a letter means the same in both: as many options, none moved, and at least half unchanged."""
    if len(options) != len(listed):
        return False
    changed = [text for option, text in zip(options, listed, strict=True) if text != option]
    return len(changed) <= len(options) / 2 and not set(changed) & set(options)


def as_prompted(options: Sequence[str], prompt: str) -> ShownOptions | None:
    """Return the order in which the prompt lists just these options, each after its label; otherwise None."""
    longest_first = sorted(range(len(options)), key=lambda n: -len(options[n]))

    def orders(labels: Sequence[str], at: int, order: list[int]) -> Iterator[list[int]]:
        """Yield each possible order. Without white space, an option may run into the next label."""
        following = _label(labels[len(order)]).match(prompt, at)
        if len(order) == len(options):
            yield from [] if following else [order]
        elif following:
            # Of identical options, the first that is left.
            left = {options[n]: n for n in reversed(longest_first) if n not in order}
            for start, n in product(range(following.start(1) + 1, following.end() + 1), reversed(left.values())):
                if prompt.startswith(options[n], start):
                    yield from orders(labels, start + len(options[n]), [*order, n])

    for labels in (_LETTERS, _NUMBERS):
        for first in re.finditer(labels[0] + _AFTER_LABEL, prompt):
            for order in orders(labels, first.start(), []):
                return ShownOptions(order, labels is _NUMBERS)
    return None


@cache
def _label(label: str) -> re.Pattern[str]:
    return re.compile(rf"\W{{0,3}}(?:Option|Choice)?{label}({_AFTER_LABEL}\**)")


def lists_options(text: str) -> bool:
    return bool(re.search(rf"A{_AFTER_LABEL}.+B{_AFTER_LABEL}|^[(\[]?1{_AFTER_LABEL}.+2{_AFTER_LABEL}", text))


class NormalisedItem(NamedTuple):
    """An item's normalised text. Items that are equal in it are duplicates, which no reply can tell apart."""

    language: str
    question: str
    options: tuple[str, ...]
    context: str
    images: tuple[str, ...]


class Evidence(NamedTuple):
    """The evidence for a match, the strongest first, so that tuples compare by strength."""

    options_fit: bool
    own_id: bool
    language: bool
    context: int
    any_id: bool


class Match(NamedTuple):
    item: int
    evidence: Evidence
    shown: ShownOptions | None


class Matcher:
    """An index of a benchmark's items by id, by question and by the question's first characters."""

    def __init__(self, items: Path) -> None:
        self.items: list[NormalisedItem] = []
        self._by_item_id: dict[str, list[int]] = {}
        self._by_source_id, self._by_question = defaultdict(list), defaultdict(list)
        self._by_opening = defaultdict(set)
        columns = ["item_id", "source_id", "language", "question", "options", "context", "images", "system", "turns"]
        for n, item in enumerate(read_rows(items, columns)):
            question, options = normalised(item["question"]), tuple(map(normalised, item["options"]))
            # Many conversations end with the same words, so what comes before them tells them apart.
            before = [item["system"], *(turn["content"] for turn in item["turns"] or ()), item["context"]]
            context, images = normalised(" ".join(filter(None, before))), tuple(item["images"] or ())
            self.items.append(NormalisedItem(item["language"], question, options, context, images))
            self._by_item_id[item["item_id"]] = [n]
            self._by_source_id[item["source_id"]].append(n)
            self._by_question[question].append(n)
            if length := next((length for length in _OPENINGS[: 3 if options else 2] if len(question) >= length), 0):
                self._by_opening[question[:length]].add(question)

    def match(self, entry: SavedReply) -> list[Match] | str:
        """Return the items that fit the reply best, or the reason why none does."""
        if entry.unmatched:
            return entry.unmatched
        # pandas writes 7 as 7.0 in a column that has a gap.
        ids = entry.id, entry.id.removesuffix(".0")
        named = next(
            (known[own] for own in ids for known in (self._by_item_id, self._by_source_id) if own in known), []
        )
        texts = [text for text in map(normalised, entry.texts) if text]
        prompt, listed = normalised(entry.prompt), [normalised(option) for option in entry.options]
        reason = None
        for asked in self._candidates(texts) if texts or entry.is_log else [named]:
            own = [] if entry.is_log else [n for n in named if n in asked]
            judged = [self._weigh(entry, n, n in named, texts, prompt, listed) for n in own or asked]
            if matches := [match for match in judged if isinstance(match, Match)]:
                best = max(match.evidence for match in matches)
                return [match for match in matches if match.evidence == best]
            reason = reason or next(map(str, judged), None)
        if reason or entry.is_log or not entry.id:
            return reason or "its question is not the benchmark's"
        stated = entry.id[:80]
        return f"the question of id {stated} is not the benchmark's" if named else f"no item has the id {stated}"

    def _candidates(self, texts: list[str]) -> Iterator[list[int]]:
        """Yield the items whose question equals a text, else those inside one.

        The last comes first, as examples precede it.
        """
        if whole := [n for text in dict.fromkeys(texts) for n in self._by_question.get(text, ())]:
            yield whole
            return
        found = [
            (len(text) - start - len(question), start, question)
            for text in texts
            for length in _OPENINGS
            for start in range(len(text) - length + 1)
            for question in self._by_opening.get(text[start : start + length], ())
            if text.startswith(question, start)
        ]
        yield from (self._by_question[question] for _, _, question in sorted(found))

    def _weigh(
        self, entry: SavedReply, n: int, is_named: bool, texts: list[str], prompt: str, listed: list[str]
    ) -> Match | str:
        """Return the evidence that the reply is to item `n`, or the reason why it is not."""
        item, own_id = self.items[n], is_named and not entry.is_log
        _, question, after = prompt.rpartition(item.question)
        shown = as_listed(item.options, listed) if listed else None
        if item.options and (shown or not listed) and not (entry.likelihoods and listed):
            # A solver may have shuffled the options that the data set lists.
            shown = as_prompted(item.options, after) or as_prompted(item.options, question) or shown
        # What looks like a question inside a longer text may be another question's option.
        others_listed = lists_options(after if item.question in texts else prompt)
        options_fit = shown is not None or not (listed or entry.likelihoods or (item.options and others_listed))
        if not options_fit and not (own_id and are_retyped(item.options, listed)):
            return "its options are not the benchmark's"
        words = "".join([*texts, prompt])
        context = sum(bool(part) and part in words for part in (item.context, item.context[-_CONTEXT_ENDING:]))
        # One question is often put to many images or cases.
        is_doubtful = (item.context and prompt) or ((item.context or item.images) and entry.id and not entry.is_log)
        if is_doubtful and not (is_named or shown or context):
            return "the benchmark has its question, but about another case or image"
        return Match(n, Evidence(options_fit, own_id, entry.language == item.language, context, is_named), shown)
