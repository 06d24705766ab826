"""The key of a table's row: letters, text, a number or a date."""

import datetime
import json
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.benchmarks.table import keys
from medqa_pipeline.benchmarks.table.cells import cell_text, number_of, or_nothing, text_in
from medqa_pipeline.benchmarks.table.columns import Columns
from medqa_pipeline.benchmarks.table.options import LABEL, Options, listing_in
from medqa_pipeline.benchmarks.table.rows import ClassName, TableRows
from medqa_pipeline.config import BenchmarkSettings
from medqa_pipeline.core.items import LETTERS, ChoiceKey, Key, NumberKey, TextKey
from medqa_pipeline.grading.dates import key_of
from medqa_pipeline.grading.quantities import split_quantity
from medqa_pipeline.inputs.tables import Cells, text_of

_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_INDEX = re.compile(r"\d+(\.0)?")
_SMALL_NUMBER = re.compile(r"[0-5](\.0)?")
_MEASURES = ("unit", "tolerance", "lower", "upper")
_DAY_COUNT = re.compile(r"[2-5]\d{4}(\.0)?")
_WHAT_DATE = re.compile(r"(?i)\b(what|which)\b( \S+){0,5} date\b")
_ASKS_A_DATE = re.compile(r"(?i)\b(dates?|when|due|edd|fecha|cuándo|data|quando?|wann)\b|datum|日")


class Answers:
    """Reads each row's key.

    The table is read again only where a key is ambiguous and the whole column may settle it.
    """

    def __init__(
        self, rows: TableRows, columns: Columns, settings: BenchmarkSettings, options: Callable[[Cells], Options]
    ) -> None:
        self._rows, self._columns, self._roles, self._options = rows, columns, columns.roles, options
        self._base, self._kind = settings.index_base, settings.answer_type
        self._answers_named = len(self._roles["answer"]) > 1 and "answer" in settings.columns

    def choice_key(self, cells: Cells, options: Options) -> tuple[ChoiceKey, str | None]:
        """Return the key, and any text beside its label that is no option's.

        Where a row gives its key twice, the label counts. A key that cannot be read is kept, for validation to refuse.
        """
        stated = {name: key for name in self._roles["answer"] if (key := text_in(cells, [name]))}
        if not stated:
            return ChoiceKey(options.flagged), None
        first = next(iter(stated.values()))
        # A number in a further column may count from 0 or from 1.
        stated = {
            n: key for n, key in stated.items() if key is first or self._base is not None or not _INDEX.fullmatch(key)
        }
        read = {key: self._letters(key, cells[name], options) for name, key in stated.items()}
        found = set(filter(None, [*read.values(), options.flagged]))
        if len(found) > 1:
            raise RowError(
                f"the row gives two keys, {' and '.join(sorted(found))}; "
                "correct one, or name the right column in `columns.answer`"
            )
        if found:
            return ChoiceKey(found.pop()), next((key for key, letters in read.items() if not letters), None)
        if self._base is not None:
            return ChoiceKey(f"index {first}"), None
        if _INDEX.fullmatch(first):
            raise RowError(f"the key {first} looks like an index; set `index_base = 0` or `index_base = 1`")
        label, text = keys.label_and_text(first) or ("", "")
        if (
            self._kind != "text"
            and label
            and not keys.by_text(text, options.texts)
            and (letter := keys.both_ways(label, options)[0])
        ):
            return ChoiceKey(letter), text
        return ChoiceKey(f'"{first}"'), None

    def _letters(self, key: str, cell: Any, options: Options) -> str | None:
        texts, kind = options.texts, self._kind
        if isinstance(cell, ClassName):
            by_label, by_text = (None, None) if key.isdigit() else keys.both_ways(key, options)
            return by_label or by_text or keys.by_index(str(cell.number), texts, 0)
        if kind in (None, "index") and self._base is not None:
            if len(self._roles["answer"]) > 1 and any(map(str.isalpha, key)):
                return keys.by_text(key, texts)
            if options.labels[0] == str(self._base):
                return keys.by_label(re.sub(r"\.0+\b", "", key), texts, options.labels)
            if options.reordered:
                raise RowError(
                    "the options' labels are out of order, so an index is ambiguous; write the key as a label"
                )
            return keys.by_index(key, texts, self._base)
        by_label, by_text = keys.both_ways(key, options)
        if isinstance(cell, list) and not by_text:
            by_text = keys.joined([keys.both_ways(text_of(part), options)[1] for part in cell])
        if kind is None and by_label and by_text and by_label != by_text and (kind := self._kind_of_all_keys) is None:
            raise RowError(
                f'the key {key} is both a letter and an option\'s text; set `answer_type = "letter"` or "text"'
            )
        letters = {"letter": by_label, "text": by_text, "index": None, None: by_label or by_text}[kind]
        if letters and letters != by_text and options.by_position:
            _refuse_stray_labels(letters, texts)
        return letters

    def open_key(self, cells: Cells, question: str, language: str) -> Key:
        key, *accepted = self._accepted(cells, question) or [""]
        if not key:
            return TextKey("")
        if self._base is not None or (self._kind != "text" and self._names_an_option(key, cells)):
            raise RowError(
                f"the key {key} names an option, but no options were found; "
                'name their columns in `columns = { options = [...] }`, or set `answer_type = "text"` if the question is open'
            )
        unit, *bounds = [or_nothing(text_in(cells, self._roles[role])) for role in _MEASURES]
        plain = _PLAIN_NUMBER.fullmatch(key)
        if self._kind != "text" and not unit and _DAY_COUNT.fullmatch(key) and _WHAT_DATE.search(question):
            raise RowError(f"the key {key} is a spreadsheet's number for a date; write the date, as in 2025-03-27")
        if not (plain or accepted or self._kind == "text") and (dated := _dated(key, bounds, question, language)):
            return dated
        quantity = split_quantity(key)
        if quantity and (any(bounds) or (not accepted and (unit or plain))):
            unit = unit or quantity[1]
            stated = [number_of(text.lstrip("± ").removesuffix(unit).strip()) if text else None for text in bounds]
            return NumberKey(key, number_of(quantity[0]), unit or None, *stated)
        if bounds[0] or (any(bounds) and re.search(r"\d", key)):
            raise RowError(f"the row has {'a tolerance' if bounds[0] else 'limits'}, but its key {key} is not a number")
        return TextKey(key, tuple(accepted))

    def _accepted(self, cells: Cells, question: str) -> list[str]:
        """Return the key, then any other accepted answers."""
        filled = [texts for name in self._roles["answer"] if (texts := _texts(cells.get(name), name, question, r"\|"))]
        answers = [text for texts in (filled if self._answers_named else filled[:1]) for text in texts]
        others = [
            text for name in self._roles["accepted"] for text in _texts(cells.get(name), name, question, r"[|;\n]")
        ]
        return list(dict.fromkeys(answers + others)) if answers else []

    def _names_an_option(self, key: str, cells: Cells) -> bool:
        """Return whether the key of a row without options is a label, going by the rest of the table."""
        if _SMALL_NUMBER.fullmatch(key):
            return not any(text_in(cells, self._roles[role]) for role in _MEASURES) and self._keys_are_indices
        if len(key) == 1 and key.upper() in "ABCDEFGHIJ" and (self._columns.option_columns or self._roles["options"]):
            return True
        return self._has_label(cells) and self._keys_are_labels

    def _has_label(self, cells: Cells) -> bool:
        return any(keys.looks_like_label(text_of(cells.get(name))) for name in self._roles["answer"])

    @cached_property
    def _keys_are_labels(self) -> bool:
        keyed = (
            cells for cells in self._rows.survey.sample if any(text_of(cells.get(n)) for n in self._roles["answer"])
        )
        labels = [self._has_label(cells) for cells in keyed]
        return 2 * sum(labels) >= len(labels)

    @cached_property
    def _keys_are_indices(self) -> bool:
        """Whether all keys are 0 to 5, and either there are many or the options seem to be somewhere in the table."""
        survey = self._rows.survey
        stated = [key for cells in survey.sample if (key := text_of(cells.get(self._roles["answer"][0])))]
        if not all(map(_SMALL_NUMBER.fullmatch, stated)):
            return False
        asked = [text_in(cells, self._roles["question"]) for cells in survey.sample]
        spare = [name for name in self._columns.spare if len(survey.values[name]) > max(1, min(len(stated), 200) / 2)]
        return (
            (len(stated) >= 10 and len(set(stated)) > 2)
            or len([name for name in spare if not survey.has_ids(name)]) > 2
            or any(name in survey.nested for name in spare)
            or 2 * sum(listing_in(text) is not None for text in asked) > len(asked)
        )

    @cached_property
    def _kind_of_all_keys(self) -> Any:
        fits = {"letter": True, "text": True}
        for row in self._rows:
            options = self._options(row.cells)
            if options.texts and (key := text_in(row.cells, self._roles["answer"])):
                by_label, by_text = keys.both_ways(key, options)
                fits = {"letter": fits["letter"] and bool(by_label), "text": fits["text"] and bool(by_text)}
        return max(fits, key=fits.__getitem__) if fits["letter"] != fits["text"] else None


def with_synonyms(key: str, groups: Sequence[str]) -> TextKey:
    """Return the key with each wording that swaps its phrases for others of their group. A group reads "a|b|c"."""
    wordings = [" ".join(key.lower().split())]
    for group in groups:
        phrases = sorted(group.split("|"), key=len, reverse=True)
        if any(phrase in wordings[0] for phrase in phrases):
            found = re.compile(rf"(?<![a-z])(?:{'|'.join(map(re.escape, phrases))})(?![a-z])")
            wordings += [found.sub(phrase, wording) for wording in wordings for phrase in phrases]
            wordings = list(dict.fromkeys(wordings))
    return TextKey(key, synonyms=tuple(wordings[1:]))


def _refuse_stray_labels(letters: str, texts: Sequence[str]) -> None:
    """Refuse a key that was read by position, if most options have labels of their own and one says otherwise."""
    labels = [None if re.match(r"[A-Z]\. [a-z]", text) else LABEL.match(text) for text in texts]
    own = [(label["letter"] or "").upper() if label else "" for label in labels]
    if {"A", "B"} <= set(own) <= {"", *LETTERS[: len(own)]} and 2 * sum(map(bool, own)) > len(own):
        for letter in letters.split(","):
            if [n for n, label in enumerate(own) if label == letter] not in ([], [LETTERS.index(letter)]):
                raise RowError(
                    f"the options' labels are repeated or incomplete, so the key {letter} is ambiguous; give each its own"
                )


def _dated(key: str, bounds: list[str], question: str, language: str) -> Key | None:
    """Return a key that is a date, or weeks and days; otherwise None.

    `bounds` are the tolerance in days, and the limits.
    """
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
    """Return the answers in a cell: a list, or text with separators."""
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
    text = cell_text(cell, column)
    parts = [part.strip() for part in re.split(separator, text)]
    return parts if all(parts) else [text] if text and separator == r"\|" else list(filter(None, parts))
