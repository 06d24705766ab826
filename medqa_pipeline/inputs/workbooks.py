"""The cells of an xlsx workbook, as the spreadsheet shows them."""

import re
import warnings
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs.snapshot import open_archive

Sheet = Callable[[], Iterator[tuple[int, list[Any]]]]
_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)["']\s*/?>""")
_PLAIN_FORMAT = re.compile(r"(?P<grouped>#,##)?(?P<whole>0+)(?:\.(?P<decimals>0+))?(?P<percent>%)?")


@contextmanager
def sheets_of(path: Path, name: str) -> Iterator[dict[str, Sheet]]:
    """Each sheet by title, as a function that yields its numbered rows."""
    import openpyxl

    open_archive(path, name).close()
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            yield {sheet.title: partial(_rows, sheet) for sheet in book.worksheets}
        except (KeyError, ValueError, SyntaxError, zipfile.BadZipFile, zlib.error, OSError):
            raise InputError(f"{name} is not a whole xlsx workbook\n  Save it again.") from None


def _rows(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    sheet.reset_dimensions()  # Some writers state a smaller range than they fill.
    merges = _merged_down(sheet)
    carried: dict[int, tuple[int, Any]] = {}
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_shown(cell) for cell in row]
        carried = {column: merge for column, merge in carried.items() if merge[0] >= number}
        # A row with nothing of its own is only the lower part of a tall one.
        if any(cell is not None and column not in carried for column, cell in enumerate(cells)):
            for column, (_, value) in carried.items():
                cells += [None] * (column + 1 - len(cells))
                cells[column] = value
        carried |= {column: (last, cells[column]) for column, last in merges[number] if column < len(cells)}
        yield number, cells


def _merged_down(sheet: Any) -> dict[int, set[tuple[int, int]]]:
    """By first row, the column and the last row of each merged range. openpyxl's streaming reader does not tell."""
    from openpyxl.utils import column_index_from_string

    merges, overlap = defaultdict(set), b""
    with sheet._get_source() as xml:
        for chunk in iter(partial(xml.read, 1 << 20), b""):
            for column, first, last in _MERGE.findall(overlap + chunk):
                merges[int(first)].add((column_index_from_string(column.decode()) - 1, int(last)))
            overlap = chunk[-100:]
    return merges


def _shown(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return value.replace("_x000D_", "\r")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        form = _PLAIN_FORMAT.fullmatch(cell.number_format or "")
        if form is None:
            return f"{value:.15g}" if isinstance(value, float) else str(value)
        decimals = len(form["decimals"] or "")
        width = len(form["whole"]) + (decimals + 1 if decimals else 0)
        grouping = "," if form["grouped"] else ""
        return f"{value * (100 if form['percent'] else 1):0{width}{grouping}.{decimals}f}{form['percent'] or ''}"
    return value
