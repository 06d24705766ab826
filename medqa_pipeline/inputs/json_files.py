"""The values in a file of JSON or JSON Lines. Either kind goes by either name."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs import limits
from medqa_pipeline.inputs.text import bounded_lines, kind_of, open_text, refuse_larger

# A decimal keeps a number's digits as they were written.
_JSON = json.JSONDecoder(parse_float=Decimal)
_VALUE = re.compile(r"\S")


class Value(NamedTuple):
    """`is_document` says that the file is this one value, and not lines of which it is the only one."""

    line: int
    value: Any
    is_document: bool = False


def json_values(path: Path, name: str, encoding: str | None = None) -> Iterator[Value]:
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


def _values(text: str, name: str, line: int) -> Iterator[Value]:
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
        yield Value(line, value)
