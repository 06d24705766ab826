"""The rows of one snapshot's question table, and the items that they make."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

from medqa_pipeline.benchmarks.base import Row, RowError
from medqa_pipeline.benchmarks.table import keys
from medqa_pipeline.benchmarks.table.cells import number_of, options_of, text_in
from medqa_pipeline.benchmarks.table.columns import is_header, mapped_names, recognise
from medqa_pipeline.benchmarks.table.images import ImageCells, entries
from medqa_pipeline.benchmarks.table.languages import language_code
from medqa_pipeline.config import BenchmarkSettings
from medqa_pipeline.core.checks import Check
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import ChoiceKey, Item, Key, NumberKey, Question, TextKey
from medqa_pipeline.inputs.snapshot import Snapshot, inside
from medqa_pipeline.inputs.tables import Cells, TableFile, column_name, text_of

_NEEDED = "It needs the columns `question` and `answer`, or `columns = { question = ..., answer = ... }`."
_TEXTS = ("question", "answer", "id", "language", "pair_id")
_QUANTITY = re.compile(r"(?P<number>[-+−]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][-+]?\d+)?)\s*(?P<unit>[^\d\s].*)?")


class QuestionTable:
    """`wants` picks the rows. `folder` says where a file's image paths start."""

    def __init__(
        self,
        snapshot: Snapshot,
        settings: BenchmarkSettings,
        wants: Callable[[Cells], bool],
        folder: Callable[[str], str],
    ) -> None:
        self._settings, self._wants, self._folder = settings, wants, folder
        heads = partial(is_header, settings.columns)
        self._files = {
            name: TableFile(snapshot.path(name), name, heads, _NEEDED, settings.encoding, settings.sheet)
            for name in snapshot.data_files
        }
        self._names = list({name: None for row in self.rows() for name in row.cells})
        self._columns = recognise(self._names, settings.columns, settings.strata)
        self._images = {name: ImageCells(snapshot, folder(name), partial(self._by_id, name)) for name in self._files}
        self._copies: Counter[str] = Counter()

    def rows(self, only: str | None = None) -> Iterator[Row]:
        for name in [only] if only else self._files:
            yield from (Row(name, number, cells) for number, cells in self._files[name].rows() if self._wants(cells))

    def linked_files(self) -> Iterator[str]:
        for row in self.rows() if self._columns.roles["image"] else ():
            for entry in entries(self._columns.image_cell(row.cells)):
                if isinstance(entry, str) and (path := inside(entry, self._folder(row.file))):
                    yield path

    def refuse_missing_columns(self, stated: BenchmarkSettings) -> None:
        file, found = next(iter(self._files)), ", ".join(self._names)
        for role in ("question", "answer"):
            if found and not set(self._columns.roles[role]) & set(self._names):
                raise InputError(f"{file}: no column holds the {role}\n  found: {found}\n  {_NEEDED}")
        named = [name for role in stated.columns for name in mapped_names(stated.columns, role)]
        for name in [*named, *map(column_name, stated.strata or ())]:
            if found and name not in self._names:
                raise InputError(f"the configuration names the column {name}, and {file} has {found}")

    def notes(self) -> list[Check]:
        notices = filter(None, (file.announcement() for file in self._files.values()))
        return [Check("rows", "encoding", "warning", False, notice) for notice in notices]

    def item(self, row: Row) -> Item:
        cells, columns = row.cells, self._columns
        labels, options = options_of(cells, columns)
        question, key, stated_id, stated_language, pair_id = [self._text(cells, role) for role in _TEXTS]
        images, absent = self._images[row.file].resolve(columns.image_cell(cells))
        source_id = stated_id or self._id_from([question, *options, *images, *absent])
        translated = bool(stated_language) and source_id in self._ids_in_several_languages
        language = language_code(stated_language or self._settings.language)
        return Item(
            f"{source_id}-{language}" if translated else source_id,
            Question(question, tuple(options), language, images=images),
            ChoiceKey(key and self._letters(key, options, labels)) if options else self._open_key(key, cells),
            strata={
                name: text
                for name in columns.strata
                if not isinstance(cells.get(name), list | dict | bytes) and (text := text_of(cells.get(name)))
            },
            pair_id=pair_id or (source_id if translated else None),
            source_id=source_id,
            absent_images=absent,
        )

    def _text(self, cells: Cells, role: str) -> str:
        return text_in(cells, self._columns.roles[role])

    def _by_id(self, file: str) -> Iterator[tuple[str, Any]]:
        return ((self._text(row.cells, "id"), self._columns.image_cell(row.cells)) for row in self.rows(file))

    def _id_from(self, content: list[str]) -> str:
        """An id that stays when rows are added or moved."""
        digest = hashlib.sha256("\0".join(content).encode()).hexdigest()[:12]
        self._copies[digest] += 1
        return digest if self._copies[digest] == 1 else f"{digest}-{self._copies[digest]}"

    def _letters(self, key: str, options: list[str], labels: Sequence[str]) -> str:
        """The key as letters. One that cannot be read is left as it is, for validation to refuse."""
        base = self._settings.index_base
        kind = self._settings.answer_type or ("index" if base is not None else None)
        if kind == "index" and base is not None:
            return keys.by_index(key, options, base) or f"index {key}"
        by_label, by_text = keys.by_label(key, options, labels), keys.by_text(key, options)
        if kind is None and by_label and by_text and by_label != by_text and (kind := self._kind_of_all_keys) is None:
            raise RowError(
                f'the key {key} is both a letter and an option\'s text; set `answer_type = "letter"` or "text"'
            )
        letters = {"letter": by_label, "text": by_text, "index": None, None: by_label or by_text}[kind]
        if letters is None and re.fullmatch(r"\d+(\.0)?", key):
            raise RowError(f"the key {key} looks like an index; set `index_base = 0` or `index_base = 1`")
        return letters or f'"{key}"'

    def _open_key(self, key: str, cells: Cells) -> Key:
        lone_letter = re.fullmatch("[A-Ja-j]", key) and self._settings.answer_type != "text"
        has_options = self._columns.option_columns or self._columns.roles["options"]
        if (key and self._settings.index_base is not None) or (lone_letter and (has_options or self._keys_are_letters)):
            raise RowError(
                f"the key {key} names an option, but no options were found; "
                'name their columns in `columns = { options = [...] }`, or set `answer_type = "text"`'
            )
        unit, tolerance = self._text(cells, "unit"), self._text(cells, "tolerance").lstrip("± ")
        quantity = _QUANTITY.fullmatch(key)
        if key and tolerance and quantity is None:
            raise RowError(f"the row has a tolerance, but its key {key} is not a number")
        if not quantity or not (tolerance or unit or re.fullmatch(r"-?\d+(\.\d+)?", key)):
            return TextKey(key)
        unit = unit or quantity["unit"]
        within = number_of(tolerance.removesuffix(unit or "").strip()) if tolerance else None
        return NumberKey(key, number_of(quantity["number"]), unit, within)

    # Each of these reads the table again, so it is worked out only when a row raises the question.

    @cached_property
    def _ids_in_several_languages(self) -> set[str]:
        pairs = {(self._text(row.cells, "id"), language_code(self._text(row.cells, "language"))) for row in self.rows()}
        return {source_id for source_id, count in Counter(source_id for source_id, _ in pairs).items() if count > 1}

    @cached_property
    def _keys_are_letters(self) -> bool:
        return all(len(self._text(row.cells, "answer")) <= 1 for row in self.rows())

    @cached_property
    def _kind_of_all_keys(self) -> Any:
        fits = {"letter": True, "text": True}
        for row in self.rows():
            labels, options = options_of(row.cells, self._columns)
            if options and (key := self._text(row.cells, "answer")):
                fits["letter"] &= keys.by_label(key, options, labels) is not None
                fits["text"] &= keys.by_text(key, options) is not None
        return max(fits, key=fits.__getitem__) if fits["letter"] != fits["text"] else None
