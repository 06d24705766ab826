"""Expectations as data, and those that every benchmark's rows and items must meet."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from medqa_pipeline.core.items import LETTERS

if TYPE_CHECKING:
    from medqa_pipeline.benchmarks.base import Item

Severity = Literal["error", "warning"]
_KINDS = {str: "text", int: "number", float: "number", bool: "true or false", list: "list", dict: "object"}
_PRIVATE_USE = re.compile("[\ue000-\uf8ff\ufffd]")


@dataclass(frozen=True)
class Expectation:
    """`kind` and `arguments` make a Great Expectations class. `holds` says what should be true; `remedy`, what to do."""

    name: str
    holds: str
    remedy: str
    kind: str
    arguments: dict[str, Any]
    severity: Severity = "error"


def among(
    name: str, column: str, values: Sequence[Any], holds: str, remedy: str, severity: Severity = "error"
) -> Expectation:
    arguments = {"column": column, "value_set": list(values)}
    return Expectation(name, holds, remedy, "ExpectColumnValuesToBeInSet", arguments, severity)


def between(
    name: str, column: str, bounds: tuple[float, float | None], holds: str, remedy: str, severity: Severity = "error"
) -> Expectation:
    arguments = {"column": column, "min_value": bounds[0], "max_value": bounds[1]}
    return Expectation(name, holds, remedy, "ExpectColumnValuesToBeBetween", arguments, severity)


def never(name: str, column: str, holds: str, remedy: str, severity: Severity = "error") -> Expectation:
    """`column` holds the offending value where there is one, and is null elsewhere."""
    return Expectation(name, holds, remedy, "ExpectColumnValuesToBeNull", {"column": column}, severity)


def unique(name: str, column: str, holds: str, remedy: str, severity: Severity = "error") -> Expectation:
    return Expectation(name, holds, remedy, "ExpectColumnValuesToBeUnique", {"column": column}, severity)


def matching(name: str, column: str, pattern: str, holds: str, remedy: str) -> Expectation:
    return Expectation(name, holds, remedy, "ExpectColumnValuesToMatchRegex", {"column": column, "regex": pattern})


def total(count: int, of: str, severity: Severity = "error") -> Expectation:
    holds = f"{of} has {count:,} items in this selection"
    return Expectation("known_total", holds, INTACT, "ExpectTableRowCountToEqual", {"value": count}, severity)


def option_count(least: int, most: int) -> Expectation:
    count = str(least) if least == most else f"{least} to {most}"
    return between("usual_option_count", "option_count", (least, most), f"each question has {count} options", INTACT)


def paired(size: int) -> Expectation:
    return between("translations_pair_up", "pair_size", (size, size), "each question has its translation", INTACT)


INTACT = "Download the snapshot again, or point `source` at an intact copy."
_CORRECT = "Correct these rows at their source."
_ASKED_AS_THEY_ARE = "They are asked as they are."

ROWS_ARE_READABLE = never("rows_readable", "fault", "each row can be read as a question", _CORRECT)
HAS_ROWS = Expectation(
    "has_rows",
    "there is at least one question",
    "Check `source`, and any `splits`, `subsets` and `languages`.",
    "ExpectTableRowCountToBeBetween",
    {"min_value": 1},
)
OF_ITEMS = [
    HAS_ROWS,
    unique("unique_ids", "item_id", "each item has an id of its own", "Remove the copies, or give them other ids."),
    between("question_present", "question_length", (1, None), "each question has text", _CORRECT),
    between("option_count", "option_count", (2, len(LETTERS)), "a question with options has 2 to 26", _CORRECT),
    never("options_present", "empty_option", "no option is empty", _CORRECT),
    between("key_present", "key_length", (1, None), "each question has a key", _CORRECT),
    never("key_among_options", "stray_key", "each key names one of the options", _CORRECT),
    between("tolerance", "tolerance", (0, None), "no tolerance is negative", _CORRECT),
    matching("language_code", "language", "^[a-z]{2}$", "each language is an ISO 639-1 code, such as en", _CORRECT),
    between(
        "translations_share_key",
        "pair_keys",
        (1, 1),
        "the translations of a question have the same key",
        "Correct the key, or give different questions different ids.",
    ),
    never("distinct_options", "identical_options", "a question's options differ", _ASKED_AS_THEY_ARE, "warning"),
    never("no_repeated_items", "repeats", "no item repeats another", "Each copy is scored.", "warning"),
    never("no_reused_ids", "reused_id", "no source id is used twice", "The question tells them apart.", "warning"),
    never(
        "ordinary_characters",
        "odd_character",
        "the text has no private-use or replacement characters",
        _ASKED_AS_THEY_ARE,
        "warning",
    ),
]


def kind_of(cells: Mapping[str, Any], column: str) -> str:
    return _KINDS.get(type(cells[column]), "null") if column in cells else "absent"


def of_column_kinds(kinds: Mapping[str, Sequence[str]]) -> list[Expectation]:
    return [
        among(f"column_{name}", f"kind of {name}", allowed, f"the column {name} is {' or '.join(allowed)}", INTACT)
        for name, allowed in kinds.items()
    ]


def item_facts(item: "Item") -> dict[str, Any]:
    """The values that OF_ITEMS speak of, as far as one item can tell them."""
    options = item.options
    letters = LETTERS[: len(options)]
    stray = options and item.answer and not all(len(key) == 1 and key in letters for key in item.answer.split(","))
    identical = len(set(options)) < len(options) and next(text for text in options if options.count(text) > 1)
    text = "".join([item.question, *options])
    odd = None if text.isascii() else _PRIVATE_USE.search(text)
    return {
        "question_length": len(item.question),
        "option_count": len(options) or None,
        "empty_option": letters[options.index("")] if "" in options[: len(letters)] else None,
        "key_length": len(item.answer),
        "stray_key": item.answer if stray else None,
        "identical_options": identical or None,
        "odd_character": f"U+{ord(odd[0]):04X}" if odd else None,
    }
