"""A user's own questions in a table. All the guessing about such files is in this folder."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import Any, ClassVar

from medqa_pipeline.benchmarks.base import TABLE_SETTINGS, Benchmark, Contents, Row
from medqa_pipeline.benchmarks.table.questions import QuestionTable
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import Item
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.inputs.tables import SUFFIXES, Cells, text_of

_SPLIT_IN_NAME = re.compile(r"(?<![a-z])(train|dev|validation|test)(?![a-z])")


class Table(Benchmark):
    known_splits: ClassVar[Sequence[str]] = ("train", "dev", "validation", "test")
    own_settings = TABLE_SETTINGS
    reuses_ids = True
    defaults: ClassVar[dict[str, Any]] = {}
    """For a built-in benchmark, the settings that its users would otherwise have to write."""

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
        return self._table(snapshot).linked_files()

    def read(self, snapshot: Snapshot) -> Contents:
        table = self._table(snapshot)
        table.refuse_missing_columns(self.settings)
        return Contents(table.rows(), lambda row: self.amend(table.item(row), row), table.notes())

    def _table(self, snapshot: Snapshot) -> QuestionTable:
        stated = self.defaults | self.settings.model_dump(exclude_unset=True, exclude_none=True)
        stated["columns"] = self.defaults.get("columns", {}) | self.settings.columns
        return QuestionTable(snapshot, self.settings.model_copy(update=stated), self.wants, self.image_folder)

    def image_folder(self, file: str) -> str:
        return "" if self.settings.image_root else str(PurePosixPath(file).parent)

    def wants(self, cells: Cells) -> bool:
        """Whether the row is among the selected splits."""
        return not self.settings.splits or text_of(cells.get("split", self.splits[0])).lower() in self.splits

    def amend(self, item: Item, row: Row) -> Item:
        """What a built-in benchmark knows of an item, and no setting can say."""
        return item
