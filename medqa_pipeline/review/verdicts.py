"""What the filled rows say, and of which items."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.core.items import Item, Key
from medqa_pipeline.review import references
from medqa_pipeline.review.entries import Entry
from medqa_pipeline.review.keys import keys_of, spelled

KEEP, CHANGE, EXCLUDE = "keep", "change", "exclude"
ON_KEYS = (KEEP, CHANGE, EXCLUDE)
ON_REPLIES = ("correct", "incorrect", "no answer", EXCLUDE)


@dataclass(frozen=True)
class Verdict:
    """`items` are the places of those with its question: none, if that has changed. Without a `reply` it is on the key."""

    entry: Entry
    question: str
    items: tuple[int, ...]
    word: str
    reply: str = ""
    keys: tuple[Key, ...] = ()

    @property
    def subject(self) -> tuple[str, str]:
        """The references of the question and of the reply that it is about."""
        return self.question, self.reply


def verdicts_of(entries: list[Entry], items: list[Item]) -> tuple[list[Verdict], list[str]]:
    """The verdicts, and the faults of the rows that cannot be read or that contradict another."""
    by_question, by_id = defaultdict(list), {}
    for place, item in enumerate(items):
        by_id[item.item_id] = references.of_question(item.question, item.key.text)
        by_question[by_id[item.item_id]].append(place)
    verdicts, faults, first = [], [], dict[tuple[str, str], Verdict]()
    for entry in entries:
        try:
            question, reply = _subject(entry, by_id)
            places = tuple(by_question.get(question, ()))
            for verdict in _said(entry, question, reply, places, items[places[0]] if places else None):
                other = first.setdefault(verdict.subject, verdict)
                if (other.word, other.keys) != (verdict.word, verdict.keys):
                    raise RowError(f"it contradicts {other.entry.place}; keep one of the two")
                verdicts.append(verdict)
        except RowError as error:
            faults.append(f"{entry.place}: {error}")
    return verdicts, faults


def word_of(entry: Entry) -> str:
    return re.sub(r"[\s_-]+", " ", entry["verdict"].casefold()).strip(" .!")


def _subject(entry: Entry, by_id: dict[str, str]) -> tuple[str, str]:
    """The references of its question and its reply. A row that was added by hand has only the item's id."""
    if entry["reference"]:
        if not (match := references.REFERENCE.fullmatch(entry["reference"].lower())):
            raise RowError("its Reference has been altered; restore it, or empty it to go by Item")
        return match["question"], match["reply"] or ""
    if entry["item"] not in by_id:
        raise RowError(f'there is no item "{entry["item"]}"; write its id as the table `items` has it')
    return by_id[entry["item"]], references.of_reply(entry["reply"]) if entry["reply"] else ""


def _said(entry: Entry, question: str, reply: str, places: tuple[int, ...], item: Item | None) -> Iterator[Verdict]:
    word, new, known = word_of(entry), entry["correct_key"], ON_REPLIES if reply else ON_KEYS
    if entry["verdict"] and word not in known:
        raise RowError(f'"{entry["verdict"][:60]}" is no verdict; write {", ".join(known)}, or leave the cell empty')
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
