"""The rows of a snapshot's tables: out of any zip, with classes by their names, and of the chosen splits."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from medqa_pipeline.benchmarks.base import Row
from medqa_pipeline.benchmarks.table import files
from medqa_pipeline.benchmarks.table.survey import Survey
from medqa_pipeline.config import BenchmarkSettings
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs.snapshot import Snapshot, open_archive, read_member
from medqa_pipeline.inputs.tables import Cells, TableFile, text_of

NEEDED = (
    "It needs the columns `question` and `answer`, or `columns = { question = ..., answer = ... }`. "
    "`messages` may stand for the one, and `rubric` for the other."
)
Tidy = Callable[[Iterator[Row]], Iterator[Row]]


class ClassName(str):
    """A cell of a Hub `ClassLabel`. `number` is what the file holds."""

    number: int


class TableRows:
    """Reads the files once to survey them, and again whenever it is iterated."""

    def __init__(
        self, snapshot: Snapshot, settings: BenchmarkSettings, heads: Callable[[list[str]], bool], tidy: Tidy
    ) -> None:
        self.files = {
            name: TableFile(path, name, heads, NEEDED, settings.encoding, settings.sheet)
            for name, path in _tables(snapshot, settings)
        }
        self._tidy, self._features = tidy, {name: file.features() for name, file in self.files.items()}
        features = [pair for own in self._features.values() for pair in own.items()]
        self.hub_images = {name for name, feature in features if "'_type': 'Image'" in str(feature)}
        self.split_sizes: Counter[str] = Counter()
        self.survey = Survey(self._counted())
        self.splits = self._chosen_splits(settings.splits)
        """The values of the column `split` that are read, or None if it leaves no row out."""

    def __iter__(self) -> Iterator[Row]:
        rows = self._tidy(self._all())
        return rows if (splits := self.splits) is None else (row for row in rows if _split(row.cells) in splits)

    def _all(self) -> Iterator[Row]:
        for name, file in self.files.items():
            classes = {
                column: feature["names"]
                for column, feature in self._features[name].items()
                if isinstance(feature, dict) and feature.get("_type") == "ClassLabel" and feature.get("names")
            }
            for number, cells in file.rows():
                for column, names in classes.items():
                    if isinstance(cell := cells.get(column), int):
                        cells[column] = _class_name(cell, names)
                yield Row(name, number, cells)

    def _counted(self) -> Iterator[Cells]:
        for row in self._tidy(self._all()):
            self.split_sizes[_split(row.cells)] += 1
            yield row.cells

    def _chosen_splits(self, asked: list[str] | None) -> list[str] | None:
        found = [split for split in self.split_sizes if split]
        if not found or (not asked and (len(found) == 1 or not any(map(files.splits_in, found)))):
            return None
        by_name = [files.part_of(name).split for name in self.files]
        chosen = []
        for split in asked or ["test"]:
            if len(best := files.best_for(split, found)) == 1:
                chosen += best
            elif asked and files.best_for(split, by_name):
                return None
            else:
                raise InputError(
                    f"the column split of {next(iter(self.files))} holds {', '.join(found[:20])}, and not {split}\n"
                    f'  Choose one or several, as in `splits = ["{found[0]}"]`.'
                )
        return chosen


def _split(cells: Cells) -> str:
    return text_of(cells.get("split")).lower()


def _class_name(number: int, names: list[str]) -> ClassName | None:
    """The Hub writes -1 for a label that is withheld."""
    if not 0 <= number < len(names):
        return None
    name = ClassName(names[number])
    name.number = number
    return name


def _tables(snapshot: Snapshot, settings: BenchmarkSettings) -> Iterator[tuple[str, Path]]:
    for name in snapshot.data_files:
        if not name.lower().endswith(".zip"):
            yield name, snapshot.path(name)
            continue
        with open_archive(snapshot.path(name), name) as archive:
            members = files.tables_in(member for member in archive.namelist() if "__MACOSX" not in member)
            chosen = files.choose(name, members, settings.splits, None)
            files.refuse_missing_shards(chosen)
            for member in chosen:
                stored = snapshot.store.add_bytes(read_member(archive, member, name))
                yield f"{name}/{member}", snapshot.store.path(stored)
