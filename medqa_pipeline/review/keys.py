"""A reviewer's new key, read as the kind of key that it replaces."""

import re

from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.benchmarks.table.cells import number_of
from medqa_pipeline.benchmarks.table.keys import by_label, by_text
from medqa_pipeline.core.items import LETTERS, ChoiceKey, DateKey, Item, Key, NumberKey, TextKey
from medqa_pipeline.grading.dates import key_of
from medqa_pipeline.grading.quantities import split_quantity

_GIVE_OR_TAKE = re.compile(r"±|\+/?-")
_TOGETHER = re.compile(r"\band\b|[&+]", re.IGNORECASE)


def keys_of(text: str, item: Item) -> tuple[Key, ...]:
    """The keys that are each right. Raises RowError if the text is none."""
    old = item.key
    if text.endswith(" 00:00:00") and not isinstance(old, DateKey):
        raise RowError("the spreadsheet has made a date of the key; format its cell as text, and type it again")
    if isinstance(old, ChoiceKey):
        whole = by_text(text, item.question.options)
        parts = [text] if whole else re.split(r"\s+or\s+|\s*\|\s*", text, flags=re.IGNORECASE)
        return tuple(_choice(part, item) for part in parts)
    if not (parts := [part.strip() for part in re.split(r"[|\n]", text) if part.strip()]):
        raise RowError(f'"{text}" is no key')
    if isinstance(old, TextKey):
        return (TextKey(parts[0], tuple(parts[1:])),)
    return tuple(_number(part, old, item) if isinstance(old, NumberKey) else _date(part, item) for part in parts)


def spelled(keys: tuple[Key, ...]) -> str:
    return " | ".join(text for key in keys for text in (key.text, *getattr(key, "accepted", ())))


def _choice(text: str, item: Item) -> ChoiceKey:
    options = item.question.options
    if not (letters := by_label(text, options) or by_text(text, options)):
        raise RowError(f'the key "{text}" is none of its options; write a letter from A to {LETTERS[len(options) - 1]}')
    if "," in letters and "," not in item.key.text and not _TOGETHER.search(text):
        either, both = (letters.replace(",", word) for word in (" or ", " and "))
        raise RowError(f'"{text}" can be read in two ways; write "{either}" if each is right, or else "{both}"')
    return ChoiceKey(letters)


def _number(text: str, old: NumberKey, item: Item) -> NumberKey:
    """It keeps the old key's unit and tolerance, unless it states its own."""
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


def _date(text: str, item: Item) -> DateKey:
    if not isinstance(key := _dated(text, item), DateKey):
        raise RowError(f'the key "{text}" is no date; write it as YYYY-MM-DD')
    return key


def _dated(text: str, item: Item) -> NumberKey | DateKey | None:
    try:
        return key_of(text, item.question.language, item.question.text)
    except ValueError as error:
        raise RowError(str(error)) from None
