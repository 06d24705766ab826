"""The cells of an xlsx workbook, as the spreadsheet shows them."""

import re
import warnings
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import ROUND_HALF_UP, Decimal, localcontext
from functools import partial
from pathlib import Path
from typing import IO, Any

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs.snapshot import open_archive

Sheet = Callable[[], Iterator[tuple[int, list[Any]]]]
_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)["']\s*/?>""")
# A table that pandas has read and saved again has its carriage returns escaped twice.
_ESCAPE = re.compile(r"(?:_x005[Ff])+_x(000[Dd])_|_x([0-9A-Fa-f]{4})_")
_LITERAL = r"""(?:"[^"]*"|\\.|[ $€£()+-])*"""
_NUMBER_FORMAT = re.compile(
    rf"(?P<before>{_LITERAL})(?P<whole>[#,]*[#0]+)(?:\.(?P<fixed>0*)(?P<optional>#*))?(?P<after>{_LITERAL}%?{_LITERAL})"
)
_LAYOUT = re.compile(r"""("[^"]*"|\\.)|[_*].|\[[A-Za-z]+\d*\]""")


@contextmanager
def sheets_of(path: Path, name: str) -> Iterator[dict[str, Sheet]]:
    """Open a workbook. Yields, by each sheet's title, a function that yields its numbered rows."""
    open_archive(path, name).close()
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            reader = _read(file)
            parts = {sheet.name: partial(reader.archive.open, to.target) for sheet, to in reader.parser.find_sheets()}
            yield {sheet.title: partial(_rows, sheet, parts[sheet.title]) for sheet in reader.wb.worksheets}
        except (KeyError, ValueError, SyntaxError, zipfile.BadZipFile, zlib.error, OSError):
            raise InputError(f"{name} is not a whole xlsx workbook\n  Save it again.") from None


def _read(file: IO[bytes]) -> Any:
    from openpyxl.cell.text import Text
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.xml.constants import SHARED_STRINGS
    from openpyxl.xml.functions import iterparse

    class Reader(ExcelReader):  # type: ignore[misc]
        def read_strings(self) -> None:
            """Keep them escaped. openpyxl drops `_x005F`, which alone tells `tile_x0512_y0` from an escape."""
            if part := self.package.find(SHARED_STRINGS):
                with self.archive.open(part.PartName[1:]) as xml:
                    for node in (node for _, node in iterparse(xml) if node.tag.endswith("}si")):
                        self.shared_strings.append(Text.from_tree(node).content)
                        node.clear()

    reader = Reader(file, read_only=True, data_only=True)
    reader.read()
    return reader


def _rows(sheet: Any, open_xml: Callable[[], IO[bytes]]) -> Iterator[tuple[int, list[Any]]]:
    sheet.reset_dimensions()  # Some writers state a smaller range than they fill.
    merges = _merged_down(open_xml)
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


def _merged_down(open_xml: Callable[[], IO[bytes]]) -> dict[int, set[tuple[int, int]]]:
    """Return, by first row, the column and last row of each merged range. openpyxl's streaming reader omits them."""
    from openpyxl.utils import column_index_from_string

    merges, overlap = defaultdict(set), b""
    with open_xml() as xml:
        for chunk in iter(partial(xml.read, 1 << 20), b""):
            for column, first, last in _MERGE.findall(overlap + chunk):
                merges[int(first)].add((column_index_from_string(column.decode()) - 1, int(last)))
            overlap = chunk[-100:]
    return merges


def _shown(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return _unescaped(value) if "_x" in value else value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _formatted(f"{value:.15g}" if isinstance(value, float) else str(value), cell.number_format or "")
    return value


def _unescaped(text: str) -> str:
    """Replace each `_xHHHH_` by that UTF-16 code unit."""
    units = _ESCAPE.sub(lambda found: chr(int(found[1] or found[2], 16)), text)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _formatted(digits: str, number_format: str) -> str:
    """Format a number as a spreadsheet shows it, rounding halves away from zero. An unknown format keeps all digits."""
    form = _NUMBER_FORMAT.fullmatch(_LAYOUT.sub(r"\1", number_format).partition(";")[0])
    if form is None:
        return digits
    number = Decimal(digits) * (100 if "%" in _LAYOUT.sub("", form["after"]) else 1)
    fixed, optional = len(form["fixed"] or ""), len(form["optional"] or "")
    with localcontext(rounding=ROUND_HALF_UP):
        rounded = f"{abs(number):{',' if ',' in form['whole'] else ''}.{fixed + optional}f}"
    whole, _, decimals = rounded.partition(".")
    shown = f"{whole.zfill(form['whole'].count('0'))}.{decimals.rstrip('0').ljust(fixed, '0')}".rstrip(".")
    before, after = (re.sub(r'"([^"]*)"|\\(.)', r"\1\2", form[side]) for side in ("before", "after"))
    return f"{'-' if number < 0 and rounded.strip('0.') else ''}{before}{shown}{after}"
