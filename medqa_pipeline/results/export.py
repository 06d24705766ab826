"""Rows as CSV and JSON Lines."""

import csv
import json
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from medqa_pipeline.core.text import as_cell


def write_csv(file: TextIO, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    writer = csv.writer(file, lineterminator="\r\n")
    writer.writerow(map(as_cell, names))
    for row in rows:
        writer.writerow(_json(value) if isinstance(value, list | dict) else as_cell(value) for value in row)


def write_json_lines(file: TextIO, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    file.writelines(_json(dict(zip(names, row, strict=True))) + "\n" for row in rows)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
