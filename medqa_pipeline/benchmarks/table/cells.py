"""Options and numbers, as the cells of a question table hold them."""

import ast
import datetime
import re
from collections.abc import Sequence
from typing import Any

from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.benchmarks.table.columns import Columns
from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.inputs.tables import Cells, text_of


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
        if text := ",".join(map(text_of, value)) if isinstance(value, list) else shown(value, name):
            return text
    return ""


def options_of(cells: Cells, layout: Columns) -> tuple[Sequence[str], list[str]]:
    """The options' labels and texts."""
    texts = [shown(cells.get(name), name) for name in layout.option_columns]
    while texts and not texts[-1]:
        texts.pop()
    if texts:
        return LETTERS, texts
    value: Any = next((cells[name] for name in layout.roles["options"] if text_of(cells.get(name))), [])
    if isinstance(value, str):
        value = _parse_options(value.strip())
    if isinstance(value, dict) and isinstance(value.get("text"), list):
        value = dict(zip(value.get("label") or LETTERS, value["text"], strict=False))
    if isinstance(value, dict):
        filled = {str(label): text_of(text) for label, text in value.items() if text is not None}
        labels = sorted(filled, key=lambda label: (len(label), label.upper()))
        return labels, [filled[label] for label in labels]
    if not isinstance(value, list) or any(isinstance(text, list | dict) for text in value):
        raise RowError("the options are neither a list of texts nor a mapping from label to text")
    return LETTERS, [text_of(text) for text in value]


def _parse_options(text: str) -> Any:
    if text.startswith(("[", "{")):
        try:
            tree = ast.parse(text, mode="eval").body
            return _literal(tree, text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            pass
    elif len(parts := re.split(r"\n" if "\n" in text else r"\|", text)) > 1:
        return parts
    raise RowError('the options cannot be told apart; write them as ["one", "two"], or in the columns A, B, ...')


def _literal(node: ast.expr | None, text: str) -> Any:
    """A JSON or Python list or mapping. Numbers and bare words keep their spelling."""
    if isinstance(node, ast.List):
        return [_literal(inner, text) for inner in node.elts]
    if isinstance(node, ast.Dict):
        return {_literal(key, text): _literal(value, text) for key, value in zip(node.keys, node.values, strict=True)}
    written = ast.get_source_segment(text, node) if node else None
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        # numpy prints a list without commas, which Python would read as one long string.
        if not re.fullmatch(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""", written or "", re.DOTALL):
            raise ValueError(written)
        return node.value.encode("utf-16", "surrogatepass").decode("utf-16").replace("\\/", "/")
    return written


def number_of(text: str) -> float:
    text = text.replace("−", "-")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        raise RowError(f"{text} may have a decimal or a thousands comma; write it without one, or with a point")
    plain = text.replace(",", "") if re.fullmatch(r"[-+]?\d{1,3}(,\d{3}){2,}|.*,\d{3}\.\d+", text) else text
    try:
        if re.search(r"\d", plain):
            return float(plain.replace(",", "."))
    except ValueError:
        pass
    raise RowError(f"{text} is not a number; a tolerance is absolute, in the key's unit")
