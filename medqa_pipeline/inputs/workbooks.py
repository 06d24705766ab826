"""The cells of an xlsx workbook, as the spreadsheet shows them."""

import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs.snapshot import open_archive

Sheet = Callable[[], Iterator[tuple[int, list[Any]]]]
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
        except (KeyError, ValueError, SyntaxError, zipfile.BadZipFile, OSError):
            raise InputError(f"{name} is not a whole xlsx workbook\n  Save it again.") from None


def _rows(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    sheet.reset_dimensions()  # Some writers state a smaller range than they fill.
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield number, [_shown(cell) for cell in cells]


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
