"""What the filled rows say, and of which items."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.core.items import Item, Key, LabelsKey, RubricKey
from medqa_pipeline.review import references
from medqa_pipeline.review.entries import Entry
from medqa_pipeline.review.keys import keys_of, spelled

KEEP, CHANGE, EXCLUDE = "keep", "change", "exclude"
ON_KEYS = (KEEP, CHANGE, EXCLUDE)
ON_REPLIES = ("correct", "incorrect", "no answer", EXCLUDE)
ON_DRAWN_REPLIES, ON_CRITERIA = ON_REPLIES[:-1], ("met", "not met")
CREDITS = ("correct", "met")


@dataclass(frozen=True)
class Verdict:
    """`items` are the places of those with its question: none, if that has changed. Without a `reply` it is on the key.

    A verdict of the random sample has a `mark`, which names its criterion.
    """

    entry: Entry
    question: str
    items: tuple[int, ...]
    word: str
    reply: str = ""
    keys: tuple[Key, ...] = ()
    mark: str = ""

    @property
    def subject(self) -> tuple[str, str, str]:
        """The parts of its reference."""
        return self.question, self.reply, self.mark


def verdicts_of(entries: list[Entry], items: list[Item]) -> tuple[list[Verdict], list[str]]:
    """The verdicts, and the faults of the rows that cannot be read or that contradict another."""
    by_question, by_id = defaultdict(list), {}
    for place, item in enumerate(items):
        by_id[item.item_id] = references.of_question(item.question, item.key.text)
        by_question[by_id[item.item_id]].append(place)
    verdicts, faults, first = [], [], dict[tuple[str, str, str], Verdict]()
    for entry in entries:
        try:
            question, reply, mark = _subject(entry, by_id)
            places = tuple(by_question.get(question, ()))
            its_item = items[places[0]] if places else None
            for verdict in (
                _marked(entry, question, reply, mark, places)
                if mark
                else _said(entry, question, reply, places, its_item)
            ):
                other = first.setdefault(verdict.subject, verdict)
                if (other.word, other.keys) != (verdict.word, verdict.keys):
                    raise RowError(f"it contradicts {other.entry.place}; keep one of the two")
                verdicts.append(verdict)
        except RowError as error:
            faults.append(f"{entry.place}: {error}")
    return verdicts, faults


def word_of(entry: Entry) -> str:
    return re.sub(r"[\s_-]+", " ", entry["verdict"].casefold()).strip(" .!")


def _subject(entry: Entry, by_id: dict[str, str]) -> tuple[str, str, str]:
    """The references of its question, its reply and its mark. A row that was added by hand has only the item's id."""
    if entry["reference"]:
        if not (match := references.REFERENCE.fullmatch(entry["reference"].lower())):
            raise RowError("its Reference has been altered; restore it, or empty it to go by Item")
        return match["question"], match["reply"] or "", match["mark"] or ""
    if entry["item"] not in by_id:
        raise RowError(f'there is no item "{entry["item"]}"; write its id as the table `items` has it')
    return by_id[entry["item"]], references.of_reply(entry["reply"]) if entry["reply"] else "", ""


def _known_word(entry: Entry, known: tuple[str, ...]) -> str:
    if (word := word_of(entry)) not in known and entry["verdict"]:
        raise RowError(f'"{entry["verdict"][:60]}" is no verdict; write {", ".join(known)}, or leave the cell empty')
    return word


def _marked(entry: Entry, question: str, reply: str, mark: str, places: tuple[int, ...]) -> Iterator[Verdict]:
    if word := _known_word(entry, ON_CRITERIA if mark[1:] else ON_DRAWN_REPLIES):
        yield Verdict(entry, question, places, word.replace(" ", "_"), reply, mark=mark)


def _said(entry: Entry, question: str, reply: str, places: tuple[int, ...], item: Item | None) -> Iterator[Verdict]:
    word, new = _known_word(entry, ON_REPLIES if reply else ON_KEYS), entry["correct_key"]
    if item and isinstance(item.key, RubricKey | LabelsKey) and (new or word):
        raise RowError("its question has a rubric and no key; mark its criteria with `medqa review --sample`")
    if word == EXCLUDE:
        yield Verdict(entry, question, places, EXCLUDE)
        return
    if word and reply:
        yield Verdict(entry, question, places, word.replace(" ", "_"), reply)
    keys = keys_of(new, item) if new and item else ()
    changes = bool(new) and (item is None or spelled(keys) != spelled((item.key,)))
    if word == CHANGE and not changes:
        raise RowError("the verdict is change, but Correct key has no other key; fill it in, or write keep or exclude")
    if word == KEEP and changes and item:
        raise RowError("the verdict is keep, but Correct key has another key; empty it, or write change")
    if word == KEEP or (new and not changes):
        yield Verdict(entry, question, places, KEEP)
    elif changes:
        yield Verdict(entry, question, places, CHANGE, keys=keys)
