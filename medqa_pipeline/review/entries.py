"""The rows of a workbook that someone has written in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import orjson

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs.tables import TableFile, column_name, text_of
from medqa_pipeline.inputs.workbooks import sheets_of
from medqa_pipeline.review.references import REFERENCE
from medqa_pipeline.storage.store import Store

_WRITTEN_IN = ("verdict", "correct_key", "note")
_EXPECTED = "Name the workbook that `medqa review` wrote, or a table with the columns Item and Verdict."
_HEADER_WITHIN = 50


@dataclass(frozen=True)
class FilledRow:
    """A row that a reviewer has written in. `cells` holds its filled cells, by `column_name`."""

    place: str
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def benchmark_among(self, names: Sequence[str]) -> str:
        """Return the benchmark that the row names, however that was typed; else what its cell says."""
        said = self["benchmark"]
        alike = [name for name in names if said and column_name(name) == column_name(said)]
        return alike[0] if len(alike) == 1 else said


def read_filled_rows(path: Path, name: str) -> Iterator[FilledRow]:
    for sheet in _sheets(path, name):
        for number, cells in TableFile(path, name, _is_header, _EXPECTED, sheet=sheet).rows():
            if "verdict" not in cells:
                where = f"the sheet {sheet} of {name}" if sheet else name
                raise InputError(f"{where} has no column Verdict\n  Give that column its heading again.")
            filled = {column: text for column, cell in cells.items() if (text := text_of(cell))}
            if any(column in filled for column in _WRITTEN_IN):
                yield FilledRow(f"{sheet}, row {number}" if sheet else f"row {number}", filled)


def store_filled_rows(store: Store, entries: list[FilledRow]) -> str:
    return store.add_bytes(orjson.dumps(entries))


def stored_filled_rows(store: Store, sha256: str) -> list[FilledRow]:
    return [FilledRow(**entry) for entry in orjson.loads(store.read(sha256))]


def _is_header(names: list[str]) -> bool:
    return len({"item", "verdict", "reference"}.intersection(names)) > 1


def _sheets(path: Path, name: str) -> list[str | None]:
    """Return the titles of the sheets with verdicts, whatever they are called now.

    A CSV file has one, without a title.
    """
    if not name.lower().endswith((".xlsx", ".xlsm")):
        return [None]
    found: list[str | None] = []
    with sheets_of(path, name) as sheets:
        for title, rows in sheets.items():
            top = ([text_of(cell) for cell in cells] for _, cells in islice(rows(), _HEADER_WITHIN))
            for cells in top:
                if _is_header(list(map(column_name, cells))):
                    found.append(title)
                    break
                if any(map(REFERENCE.fullmatch, cells)):
                    raise InputError(
                        f"the sheet {title} of {name} has rows that are not under its headings\n"
                        "  Move the row of headings back to the top: sorting may have taken it along."
                    )
    return found or [None]
