"""Questions in a table: a user's own, or a built-in benchmark's. All the guessing about such files is in this folder."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from posixpath import dirname
from typing import Any, ClassVar

from medqa_pipeline.benchmarks.base import TABLE_SETTINGS, Benchmark, Contents, RowError, SourceRow
from medqa_pipeline.benchmarks.table import files, notes
from medqa_pipeline.benchmarks.table.columns import USUAL_NAMES, Columns, explains, is_header, mapped_names, recognise
from medqa_pipeline.benchmarks.table.images import by_pattern, images_in, paths_of, zips_for
from medqa_pipeline.benchmarks.table.options import options_of
from medqa_pipeline.benchmarks.table.questions import Questions
from medqa_pipeline.benchmarks.table.rows import NEEDED, TableRows
from medqa_pipeline.config import BenchmarkSettings
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import Item
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.inputs.tables import column_name


class Table(Benchmark):
    """A built-in benchmark states its `defaults`, and may `tidy` its rows and `amend` its items."""

    own_settings = TABLE_SETTINGS
    reuses_ids = True
    defaults: ClassVar[dict[str, Any]] = {}
    """The settings that its users would otherwise have to write."""

    @property
    def named_strata(self) -> list[str] | None:
        return None if self.hub else [column_name(name) for name in self.settings.strata or ()]

    def _among(self, setting: str, chosen: list[str] | None, known: Sequence[str]) -> list[str]:
        # Only its files can say which splits and subsets a user's table has.
        return super()._among(setting, chosen, known) if self.hub else chosen or []

    def data_files(self, listing: list[str], single: bool) -> list[str]:
        tables = listing if single else files.tables_in(listing) or [n for n in listing if n.lower().endswith(".zip")]
        if single and not self.is_pool and (self.hub or not self.subsets):
            return tables
        chosen = self.choose_files(tables)
        files.refuse_missing_shards([] if single else chosen)
        return chosen

    def choose_files(self, tables: list[str]) -> list[str]:
        if self.hub:
            return files.choose(self.source, tables, self.splits, None)
        return files.choose(self.source, tables, self.settings.splits, self.subsets)

    def linked_files(self, snapshot: Snapshot) -> Iterable[str]:
        rows, columns, _ = self._understand(snapshot)
        for row in rows if columns.roles["image"] else ():
            cells = [row.cells.get(name) for name in columns.roles["image"]]
            for entry in images_in(by_pattern(cells, self.settings.image_pattern)):
                for path in paths_of(entry, self.image_folders(row.file)) if isinstance(entry, str) else ():
                    yield from (path, *zips_for(path, row.file))

    def read(self, snapshot: Snapshot) -> Contents:
        rows, columns, settings = self._understand(snapshot)
        if rows.survey.values:
            self._refuse_wrong_columns(rows, columns)
        said = [*notes.on_files(rows), *([] if self.hub else notes.on_guesses(rows, columns, self.settings))]
        questions = Questions(snapshot, rows, columns, settings, self.image_folders, guesses=not self.hub)

        def item(row: SourceRow) -> Item:
            return self.amend(questions.item(row), row)

        return Contents(questions.rows(), item, columns.by_role(), said, questions.counts, questions.key_texts)

    def image_folders(self, file: str) -> list[str]:
        """Return the folders that this file's image paths may start from, the likeliest first."""
        return [""] if self.settings.image_root else [dirname(file), ""]

    def defaults_for(self, rows: TableRows) -> dict[str, Any]:
        return self.defaults

    def tidy(self, snapshot: Snapshot, rows: Iterator[SourceRow]) -> Iterator[SourceRow]:
        return rows

    def amend(self, item: Item, row: SourceRow) -> Item:
        if len(self.subsets) > 1 and not self.hub:
            item.strata.setdefault("subset", files.part_of(row.file).subset)
        return item

    def _understand(self, snapshot: Snapshot) -> tuple[TableRows, Columns, BenchmarkSettings]:
        settings = self.settings
        mapped = self.defaults.get("columns", {}) | settings.columns

        def heads(names: list[str]) -> bool:
            return is_header(mapped, names) or (self.is_pool and is_header({}, names))

        rows = TableRows(snapshot, settings, heads, partial(self.tidy, snapshot))
        if self.is_pool:
            # A table of examples need not have the columns of the questions.
            mapped = {
                role: mapped[role]
                for role in mapped
                if set(mapped_names(mapped, role)) & set(rows.survey.values) or not mapped[role]
            }
            # An example shows its answer, which a rubric is not.
            mapped |= {"rubric": []} if rows.survey.values.keys() & set(USUAL_NAMES["answer"].split()) else {}
        stated = (
            self.defaults_for(rows) | settings.model_dump(exclude_unset=True, exclude_none=True) | {"columns": mapped}
        )
        settings = settings.model_copy(update=stated)
        return rows, recognise(rows.survey, mapped, settings.strata, rows.hub_images), settings

    def _refuse_wrong_columns(self, rows: TableRows, columns: Columns) -> None:
        file, found, mapped = next(iter(rows.files)), rows.survey.values, self.settings.columns
        roles = columns.roles
        for name in () if roles["messages"] else sorted(rows.survey.messages - set(roles["ignore"])):
            raise InputError(
                f"{file}: the column {name} holds a chat's messages, and has no role\n"
                f'  To send them as turns, set `columns.messages = "{name}"`; to do without, `columns.ignore = ["{name}"]`.'
            )
        others = [*mapped_names(mapped, "answer"), *roles["options"], *columns.option_columns]
        if roles["rubric"] and others:
            raise InputError(
                f"{file}: a question with a rubric has no options and no answer, so the column {others[0]} has no place\n"
                "  Put it in `columns.ignore`, or remove `columns.rubric`."
            )
        for role, instead in (("question", "messages"), ("answer", "rubric")):
            if not any(name in found for name in roles[role] + roles[instead]) and not (
                role == "answer" and _flags_keys(rows, columns)
            ):
                raise InputError(f"{file}: no column holds the {role}\n  found: {', '.join(found)}\n  {NEEDED}")
        named = [name for role in mapped for name in mapped_names(mapped, role)]
        for name in [] if self.is_pool else [*named, *map(column_name, self.settings.strata or ())]:
            if name not in found:
                raise InputError(
                    f"the configuration names the column {name}, which {file} lacks\n  It has {', '.join(found)}."
                )
        for name in roles["context"] + roles["question"] + roles["messages"]:
            if explains(name) or name in roles["answer"] + roles["accepted"] + roles["rubric"]:
                raise InputError(
                    f"the column {name} would give the key away, so it is never sent\n"
                    "  Take it out of `columns`. If it is part of the question, give it another name in the table."
                )


def _flags_keys(rows: TableRows, columns: Columns) -> bool:
    """Return whether the options say which of them are right, so that no column needs to."""
    for cells in rows.survey.sample:
        with suppress(RowError):
            if options_of(cells, [], columns.roles["options"]).flagged:
                return True
    return False
