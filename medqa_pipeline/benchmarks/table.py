"""A user's own questions in a table: CSV, TSV, xlsx, JSON, JSON Lines or Parquet."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, ClassVar

from medqa_pipeline.benchmarks import keys
from medqa_pipeline.benchmarks.base import TABLE_SETTINGS, Benchmark, Item, Row, RowError
from medqa_pipeline.benchmarks.image_cells import ImageCells, entries
from medqa_pipeline.benchmarks.languages import language_code
from medqa_pipeline.benchmarks.table_cells import number_of, options_of, text_in
from medqa_pipeline.benchmarks.table_columns import USUAL_NAMES, Columns, Mapped, mapped_names, recognise
from medqa_pipeline.config import BenchmarkSettings
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.prompts import Condition
from medqa_pipeline.inputs.encodings import WESTERN, encoding_of
from medqa_pipeline.inputs.snapshot import Snapshot, inside
from medqa_pipeline.inputs.tables import SUFFIXES, Cells, TableFile, text_of

_TEXTS = ("question", "answer", "id", "language", "pair_id")
_SPLIT_IN_NAME = re.compile(r"(?<![a-z])(train|dev|validation|test)(?![a-z])")
_QUANTITY = re.compile(r"(?P<number>[-+−]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][-+]?\d+)?)\s*(?P<unit>[^\d\s].*)?")


class Table(Benchmark):
    known_splits: ClassVar[Sequence[str]] = ("train", "dev", "validation", "test")
    own_settings = TABLE_SETTINGS
    reuses_ids = True
    columns: ClassVar[Mapped] = {}
    index_base: ClassVar[int | None] = None
    strata: ClassVar[Sequence[str] | None] = None
    numbers_are_numeric: ClassVar[bool] = True
    """Whether a key that is only a number is graded as one."""

    def __init__(self, name: str, settings: BenchmarkSettings) -> None:
        super().__init__(name, settings)
        self._mapped: Mapped = {**self.columns, **{str(role): names for role, names in settings.columns.items()}}
        self._base = self.index_base if settings.index_base is None else settings.index_base
        self._layouts: dict[tuple[str, ...], Columns] = {}
        self._complete: set[Columns] = set()

    def conditions(self, has_images: bool) -> list[Condition]:
        return ["with_image" if has_images else "without_image"]

    def data_files(self, listing: list[str], single: bool) -> list[str]:
        tables = [name for name in listing if name.lower().endswith(SUFFIXES) and not name.lower().endswith(".txt")]
        if single or len(tables) == 1:
            return listing if single else tables
        chosen = [name for name in tables if set(_SPLIT_IN_NAME.findall(name.lower())) & set(self.splits)]
        if not chosen or len({PurePosixPath(name).suffix for name in chosen}) > 1:
            found = ", ".join(tables[:5]) or "no table"
            raise InputError(f"{self.source} holds {found}\n  Point `source` at the one file that has the questions.")
        return chosen

    def linked_files(self, snapshot: Snapshot) -> Iterable[str]:
        for row in self._all_rows(snapshot):
            for entry in entries(self._layout(row.cells).image_cell(row.cells)):
                if isinstance(entry, str) and (path := inside(entry, self.image_folder(row.file))):
                    yield path

    def image_folder(self, file: str) -> str:
        return "" if self.settings.image_root else str(PurePosixPath(file).parent)

    def wants(self, cells: Cells) -> bool:
        """Whether the row is among the selected splits."""
        return not self.settings.splits or text_of(cells.get("split", self.splits[0])).lower() in self.splits

    def rows(self, snapshot: Snapshot) -> Iterator[Row]:
        self._snapshot = snapshot
        self._images = {name: self._image_cells(name) for name in snapshot.data_files}
        self._copies: Counter[str] = Counter()
        for name in snapshot.data_files:
            is_text = not name.lower().endswith((".parquet", ".xlsx", ".xlsm"))
            if is_text and not self.settings.encoding and encoding_of(snapshot.path(name), name) == WESTERN:
                self.note("encoding", f"{name} is not UTF-8 and was read as Windows-1252; `encoding` names another")
        return self._all_rows(snapshot)

    def _all_rows(self, snapshot: Snapshot, only: str | None = None) -> Iterator[Row]:
        needed = "It needs the columns `question` and `answer`, or `columns = { question = ..., answer = ... }`."
        for name in [only] if only else snapshot.data_files:
            file = TableFile(
                snapshot.path(name), name, self._is_header, needed, self.settings.encoding, self.settings.sheet
            )
            yield from (Row(name, number, cells) for number, cells in file.rows() if self.wants(cells))

    def _is_header(self, names: list[str]) -> bool:
        return all(
            set(names) & set(mapped_names(self._mapped, role) or USUAL_NAMES[role].split())
            for role in ("question", "answer")
        )

    def _layout(self, cells: Cells) -> Columns:
        names = tuple(cells)
        if names not in self._layouts:
            strata = self.strata if self.settings.strata is None else self.settings.strata
            self._layouts[names] = recognise(names, self._mapped, strata)
        return self._layouts[names]

    def _text(self, cells: Cells, role: str) -> str:
        return text_in(cells, self._layout(cells).roles[role])

    def _image_cells(self, file: str) -> ImageCells:
        def cells_by_id() -> Iterator[tuple[str, Any]]:
            for row in self._all_rows(self._snapshot, file):
                yield self._text(row.cells, "id"), self._layout(row.cells).image_cell(row.cells)

        return ImageCells(self._snapshot, self.image_folder(file), cells_by_id)

    def item(self, row: Row, snapshot: Snapshot) -> Item:
        cells, layout = row.cells, self._layout(row.cells)
        if layout not in self._complete:
            self._refuse_missing_columns(cells, layout)
            self._complete.add(layout)
        labels, options = options_of(cells, layout)
        question, key, stated_id, stated_language, pair_id = [text_in(cells, layout.roles[role]) for role in _TEXTS]
        images, absent = self._images[row.file].resolve(layout.image_cell(cells))
        source_id = stated_id or self._id_from([question, *options, *images, *absent])
        translated = bool(stated_language) and source_id in self._ids_in_several_languages
        language = language_code(stated_language or self.settings.language)
        item = Item(
            item_id=f"{source_id}-{language}" if translated else source_id,
            source_id=source_id,
            language=language,
            question=question,
            options=options,
            answer=self._letters(key, options, labels) if options and key else key,
            image_required=bool(images or absent),
            images=images,
            absent_images=absent,
            pair_id=pair_id or (source_id if translated else None),
            strata={
                name: text
                for name in layout.strata
                if not isinstance(cells.get(name), list | dict | bytes) and (text := text_of(cells.get(name)))
            },
        )
        if not options and key:
            self._read_open_key(item, cells)
        return item

    def _refuse_missing_columns(self, cells: Cells, layout: Columns) -> None:
        for role in ("question", "answer"):
            if not any(name in cells for name in layout.roles[role]):
                raise RowError(f'no column holds the {role}; name it in `columns = {{ {role} = "..." }}`')
        named = [name for role in self.settings.columns for name in layout.roles[role]]
        for name in named + (layout.strata if self.settings.strata else []):
            if name not in cells and name not in self._names_anywhere:
                raise RowError(f"the configuration names the column {name}, and the table has {', '.join(cells)}")

    def _id_from(self, content: list[str]) -> str:
        """An id that stays when rows are added or moved."""
        digest = hashlib.sha256("\0".join(content).encode()).hexdigest()[:12]
        self._copies[digest] += 1
        return digest if self._copies[digest] == 1 else f"{digest}-{self._copies[digest]}"

    def _letters(self, key: str, options: list[str], labels: Sequence[str]) -> str:
        """The key as letters. One that cannot be read is left as it is, for validation to refuse."""
        kind = self.settings.answer_type or ("index" if self._base is not None else None)
        if kind == "index" and self._base is not None:
            return keys.by_index(key, options, self._base) or f"index {key}"
        by_label, by_text = keys.by_label(key, options, labels), keys.by_text(key, options)
        if kind is None and by_label and by_text and by_label != by_text:
            kind = self._kind_of_all_keys
            if kind is None:
                raise RowError(
                    f'the key {key} is both a letter and an option\'s text; set `answer_type = "letter"` or "text"'
                )
        letters = {"letter": by_label, "text": by_text, "index": None, None: by_label or by_text}[kind]
        if letters is None and re.fullmatch(r"\d+(\.0)?", key):
            raise RowError(f"the key {key} looks like an index; set `index_base = 0` or `index_base = 1`")
        return letters or f'"{key}"'

    def _read_open_key(self, item: Item, cells: Cells) -> None:
        lone_letter = re.fullmatch("[A-Ja-j]", item.answer) and self.settings.answer_type != "text"
        layout = self._layout(cells)
        if self._base is not None or (
            lone_letter and (layout.option_columns or layout.roles["options"] or self._all_keys_are_letters)
        ):
            raise RowError(
                f"the key {item.answer} names an option, but no options were found; "
                'name their columns in `columns = { options = [...] }`, or set `answer_type = "text"`'
            )
        unit, tolerance = self._text(cells, "unit"), self._text(cells, "tolerance").lstrip("± ")
        quantity = _QUANTITY.fullmatch(item.answer)
        if tolerance and quantity is None:
            raise RowError(f"the row has a tolerance, but its key {item.answer} is not a number")
        if quantity and (
            tolerance or unit or (self.numbers_are_numeric and re.fullmatch(r"-?\d+(\.\d+)?", item.answer))
        ):
            item.answer_numeric = number_of(quantity["number"])
            item.answer_unit = unit or quantity["unit"]
            item.tolerance = number_of(tolerance.removesuffix(item.answer_unit or "").strip()) if tolerance else None

    # Each of these reads the table again, so it is worked out only when a row raises the question.

    @cached_property
    def _names_anywhere(self) -> set[str]:
        return {name for row in self._all_rows(self._snapshot) for name in row.cells}

    @cached_property
    def _ids_in_several_languages(self) -> set[str]:
        rows = (row.cells for row in self._all_rows(self._snapshot))
        pairs = {(self._text(cells, "id"), language_code(self._text(cells, "language"))) for cells in rows}
        return {source_id for source_id, count in Counter(source_id for source_id, _ in pairs).items() if count > 1}

    @cached_property
    def _all_keys_are_letters(self) -> bool:
        return all(len(self._text(row.cells, "answer")) <= 1 for row in self._all_rows(self._snapshot))

    @cached_property
    def _kind_of_all_keys(self) -> Any:
        fits = {"letter": True, "text": True}
        for row in self._all_rows(self._snapshot):
            labels, options = options_of(row.cells, self._layout(row.cells))
            if options and (key := self._text(row.cells, "answer")):
                fits["letter"] &= keys.by_label(key, options, labels) is not None
                fits["text"] &= keys.by_text(key, options) is not None
        return max(fits, key=fits.__getitem__) if fits["letter"] != fits["text"] else None
