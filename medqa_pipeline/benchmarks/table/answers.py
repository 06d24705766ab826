"""The key of a table's row: letters, text, a number or a date."""

import datetime
import json
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from medqa_pipeline.benchmarks.base import Row, RowError
from medqa_pipeline.benchmarks.table import keys
from medqa_pipeline.benchmarks.table.cells import number_of, or_nothing, shown, text_in
from medqa_pipeline.benchmarks.table.columns import Columns
from medqa_pipeline.benchmarks.table.options import options_of, own_labels
from medqa_pipeline.benchmarks.table.rows import ClassName
from medqa_pipeline.config import BenchmarkSettings
from medqa_pipeline.core.items import ChoiceKey, Key, NumberKey, TextKey
from medqa_pipeline.grading.keys import key_of
from medqa_pipeline.inputs.tables import Cells, text_of

_QUANTITY = re.compile(r"(?P<number>[-+−]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][-+]?\d+)?)\s*(?P<unit>[^\d\s].*)?")
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_MEASURES = ("unit", "tolerance", "lower", "upper")
_DAY_COUNT = re.compile(r"[2-5]\d{4}(\.0)?")
_WHAT_DATE = re.compile(r"(?i)\b(what|which)\b( \S+){0,5} date\b")
_ASKS_A_DATE = re.compile(r"(?i)\b(dates?|when|due|edd|fecha|cuándo|data|quando?|wann)\b|datum|日")


class Answers:
    """`rows` are read again only where a key is ambiguous and the whole column may settle it."""

    def __init__(self, rows: Iterable[Row], columns: Columns, settings: BenchmarkSettings) -> None:
        self._rows, self._columns, self._roles = rows, columns, columns.roles
        self._base, self._kind = settings.index_base, settings.answer_type
        self._answers_named = len(self._roles["answer"]) > 1 and "answer" in settings.columns

    def choice_key(self, cells: Cells, labels: Sequence[str], options: list[str]) -> ChoiceKey:
        """A key that cannot be read is left as it is, for validation to refuse."""
        key, cell, kind = text_in(cells, self._roles["answer"]), cells.get(self._roles["answer"][0]), self._kind
        if not key:
            return ChoiceKey("")
        if isinstance(cell, ClassName):
            named = not key.isdigit() and (keys.by_label(key, options, labels) or keys.by_text(key, options))
            return ChoiceKey(named or keys.by_index(str(cell.number), options, 0) or f'"{key}"')
        if kind in (None, "index") and self._base is not None:
            return ChoiceKey(keys.by_index(key, options, self._base) or f"index {key}")
        by_label, by_text = _both_ways(key, labels, options)
        if kind is None and by_label and by_text and by_label != by_text and (kind := self._kind_of_all_keys) is None:
            raise RowError(
                f'the key {key} is both a letter and an option\'s text; set `answer_type = "letter"` or "text"'
            )
        letters = {"letter": by_label, "text": by_text, "index": None, None: by_label or by_text}[kind]
        if letters is None and re.fullmatch(r"\d+(\.0)?", key):
            raise RowError(f"the key {key} looks like an index; set `index_base = 0` or `index_base = 1`")
        return ChoiceKey(letters or f'"{key}"')

    def open_key(self, cells: Cells, question: str, language: str) -> Key:
        key, *accepted = self._accepted(cells, question) or [""]
        if not key:
            return TextKey("")
        lone_letter = len(key) == 1 and key.upper() in "ABCDEFGHIJ" and self._kind != "text"
        has_options = self._columns.option_columns or self._roles["options"]
        if self._base is not None or (lone_letter and (has_options or self._keys_are_letters)):
            raise RowError(
                f"the key {key} names an option, but no options were found; "
                'name their columns in `columns = { options = [...] }`, or set `answer_type = "text"`'
            )
        unit, *bounds = [or_nothing(text_in(cells, self._roles[role])) for role in _MEASURES]
        plain = _PLAIN_NUMBER.fullmatch(key)
        if self._kind != "text" and not unit and _DAY_COUNT.fullmatch(key) and _WHAT_DATE.search(question):
            raise RowError(f"the key {key} is a spreadsheet's number for a date; write the date, as in 2025-03-27")
        if not (plain or accepted or self._kind == "text") and (dated := _dated(key, bounds, question, language)):
            return dated
        quantity = _QUANTITY.fullmatch(key)
        if quantity and (any(bounds) or (not accepted and (unit or plain))):
            unit = unit or quantity["unit"] or ""
            stated = [number_of(text.lstrip("± ").removesuffix(unit).strip()) if text else None for text in bounds]
            return NumberKey(key, number_of(quantity["number"]), unit or None, *stated)
        if bounds[0] or (any(bounds) and re.search(r"\d", key)):
            raise RowError(f"the row has {'a tolerance' if bounds[0] else 'limits'}, but its key {key} is not a number")
        return TextKey(key, tuple(accepted))

    def _accepted(self, cells: Cells, question: str) -> list[str]:
        """The key, then any other answers that are as right."""
        filled = [texts for name in self._roles["answer"] if (texts := _texts(cells.get(name), name, question, r"\|"))]
        answers = [text for texts in (filled if self._answers_named else filled[:1]) for text in texts]
        others = [
            text for name in self._roles["accepted"] for text in _texts(cells.get(name), name, question, r"[|;\n]")
        ]
        return list(dict.fromkeys(answers + others)) if answers else []

    @cached_property
    def _keys_are_letters(self) -> bool:
        return all(len(text_in(row.cells, self._roles["answer"])) <= 1 for row in self._rows)

    @cached_property
    def _kind_of_all_keys(self) -> Any:
        fits = {"letter": True, "text": True}
        for row in self._rows:
            labels, options = options_of(row.cells, self._columns)
            if options and (key := text_in(row.cells, self._roles["answer"])):
                by_label, by_text = _both_ways(key, labels, options)
                fits = {"letter": fits["letter"] and bool(by_label), "text": fits["text"] and bool(by_text)}
        return max(fits, key=fits.__getitem__) if fits["letter"] != fits["text"] else None


def _both_ways(key: str, labels: Sequence[str], options: list[str]) -> tuple[str | None, str | None]:
    """The key read as labels, and as an option's text."""
    by_label, by_text = keys.by_label(key, options, labels), keys.by_text(key, options)
    if not by_label and not by_text and (labelled := own_labels(options)):
        own, texts = labelled
        return keys.by_label(key, texts, own) or keys.by_label(key, texts), keys.by_text(key, texts)
    return by_label, by_text


def _dated(key: str, bounds: list[str], question: str, language: str) -> Key | None:
    """A date, or weeks with days. `bounds` are the tolerance, which is then in days, and the limits."""
    try:
        dated, *limits = [key_of(text, language, question) for text in (key, *bounds[1:])]
    except ValueError as error:
        raise RowError(str(error)) from None
    if dated is None:
        return None
    tolerance = number_of(re.sub(r"[±\s]|days?$", "", bounds[0])) if bounds[0] else None
    if isinstance(dated, NumberKey):
        stated = zip(limits, bounds[1:], strict=True)
        lower, upper = (
            limit.value if isinstance(limit, NumberKey) else number_of(text) if text else None for limit, text in stated
        )
        return NumberKey(key, dated.value, dated.unit, tolerance, lower, upper)
    if tolerance or not set(bounds[1:]) <= {"", key}:
        raise RowError(f"the key {key} is a date, which must be met exactly; empty its tolerance and limits")
    return dated


def _texts(cell: Any, column: str, question: str, separator: str) -> list[str]:
    """The answers in a cell: a list, or text with separators."""
    if isinstance(cell, str) and re.fullmatch(r"""\s*\[\s*["'].*["']\s*\]\s*""", cell, re.DOTALL):
        try:
            cell = json.loads(cell if '"' in cell else cell.replace("'", '"'))
        except (ValueError, RecursionError):
            raise RowError(f'the list in {column} cannot be read; write it as ["one", "two"]') from None
    if isinstance(cell, list):
        if any(isinstance(inner, list | dict) for inner in cell):
            raise RowError(f"{column} is neither an answer nor a list of answers")
        return [text for inner in cell if (text := text_of(inner))]
    # A spreadsheet also makes a date of 3/4, so it is believed only where a date is asked for.
    if isinstance(cell, datetime.date) and _ASKS_A_DATE.search(question):
        return [cell.isoformat()[:10]]
    text = shown(cell, column)
    parts = [part.strip() for part in re.split(separator, text)]
    return parts if all(parts) else [text] if text and separator == r"\|" else list(filter(None, parts))
