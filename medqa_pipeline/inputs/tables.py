"""Rows from CSV, TSV, xlsx, JSON, JSON Lines and Parquet files, as people save them."""

import csv
import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs import limits
from medqa_pipeline.inputs.text import announcement, open_text
from medqa_pipeline.inputs.workbooks import sheets_of

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".json", ".jsonl", ".ndjson", ".parquet")
_HEADER_WITHIN = 50
Cells = dict[str, Any]
_Lines = Iterator[tuple[int, list[Any]]]
# A decimal keeps a number's digits as they were written.
_JSON = json.JSONDecoder(parse_float=Decimal)
_VALUE = re.compile(r"\S")


@lru_cache(maxsize=4096)
def column_name(header: str) -> str:
    """A header in the one spelling that columns are known by."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", header).casefold()).strip("_")


def text_of(value: Any) -> str:
    """A cell as text. `None`, `NA` and `null`, where written out, are words like any other."""
    if isinstance(value, str):
        return value.strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


@dataclass(frozen=True)
class TableFile:
    """`name` gives the file's kind and stands in messages. `is_header` tells the header from the titles above it."""

    path: Path
    name: str
    is_header: Callable[[list[str]], bool]
    expected: str
    encoding: str | None = None
    sheet: str | None = None

    def rows(self) -> Iterator[tuple[int, Cells]]:
        """Each row with its line, row or record number, keyed by `column_name`."""
        suffix = Path(self.name).suffix.lower()
        if suffix == ".parquet":
            return self._parquet()
        if suffix in (".xlsx", ".xlsm"):
            return self._workbook()
        if suffix not in SUFFIXES:
            raise InputError(f"{self.name} is of a kind that cannot be read\n  Save it as {', '.join(SUFFIXES)}.")
        return self._text(suffix)

    def announcement(self) -> str | None:
        """What a text file is read as, unless that is Unicode or was stated."""
        if self.encoding or self.name.lower().endswith((".parquet", ".xlsx", ".xlsm")):
            return None
        with open_text(self.path, self.name) as file:
            return announcement(file, self.name)

    def _text(self, suffix: str) -> Iterator[tuple[int, Cells]]:
        with open_text(self.path, self.name, self.encoding) as file:
            yield from self._json(file, suffix) if "json" in suffix else self._delimited(file)

    def _bounded(self, file: TextIO) -> Iterator[str]:
        for number, line in enumerate(iter(partial(file.readline, limits.CELL_CHARACTERS + 1), ""), 1):
            if len(line) > limits.CELL_CHARACTERS:
                raise InputError(
                    f"{self.name}, line {number} is longer than the limit of {limits.CELL_CHARACTERS:,} characters\n"
                    "  Keep so large an image in a file of its own, and name that."
                )
            yield line

    def _delimited(self, file: TextIO) -> Iterator[tuple[int, Cells]]:
        csv.field_size_limit(limits.CELL_CHARACTERS)
        top = [line[:20_000] for line in islice(self._bounded(file), _HEADER_WITHIN)]
        for skipped, line in enumerate(top):
            splits = {mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True), []) for mark in ",\t;|"}
            for delimiter in sorted(splits, key=lambda mark: -len(splits[mark])):
                if self._heads(splits[delimiter]):
                    file.seek(0)
                    lines = islice(self._bounded(file), skipped, None)
                    return self._under_header(self._split(lines, delimiter, skipped))
        raise self._no_header(next((line.strip() for line in top if line.strip()), ""))

    def _split(self, lines: Iterable[str], delimiter: str, skipped: int) -> _Lines:
        # Spaces after a closing quote would make the strict reader refuse an ordinary hand-typed file.
        padding = re.compile(rf'(?<!")" +(?={re.escape(delimiter)}|\r?$)')
        tidied = (padding.sub('"', line) if '" ' in line else line for line in lines)
        reader = csv.reader(tidied, delimiter=delimiter, strict=True, skipinitialspace=True)
        start = skipped + 1
        try:
            for cells in reader:
                yield start, cells
                start = skipped + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{self.name}, line {start}: the row cannot be split into cells ({error})\n"
                '  Close the quotation mark, and write one inside a quoted cell twice ("").'
            ) from None

    def _workbook(self) -> Iterator[tuple[int, Cells]]:
        with sheets_of(self.path, self.name) as sheets:
            if self.sheet is not None and self.sheet not in sheets:
                raise InputError(f"{self.name} has no sheet {self.sheet}\n  Set `sheet` to one of {', '.join(sheets)}.")
            headers = {}
            for title in [self.sheet] if self.sheet else sheets:
                top = islice(sheets[title](), _HEADER_WITHIN)
                if found := next((number for number, cells in top if self._heads(cells)), None):
                    headers[title] = found
            if not headers:
                raise self._no_header("the sheets " + ", ".join(sheets))
            if len(headers) > 1:
                raise InputError(f"{self.name} has tables on the sheets {', '.join(headers)}\n  Name one in `sheet`.")
            [(title, first)] = headers.items()
            yield from self._under_header(line for line in sheets[title]() if line[0] >= first)

    def _heads(self, cells: list[Any]) -> bool:
        return self.is_header([column_name(text_of(cell)[:200]) for cell in cells])

    def _no_header(self, found: str) -> InputError:
        return InputError(
            f"{self.name} has no header row that can be recognised\n  found: {found[:200]}\n  {self.expected}"
        )

    def _under_header(self, lines: _Lines) -> Iterator[tuple[int, Cells]]:
        number, header = next(lines)
        names = [column_name(text_of(cell)) for cell in header]
        if twice := sorted({name for name in names if name and names.count(name) > 1}):
            raise InputError(f"{self.name}, line {number}: two columns are named {twice[0]}\n  Rename or remove one.")
        width = max(n for n, name in enumerate(names, 1) if name)
        for number, cells in lines:
            if cells == header or not any(map(text_of, cells)):
                continue
            if len(cells) > width and any(map(text_of, cells[width:])):
                raise InputError(
                    f"{self.name}, line {number} has {len(cells)} cells under a header of {width}\n"
                    "  Put a cell that holds the separator in quotation marks, or give the last column a name."
                )
            cells += [None] * (width - len(cells))
            yield number, {name: cell for name, cell in zip(names, cells, strict=False) if name}

    def _json(self, file: TextIO, suffix: str) -> Iterator[tuple[int, Cells]]:
        # Files of either kind go by either name. Only one that must be read whole may hold its rows in one value.
        is_whole = suffix == ".json" or file.read(100).lstrip().startswith("[")
        file.seek(0)
        if is_whole:
            size = self.path.stat().st_size
            limits.refuse_above(limits.PARSED_WHOLE_BYTES, size, self.name, "bytes", "Save it as JSON Lines.")
        texts = enumerate([file.read()] if is_whole else self._bounded(file), 1)
        values: Iterable[tuple[int, Any]] = (value for line, text in texts for value in self._values(text, line))
        if is_whole and len(values := list(values)) == 1:
            values = enumerate(self._records(values[0][1]), 1)
        return ((number, self._record(number, value)) for number, value in values)

    def _values(self, text: str, line: int) -> Iterator[tuple[int, Any]]:
        """Each JSON value in a text that begins at this line, with its own line."""
        start = end = 0
        while found := _VALUE.search(text, end):
            line, start = line + text.count("\n", start, found.start()), found.start()
            try:
                value, end = _JSON.raw_decode(text, start)
            except (ValueError, RecursionError) as error:
                line += text.count("\n", start, min(getattr(error, "pos", start), len(text) - 1))
                reason = getattr(error, "msg", "it is nested too deeply, or has a number of thousands of digits")
                raise InputError(
                    f"{self.name}, line {line} is not valid JSON: {reason}\n  Correct it, or save the file again."
                ) from None
            yield line, value

    def _records(self, value: Any) -> list[Any]:
        if isinstance(value, list):
            return value
        if isinstance(value, dict):
            lists = [inner for inner in value.values() if isinstance(inner, list) and inner]
            tables = [inner for inner in lists if isinstance(inner[0], dict)]
            if self._heads(list(value)) and not tables:
                return [value]
            if len(tables) == 1:
                return tables[0]
            if all(isinstance(inner, dict) for inner in value.values()):
                return [{"id": key, **inner} for key, inner in value.items()]
        raise InputError(f"{self.name} does not hold one list of records\n  Save the rows as a JSON list of objects.")

    def _record(self, number: int, record: Any) -> Cells:
        if not isinstance(record, dict):
            raise InputError(f"{self.name}, record {number} is not an object\n  Write each row as {{name: value}}.")
        return {column_name(name): value for name, value in record.items()}

    def _parquet(self) -> Iterator[tuple[int, Cells]]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            with pq.ParquetFile(self.path) as file:
                # Small batches, as a cell may hold an image.
                records = (record for batch in file.iter_batches(128) for record in batch.to_pylist())
                yield from ((number, self._record(number, record)) for number, record in enumerate(records, 1))
        except (pa.ArrowException, OSError):
            raise InputError(f"{self.name} is not a whole Parquet file\n  Fetch or save it again.") from None
