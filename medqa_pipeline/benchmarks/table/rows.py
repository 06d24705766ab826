"""The rows of a snapshot's tables, of the chosen splits, and a survey of what each column holds."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from medqa_pipeline.benchmarks.base import SourceRow
from medqa_pipeline.benchmarks.table import files
from medqa_pipeline.config import BenchmarkSettings
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs.snapshot import Snapshot, open_archive, read_member
from medqa_pipeline.inputs.tables import Cells, TableFile, text_of

_VALUES, _CHARACTERS = 200, 400
_PICTURE = re.compile(
    r"\.(png|jpe?g|gif|webp|bmp|tiff?|dcm|dicom|nii|svs)\b|(^|['\" ])(data:image/|iVBORw0K|/9j/|R0lGOD|UklGR|SUkqA|TU0AK|\0)",
    re.IGNORECASE,
)
_MESSAGES = re.compile(
    r"""\s*(?:\{\s*["']messages["']\s*:\s*)?\[\s*\{\s*["'](?:role|from|content["']\s*:.*["']role)["']\s*:""", re.DOTALL
)
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_SENTENCE_END = re.compile(r"\w{2}[)%]?[.?!](\s|$)|[。？！]")
NEEDED = (
    "It needs the columns `question` and `answer`, or `columns = { question = ..., answer = ... }`. "
    "`messages` may stand for the one, and `rubric` for the other."
)
Tidy = Callable[[Iterator[SourceRow]], Iterator[SourceRow]]


class Survey:
    """`values` has every column of the table, in order. `nested` are those that hold lists or mappings.

    `messages` are those that hold a chat's turns. `sample` has a few hundred evenly spaced rows, without their pictures.
    """

    def __init__(self, rows: Iterable[Cells]) -> None:
        self.values: dict[str, set[str]] = defaultdict(set)
        self.nested: set[str] = set()
        self.messages: set[str] = set()
        self.sample: list[Cells] = []
        step = 1
        for number, cells in enumerate(rows):
            if number % step == 0:
                self.sample.append({name: _light(cell) for name, cell in cells.items()})
                if len(self.sample) == 2 * _VALUES:
                    self.sample, step = self.sample[::2], 2 * step
            for name, cell in cells.items():
                if len(seen := self.values[name]) < _VALUES and not (isinstance(cell, str) and cell in seen):
                    seen.add(cell[:_CHARACTERS] if isinstance(cell, str) else _flat(cell))
                    if isinstance(cell, list | dict):
                        self.nested.add(name)
                    if _is_chat(cell):
                        self.messages.add(name)
        self.values = {name: {value.strip() for value in seen} - {""} for name, seen in self.values.items()}

    def has_pictures(self, name: str) -> bool:
        return 3 * sum(bool(_PICTURE.search(value)) for value in self.values[name]) > len(self.values[name])

    def has_prose(self, name: str) -> bool:
        return 4 * sum(map(_is_prose, self.values[name])) > len(self.values[name])

    def has_labels(self, name: str) -> bool:
        return all(map(is_label, self.values[name]))

    def has_ids(self, name: str) -> bool:
        return self.has_labels(name) and all(re.search(r"\d", value) for value in self.values[name])


def is_label(text: str) -> bool:
    """Return whether it is too short to tell a case, as are `Case 12` and `outpatient`."""
    return word_count(text[:_CHARACTERS]) <= 2


def word_count(text: str) -> float:
    return len(text.split()) + (0 if text.isascii() else len(_UNSPACED.findall(text)) // 3)


def _is_prose(text: str) -> bool:
    words = word_count(text)
    return words >= 10 or (words >= 4 and (bool(_SENTENCE_END.search(text)) or len(re.findall(r"\d+", text)) >= 3))


def _is_chat(cell: Any) -> bool:
    if isinstance(cell, str):
        return _MESSAGES.match(cell) is not None
    cell = cell.get("messages") if isinstance(cell, dict) else cell
    first = cell[0] if isinstance(cell, list) and cell else None
    return isinstance(first, dict) and any(
        set(fields) <= set(first) for fields in (("role", "content"), ("from", "value"))
    )


def _light(cell: Any) -> Any:
    """Return the cell with bytes and very long texts replaced by their hashes, so that a sample holds no pictures."""
    if isinstance(cell, list):
        return [_light(inner) for inner in cell]
    if isinstance(cell, dict):
        return {name: _light(inner) for name, inner in cell.items()}
    if isinstance(cell, str) and len(cell) > 20_000:
        return f"{cell[:20_000]} {hash(cell)}"
    return str(hash(cell)) if isinstance(cell, bytes) else cell


def _flat(cell: Any) -> str:
    """Return the beginning of a cell as text, with a null character for any bytes."""
    if isinstance(cell, list | dict):
        return " ".join(map(_flat, list(cell.values() if isinstance(cell, dict) else cell)[:5]))[:_CHARACTERS]
    return "\0" if isinstance(cell, bytes) else text_of(cell)[:_CHARACTERS]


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

    def __iter__(self) -> Iterator[SourceRow]:
        rows = self._tidy(self._all())
        return rows if (splits := self.splits) is None else (row for row in rows if _split(row.cells) in splits)

    def _all(self) -> Iterator[SourceRow]:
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
                yield SourceRow(name, number, cells)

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
