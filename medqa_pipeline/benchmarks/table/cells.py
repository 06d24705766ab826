"""Text and numbers, as the cells of a question table hold them."""

import ast
import datetime
import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.inputs.tables import Cells, text_of

_PLAIN_SIGNS = str.maketrans("−－．，", "--.,")
# What R, pandas and people write in a cell that has nothing.
_NOTHING = ("", "-", "na", "n/a", "nan", "null", "#n/a")
_STRUCTURE = re.compile(r"""\s*(\[\s*[\]{"']|\{\s*["'])""")


def or_nothing(text: str) -> str:
    """For a cell where such a word cannot be meant, as it can in a key or an option."""
    return "" if len(text) < 5 and text.lower() in _NOTHING else text


def shown(value: Any, column: str) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, datetime.date | datetime.time):
        raise RowError(f"the spreadsheet has made a date of {column} ({value}); format it as text and type it again")
    return text_of(value)


def text_in(cells: Cells, columns: Sequence[str]) -> str:
    """The first of these cells that is filled."""
    for name in columns:
        value = cells.get(name)
        if isinstance(value, dict) or (isinstance(value, list) and any(isinstance(inner, dict) for inner in value)):
            raise RowError(f"{name} holds records where text is needed; name another column in `columns`")
        if text := ",".join(map(text_of, value)) if isinstance(value, list) else shown(value, name):
            return text
    return ""


def passage_in(cells: Cells, column: str) -> str:
    """A cell of context, which may be a list of paragraphs or a mapping such as laboratory values."""
    value = cells.get(column)
    if isinstance(value, dict):
        # Beside its paragraphs, PubMedQA's has what its annotators answered.
        value = (
            value.get("contexts") or value.get("text") or [f"{k}: {text_of(v)}" for k, v in value.items() if text_of(v)]
        )
    return "\n".join(filter(None, map(text_of, value))) if isinstance(value, list) else or_nothing(text_of(value))


def structured(value: Any, column: str) -> Any:
    """Return the list or the mapping that a text spells, in JSON or as Python prints it. Any other cell stays as it is."""
    if not isinstance(value, str) or not _STRUCTURE.match(value):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(value, strict=False)
    # pandas writes the arrays of a Parquet file with line breaks in place of commas.
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return ast.literal_eval(re.sub(r"""(?<=['"}])\r?\n +(?=['"{])""", ", ", value.strip()))
    raise RowError(f"{column} begins as a list does, but cannot be read as one; write it as valid JSON")


def number_of(text: str) -> float:
    text = text.translate(_PLAIN_SIGNS)
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        raise RowError(f"{text} may have a decimal or a thousands comma; write it without one, or with a point")
    plain = text.replace(",", "") if re.fullmatch(r"[-+]?\d{1,3}(,\d{3}){2,}|.*,\d{3}\.\d+", text) else text
    try:
        if math.isfinite(number := float(plain.replace(",", "."))):
            return number
    except ValueError:
        pass
    raise RowError(f"{text[:50]} is not a number; a tolerance is absolute, and it and any limits are in the key's unit")
