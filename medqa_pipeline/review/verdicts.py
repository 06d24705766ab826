"""Reading reviewers' filled rows as verdicts on items, with any new keys."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.benchmarks.table.cells import number_of
from medqa_pipeline.benchmarks.table.keys import by_label, by_text
from medqa_pipeline.core.items import LETTERS, ChoiceKey, DateKey, Item, Key, LabelsKey, NumberKey, RubricKey, TextKey
from medqa_pipeline.grading.dates import key_of
from medqa_pipeline.grading.quantities import split_quantity
from medqa_pipeline.review import references
from medqa_pipeline.review.entries import FilledRow

KEEP, CHANGE, EXCLUDE = "keep", "change", "exclude"
ON_KEYS = (KEEP, CHANGE, EXCLUDE)
ON_REPLIES = ("correct", "incorrect", "no answer", EXCLUDE)
ON_DRAWN_REPLIES, ON_CRITERIA = ON_REPLIES[:-1], ("met", "not met")
CREDITS = ("correct", "met")
_GIVE_OR_TAKE = re.compile(r"±|\+/?-")
_TOGETHER = re.compile(r"\band\b|[&+]", re.IGNORECASE)


@dataclass(frozen=True)
class Verdict:
    """`items` are the places of those with its question: none, if that has changed. Without a `reply` it is on the key.

    A verdict of the random sample has a `mark`, which names its criterion.
    """

    entry: FilledRow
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


def verdicts_of(entries: list[FilledRow], items: list[Item]) -> tuple[list[Verdict], list[str]]:
    """Return the verdicts, and the faults of the rows that cannot be read or that contradict another."""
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


def word_of(entry: FilledRow) -> str:
    return re.sub(r"[\s_-]+", " ", entry["verdict"].casefold()).strip(" .!")


def _subject(entry: FilledRow, by_id: dict[str, str]) -> tuple[str, str, str]:
    """Return the references of its question, its reply and its mark.

    A row that was added by hand has only the item's id.
    """
    if entry["reference"]:
        if not (match := references.REFERENCE.fullmatch(entry["reference"].lower())):
            raise RowError("its Reference has been altered; restore it, or empty it to go by Item")
        return match["question"], match["reply"] or "", match["mark"] or ""
    if entry["item"] not in by_id:
        raise RowError(f'there is no item "{entry["item"]}"; write its id as the table `items` has it')
    return by_id[entry["item"]], references.of_reply(entry["reply"]) if entry["reply"] else "", ""


def _known_word(entry: FilledRow, known: tuple[str, ...]) -> str:
    if (word := word_of(entry)) not in known and entry["verdict"]:
        raise RowError(f'"{entry["verdict"][:60]}" is no verdict; write {", ".join(known)}, or leave the cell empty')
    return word


def _marked(entry: FilledRow, question: str, reply: str, mark: str, places: tuple[int, ...]) -> Iterator[Verdict]:
    if word := _known_word(entry, ON_CRITERIA if mark[1:] else ON_DRAWN_REPLIES):
        yield Verdict(entry, question, places, word.replace(" ", "_"), reply, mark=mark)


def _said(entry: FilledRow, question: str, reply: str, places: tuple[int, ...], item: Item | None) -> Iterator[Verdict]:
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


def keys_of(text: str, item: Item) -> tuple[Key, ...]:
    """Read a reviewer's new key as the kind that it replaces. Returns each key that is right, or raises RowError."""
    old = item.key
    if text.endswith(" 00:00:00") and not isinstance(old, DateKey):
        raise RowError("the spreadsheet has made a date of the key; format its cell as text, and type it again")
    if isinstance(old, ChoiceKey):
        whole = by_text(text, item.question.options)
        parts = [text] if whole else re.split(r"\s+or\s+|\s*\|\s*", text, flags=re.IGNORECASE)
        return tuple(_new_choice(part, item) for part in parts)
    if not (parts := [part.strip() for part in re.split(r"[|\n]", text) if part.strip()]):
        raise RowError(f'"{text}" is no key')
    if isinstance(old, TextKey):
        return (TextKey(parts[0], tuple(parts[1:])),)
    return tuple(
        _new_number(part, old, item) if isinstance(old, NumberKey) else _new_date(part, item) for part in parts
    )


def spelled(keys: tuple[Key, ...]) -> str:
    return " | ".join(text for key in keys for text in (key.text, *getattr(key, "accepted", ())))


def _new_choice(text: str, item: Item) -> ChoiceKey:
    options = item.question.options
    if not (letters := by_label(text, options) or by_text(text, options)):
        raise RowError(f'the key "{text}" is none of its options; write a letter from A to {LETTERS[len(options) - 1]}')
    if "," in letters and "," not in item.key.text and not _TOGETHER.search(text):
        either, both = (letters.replace(",", word) for word in (" or ", " and "))
        raise RowError(f'"{text}" can be read in two ways; write "{either}" if each is right, or else "{both}"')
    return ChoiceKey(letters)


def _new_number(text: str, old: NumberKey, item: Item) -> NumberKey:
    """Read a new numeric key. It keeps the old key's unit and tolerance, unless it states its own."""
    stated, *margin = (part.strip() for part in _GIVE_OR_TAKE.split(text, maxsplit=1))
    value, unit = _quantity(stated, item)
    tolerance, its_unit = _quantity(margin[0], item) if margin else (old.tolerance, None)
    unit = unit or its_unit or old.unit
    if not margin and (old.lower != old.upper or (old.tolerance and unit != old.unit)):
        raise RowError(f'the old key\'s limits do not fit "{text}"; add how far off a reply may be, as in "{text} ± 2"')
    return NumberKey(text, value, unit, tolerance)


def _quantity(text: str, item: Item) -> tuple[float, str | None]:
    if isinstance(age := _dated(text, item), NumberKey):
        return age.value, age.unit
    number, unit = split_quantity(text) or ("", "")
    if not number or re.match(r"-|(?:to|or|[–/:])\s*\d", unit):
        raise RowError(f'the key "{text}" is not one number; write it as "62", or as "62 ± 3"')
    return number_of(number), unit or None


def _new_date(text: str, item: Item) -> DateKey:
    if not isinstance(key := _dated(text, item), DateKey):
        raise RowError(f'the key "{text}" is no date; write it as YYYY-MM-DD')
    return key


def _dated(text: str, item: Item) -> NumberKey | DateKey | None:
    try:
        return key_of(text, item.question.language, item.question.text)
    except ValueError as error:
        raise RowError(str(error)) from None
