"""Rows from CSV, TSV, xlsx, JSON, JSON Lines and Parquet files, as people save them."""

import csv
import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs import limits
from medqa_pipeline.inputs.text import COMPRESSIONS, bounded_lines, encoding_notice, kind_of, open_text, refuse_larger
from medqa_pipeline.inputs.workbooks import sheets_of

# A decimal keeps a number's digits as they were written.
_JSON = json.JSONDecoder(parse_float=Decimal)
_VALUE = re.compile(r"\S")
JSON = (".json", ".jsonl", ".ndjson")
_DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_WORKBOOKS = (".xlsx", ".xlsm")
_PLAIN = (*_DELIMITED, *_WORKBOOKS, *JSON, ".parquet")
SUFFIXES = (*_PLAIN, *(kind + packed for kind in (*JSON, ".csv", ".tsv") for packed in COMPRESSIONS))
_HEADER_WITHIN = 50
_ID = re.compile(r"(^|_)(q?id|index)$")
Cells = dict[str, Any]
_Lines = Iterator[tuple[int, list[Any]]]


class JsonValue(NamedTuple):
    """A value and its line. `is_document` is true if it is the whole file, and not one line of JSON Lines."""

    line: int
    value: Any
    is_document: bool = False


def json_values(path: Path, name: str, encoding: str | None = None) -> Iterator[JsonValue]:
    """Yield the values in a file of JSON or JSON Lines, whichever suffix it has."""
    is_whole = kind_of(name) == ".json"
    refuse_larger(path, name, limits.PARSED_WHOLE_BYTES if is_whole else limits.FILE_BYTES)
    with open_text(path, name, encoding) as file:
        is_list = file.read(100).lstrip().startswith("[")
        file.seek(0)
        if is_whole or is_list:
            refuse_larger(path, name, limits.PARSED_WHOLE_BYTES)
            values = list(_values(file.read(), name, 1))
            yield from (value._replace(is_document=len(values) == 1) for value in values)
        else:
            for number, line in enumerate(bounded_lines(file, name), 1):
                yield from _values(line, name, number)


def _values(text: str, name: str, line: int) -> Iterator[JsonValue]:
    start = end = 0
    while found := _VALUE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = _JSON.raw_decode(text, start)
        except (ValueError, ArithmeticError, RecursionError) as error:
            line += text.count("\n", start, min(getattr(error, "pos", start), len(text) - 1))
            excess = "it is nested too deeply" if isinstance(error, RecursionError) else "a number has too many digits"
            raise InputError(
                f"{name}, line {line} is not valid JSON: {getattr(error, 'msg', excess)}\n"
                "  Correct it, or save the file again."
            ) from None
        yield JsonValue(line, value)


@lru_cache(maxsize=4096)
def column_name(header: str) -> str:
    """Normalise a header: lower case, with underscores for spaces and punctuation."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", header).casefold()).strip("_")


def text_of(value: Any) -> str:
    """Return a cell as text. `None`, `NA` and `null`, where written out, are words like any other."""
    if isinstance(value, str):
        return value.strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _are_lists(values: list[Any]) -> bool:
    """Return whether all values are lists of one length."""
    return all(isinstance(value, list) and len(value) == len(values[0]) for value in values)


def _is_split(names: Any, rows: Any) -> bool:
    return isinstance(rows, list) and _are_lists([names, *rows])


@dataclass(frozen=True)
class TableFile:
    """A table in a file. `name` gives its format and is used in messages.

    `is_header` tells the header row from titles above it, and `expected` says what a header must have.
    """

    path: Path
    name: str
    is_header: Callable[[list[str]], bool]
    expected: str
    encoding: str | None = None
    sheet: str | None = None

    def rows(self) -> Iterator[tuple[int, Cells]]:
        """Yield each row's line, row or record number, and its cells keyed by `column_name`."""
        if not self.name.lower().endswith(SUFFIXES):
            raise InputError(f"{self.name} is of a kind that cannot be read\n  Save it as {', '.join(_PLAIN)}.")
        if (kind := kind_of(self.name)) == ".parquet":
            return self._parquet()
        return self._workbook() if kind in _WORKBOOKS else self._json() if kind in JSON else self._delimited()

    def encoding_notice(self) -> str | None:
        """Return a notice if the file's encoding was detected and is not Unicode."""
        if self.encoding or kind_of(self.name) not in _DELIMITED + JSON:
            return None
        refuse_larger(self.path, self.name, limits.FILE_BYTES)
        with open_text(self.path, self.name) as file:
            return encoding_notice(file, self.name)

    def features(self) -> dict[str, Any]:
        """Return the Hub's metadata on each column of a Parquet file, such as the names of a `ClassLabel`."""
        if kind_of(self.name) != ".parquet":
            return {}
        with self._parquet_file() as file:
            stated = (file.schema_arrow.metadata or {}).get(b"huggingface", b"{}")
        try:
            features = json.loads(stated).get("info", {}).get("features", {})
            return {column_name(name): feature for name, feature in features.items()}
        except (ValueError, AttributeError):
            raise InputError(f"the Hub's metadata in {self.name} is damaged\n  Fetch or save it again.") from None

    def _delimited(self) -> Iterator[tuple[int, Cells]]:
        refuse_larger(self.path, self.name, limits.FILE_BYTES)
        with open_text(self.path, self.name, self.encoding) as file:
            yield from self._under_header(self._from_header(file))

    def _from_header(self, file: TextIO) -> _Lines:
        csv.field_size_limit(limits.CELL_CHARACTERS)
        top = [line[:20_000] for line in islice(bounded_lines(file, self.name), _HEADER_WITHIN)]
        for skipped, line in enumerate(top):
            splits = {mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True), []) for mark in ",\t;|"}
            for delimiter in sorted(splits, key=lambda mark: -len(splits[mark])):
                if self._is_header_row(splits[delimiter]):
                    file.seek(0)
                    return self._split(islice(bounded_lines(file, self.name), skipped, None), delimiter, skipped)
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
                if found := next((number for number, cells in top if self._is_header_row(cells)), None):
                    headers[title] = found
            if not headers:
                raise self._no_header("the sheets " + ", ".join(sheets))
            if len(headers) > 1:
                raise InputError(f"{self.name} has tables on the sheets {', '.join(headers)}\n  Name one in `sheet`.")
            [(title, first)] = headers.items()
            yield from self._under_header(line for line in sheets[title]() if line[0] >= first)

    def _is_header_row(self, cells: list[Any]) -> bool:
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

    def _json(self) -> Iterator[tuple[int, Cells]]:
        for line, value, is_document in json_values(self.path, self.name, self.encoding):
            records = self._by_column(value, is_document) or (self._records(value) if is_document else None)
            for number, record in [(line, value)] if records is None else enumerate(records, 1):
                yield number, self._record(number, record)

    def _by_column(self, value: Any, is_document: bool) -> list[Cells] | None:
        """Return the records of a table that pandas saved by column or as `columns` and `data`; otherwise None."""
        if not isinstance(value, dict) or not value:
            return None
        names, columns = list(value), list(value.values())
        first = columns[0]
        if {"columns", "data"} <= value.keys() and _is_split(value["columns"], value["data"]):
            names, rows = list(map(str, value["columns"])), value["data"]
            index = value["index"] if isinstance(value.get("index"), list) else ()
        elif is_document and _are_lists(columns) and self._is_header_row(names):
            rows, index = list(zip(*columns, strict=True)), ()
        elif all(isinstance(column, dict) and column.keys() == first.keys() for column in columns) and (
            (is_document and self._is_header_row(names)) or all(map(str.isdecimal, first))
        ):
            rows, index = [[column[label] for column in columns] for label in first], first
        else:
            return None
        records = [dict(zip(names, row, strict=True)) for row in rows]
        labels = list(map(str, index))
        # An index other than 0, 1, 2 holds the rows' ids, unless a column does.
        is_default = labels == list(map(str, range(len(labels))))
        if is_default or len(labels) != len(records) or any(_ID.search(column_name(name)) for name in names):
            return records
        return [{"id": label} | record for label, record in zip(labels, records, strict=True)]

    def _records(self, value: Any) -> list[Any]:
        if isinstance(value, list):
            return value
        if isinstance(value, dict):
            lists = [inner for inner in value.values() if isinstance(inner, list) and inner]
            tables = [inner for inner in lists if isinstance(inner[0], dict)]
            if self._is_header_row(list(value)) and not tables:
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
        with self._parquet_file() as file:
            # Small batches, as a cell may hold an image.
            records = (record for batch in file.iter_batches(128) for record in batch.to_pylist())
            yield from ((number, self._record(number, record)) for number, record in enumerate(records, 1))

    @contextmanager
    def _parquet_file(self) -> Iterator[Any]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            with pq.ParquetFile(self.path) as file:
                yield file
        except (pa.ArrowException, OSError):
            raise InputError(f"{self.name} is not a whole Parquet file\n  Fetch or save it again.") from None
