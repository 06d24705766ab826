"""A row's options, each to be shown once: without a label of its own, and not in the question again."""

import ast
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.benchmarks.table.cells import shown
from medqa_pipeline.benchmarks.table.columns import Columns
from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.inputs.tables import Cells, text_of

# "1.5 mg", "1: 100" and "A-wave" have no label.
_LABEL = r"[(（\[]?(?:([A-Za-zＡ-Ｚ])(?:\s?[.:)\]．：）、]|\s[-–]\s|\t)|(\d\d?)(?:[)\]）、]|\.\s(?!\d)))\s*"
_OWN_LABEL = re.compile(_LABEL + r"(?=\S)")
_FIRST_LABEL = re.compile(r"(?<![A-Za-z0-9])(?=[(（\[]?[AaＡ1])" + _LABEL)
_NEXT_LABEL = re.compile(r"[\s,;.，；。]*" + _LABEL)
_LINE_END = re.compile(r"[ \t.;。]*(?:\r?\n|$)")
_HEADING = re.compile(r"(?i)(?:(?:answer )?(?:choices|options)|opciones|opções|选项)\s*[:：]?\s*$")


def options_of(cells: Cells, columns: Columns) -> tuple[Sequence[str], list[str]]:
    """The options' labels, and their texts as written."""
    texts = [shown(cells.get(name), name) for name in columns.option_columns]
    while texts and not texts[-1]:
        texts.pop()
    if texts:
        return LETTERS, texts
    value: Any = next((cells[name] for name in columns.roles["options"] if text_of(cells.get(name))), [])
    if isinstance(value, str):
        value = _parse_options(value.strip())
    if isinstance(value, list) and value and all(isinstance(option, dict) for option in value):
        value = _from_records(value)
    if isinstance(value, dict) and isinstance(value.get("text"), list):
        value = dict(zip(value.get("label") or LETTERS, value["text"], strict=False))
    if isinstance(value, dict):
        filled = {str(label): text_of(text) for label, text in value.items() if text is not None}
        labels = sorted(filled, key=lambda label: (len(label), label.upper()))
        return labels, [filled[label] for label in labels]
    if not isinstance(value, list) or any(isinstance(text, list | dict) for text in value):
        raise RowError("the options are neither a list of texts nor a mapping from label to text")
    return LETTERS, [text_of(text) for text in value]


def own_labels(options: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """The labels and the texts without them, if every option begins with the label of its place."""
    labels, texts = [], []
    for place, option in enumerate(options):
        if not (label := _OWN_LABEL.match(option)) or _place_of(label) != place:
            return None
        labels.append(label[2] or LETTERS[place])
        texts.append(option[label.end() :])
    return (labels, texts) if texts else None


def without_listing(question: str, options: Sequence[str]) -> str:
    """The question, less a list of exactly these options that runs to the end of a line."""
    if len(options) < 2 or options[-1] not in question:
        return question
    for first in _FIRST_LABEL.finditer(question):
        end = first.start()
        for place, option in enumerate(options):
            label = _NEXT_LABEL.match(question, end)
            if not label or _place_of(label) != place or not question.startswith(option, label.end()):
                break
            end = label.end() + len(option)
        else:
            before = question[: first.start()].rstrip()
            # A heading stands on a line of its own or after a sentence; else the word ends the question.
            if (heading := _HEADING.search(before)) and re.search(r"[\n.?!。？]\s*$", before[: heading.start()]):
                before = before[: heading.start()].rstrip()
            if before and (line_end := _LINE_END.match(question, end)):
                return f"{before}\n{question[line_end.end() :].strip()}".strip()
    return question


def _place_of(label: re.Match[str]) -> int:
    return int(label[2]) - 1 if label[2] else LETTERS.index(unicodedata.normalize("NFKC", label[1]).upper())


def _from_records(options: list[dict[str, Any]]) -> Any:
    """Options such as {"letter": "A", "content": "Gout"}."""
    text = next((name for name in ("text", "content", "value") if name in options[0]), None)
    label = next((name for name in ("label", "letter", "key") if name in options[0]), None)
    if text is None:
        return options
    return {option[label]: option[text] for option in options} if label else [option[text] for option in options]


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
