"""Finding the item that a saved reply answers: by its question, its options and its id, never by its place."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from medqa_pipeline.importers.entry import Entry
from medqa_pipeline.importers.shown import Shown, are_retyped, as_listed, as_prompted, lists_options, plain
from medqa_pipeline.storage.parquet import read_rows

# A question inside a longer text is found by its first characters. A very short one needs options to vouch for it.
_OPENINGS = (40, 10, 4)
_CONTEXT_ENDING = 50


class Known(NamedTuple):
    """An item's words, all `plain`. Items that are equal in them are repeats, which no reply can tell apart."""

    language: str
    question: str
    options: tuple[str, ...]
    context: str
    images: tuple[str, ...]


class Evidence(NamedTuple):
    """What speaks for a match, the weightiest first."""

    options_fit: bool
    own_id: bool
    language: bool
    context: int
    any_id: bool


class Match(NamedTuple):
    item: int
    evidence: Evidence
    shown: Shown | None


class Matcher:
    def __init__(self, items: Path) -> None:
        self.items: list[Known] = []
        self._by_item_id: dict[str, list[int]] = {}
        self._by_source_id, self._by_question = defaultdict(list), defaultdict(list)
        self._by_opening = defaultdict(set)
        columns = ["item_id", "source_id", "language", "question", "options", "context", "images", "system", "turns"]
        for n, item in enumerate(read_rows(items, columns)):
            question, options = plain(item["question"]), tuple(map(plain, item["options"]))
            # Many conversations end with the same words, so what comes before them tells them apart.
            before = [item["system"], *(turn["content"] for turn in item["turns"] or ()), item["context"]]
            context, images = plain(" ".join(filter(None, before))), tuple(item["images"] or ())
            self.items.append(Known(item["language"], question, options, context, images))
            self._by_item_id[item["item_id"]] = [n]
            self._by_source_id[item["source_id"]].append(n)
            self._by_question[question].append(n)
            if length := next((length for length in _OPENINGS[: 3 if options else 2] if len(question) >= length), 0):
                self._by_opening[question[:length]].add(question)

    def match(self, entry: Entry) -> list[Match] | str:
        """The items that fit best, or why there is none."""
        if entry.unmatched:
            return entry.unmatched
        # pandas writes 7 as 7.0 in a column that has a gap.
        ids = entry.id, entry.id.removesuffix(".0")
        named = next(
            (known[own] for own in ids for known in (self._by_item_id, self._by_source_id) if own in known), []
        )
        texts = [text for text in map(plain, entry.texts) if text]
        prompt, listed = plain(entry.prompt), [plain(option) for option in entry.options]
        reason = None
        for asked in self._candidates(texts) if texts or entry.is_log else [named]:
            own = [] if entry.is_log else [n for n in named if n in asked]
            judged = [self._judge(entry, n, n in named, texts, prompt, listed) for n in own or asked]
            if matches := [match for match in judged if isinstance(match, Match)]:
                best = max(match.evidence for match in matches)
                return [match for match in matches if match.evidence == best]
            reason = reason or next(map(str, judged), None)
        if reason or entry.is_log or not entry.id:
            return reason or "its question is not the benchmark's"
        stated = entry.id[:80]
        return f"the question of id {stated} is not the benchmark's" if named else f"no item has the id {stated}"

    def _candidates(self, texts: list[str]) -> Iterator[list[int]]:
        """The items whose question is a text; else those inside one, from its end, as examples come first."""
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

    def _judge(
        self, entry: Entry, n: int, is_named: bool, texts: list[str], prompt: str, listed: list[str]
    ) -> Match | str:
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
