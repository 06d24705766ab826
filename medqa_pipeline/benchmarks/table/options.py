"""A row's options with their labels, from columns, a list, a mapping, records or lines of text."""

import ast
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.benchmarks.table.cells import shown
from medqa_pipeline.benchmarks.table.labels import LABEL, listing_in, own_labels
from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.inputs.tables import Cells, column_name, text_of

_TEXT_FIELDS = ("text", "content", "value", "atext", "option_text", "answer_text", "option", "answer", "choice")
_LABEL_FIELDS = ("label", "letter", "key", "id", "aid", "option")
_FLAG_FIELDS = ("correct", "is_correct", "iscorrect", "is_right", "is_answer", "is_true", "correcta", "right")
_FLAGS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False, "": False}


class _Lines(list[str]):
    """The lines of one cell, where an option may run on to the next."""


class Options(NamedTuple):
    """Options in the order that they are asked in.

    `written` has them as the file does, with any labels of their own. `labels` is what a key may call them, and
    `other_labels` too, where a column or mapping and the texts both label them. `flagged` is the key that they carry.
    `by_position` says that only their order gives them letters.
    """

    texts: Sequence[str] = ()
    written: Sequence[str] = ()
    labels: Sequence[str] = LETTERS
    other_labels: Sequence[str] = ()
    reordered: bool = False
    flagged: str = ""
    by_position: bool = False


def options_of(cells: Cells, letter_columns: Sequence[str], list_columns: Sequence[str]) -> Options:
    """Read the options from one column each, or else from the first filled column that holds them all."""
    texts = [shown(cells.get(name), name) for name in letter_columns]
    while texts and not texts[-1]:
        texts.pop()
    if texts:
        return _unlabelled(texts, LETTERS)
    value: Any = next((cells[name] for name in list_columns if text_of(cells.get(name))), [])
    if isinstance(value, str):
        value = _parse_options(value.strip())
    if isinstance(value, dict) and value and all(isinstance(flag, bool) for flag in value.values()):
        value = [{"text": text, "correct": flag} for text, flag in value.items()] if max(map(len, value)) > 1 else value
    elif isinstance(value, dict) and value and all(isinstance(inner, dict) for inner in value.values()):
        value = [{"label": label} | record for label, record in value.items()]
    elif isinstance(value, dict) and isinstance(value.get("text"), list):
        lists = {name: inner for name, inner in value.items() if isinstance(inner, list) and inner}
        value = [dict(zip(lists, fields, strict=True)) for fields in zip(*lists.values(), strict=False)]
    if isinstance(value, list) and value and all(isinstance(option, dict) for option in value):
        return _from_records([{column_name(str(name)): field for name, field in own.items()} for own in value])
    if isinstance(value, dict):
        return _from_mapping(value)
    if not isinstance(value, list) or any(isinstance(text, list | dict) for text in value):
        raise RowError("the options are neither a list of texts nor a mapping from label to text")
    texts = [text_of(text) for text in value]
    # In a real list, an entry after the last label is more likely an option that lacks one.
    return _unlabelled(texts, None, wrapped=isinstance(value, _Lines) or bool(texts and LABEL.match(texts[-1])))


def _unlabelled(written: list[str], labels: Sequence[str] | None, wrapped: bool = False) -> Options:
    """Take off the options' own labels. `labels` are those of their columns or their mapping."""
    own = own_labels(written, wrapped)
    if own is None or (labels and own.reordered and own.labels[0].isdigit()):
        return Options(written, written, labels or LETTERS, by_position=not labels)
    others = () if own.reordered else labels or (LETTERS if own.labels[0].isdigit() else ())
    return Options(own.texts, written, own.labels, others, own.reordered)


def _from_mapping(mapping: dict[Any, Any]) -> Options:
    filled = {str(label).strip(): text_of(text) for label, text in mapping.items() if text is not None}
    labels = sorted(filled, key=_label_order)
    while labels and not filled[labels[-1]]:
        labels.pop()
    return _unlabelled([filled[label] for label in labels], labels)


def _label_order(label: str) -> tuple[int, str]:
    return len(label), label.upper()


def _from_records(records: list[dict[str, Any]]) -> Options:
    """Read options such as {"letter": "A", "content": "Gout"} and {"text": "Gout", "correct": true}."""
    fields = {name for record in records for name in record}
    text = next((name for name in _TEXT_FIELDS if name in fields), None)
    if text is None:
        raise RowError(f"the options are records with none of the fields {', '.join(_TEXT_FIELDS[:3])}; rename one")
    named = ([text_of(record.get(name)) for record in records] for name in _LABEL_FIELDS if name != text)
    labels = next((own for own in named if len(set(own)) == len(own) and all(0 < len(n) < 3 for n in own)), None)
    flag = next((name for name in _FLAG_FIELDS if name in fields), "")
    flags = [_FLAGS.get(text_of(record.get(flag)).lower().replace("null", "")) for record in records]
    if None in flags:
        raise RowError(f"an option's field {flag} is neither true nor false")
    texts = [text_of(record.get(text)) for record in records]
    options = _from_mapping(dict(zip(labels, texts, strict=True))) if labels else _unlabelled(texts, None)
    right = [own for own, is_right in zip(texts, flags, strict=True) if is_right]
    if options.reordered:
        right = [LABEL.sub("", own, count=1) for own in right]
    lettered = zip(LETTERS, options.texts if options.reordered else options.written, strict=False)
    return options._replace(flagged=",".join(letter for letter, own in lettered if own in right))


def _parse_options(text: str) -> Any:
    if text.startswith(("[", "{")):
        try:
            tree = ast.parse(text, mode="eval").body
            return _literal(tree, text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            pass
    if not text.startswith(("[", "{")) or LABEL.match(text):
        lines = [part.strip() for part in re.split(r"\n" if "\n" in text else r"\|", text)]
        # Options may share a line, or have labels without punctuation.
        stem, listed = listing_in(f"?\n{text}") or ("", None)
        if (
            listed
            and stem == "?"
            and (len(listed.texts) > len(lines) or (len(listed.texts) < len(lines) and not LABEL.match(text)))
        ):
            return dict(zip(listed.labels, listed.texts, strict=True))
        if len(lines) > 1:
            return _Lines(filter(None, lines) if "\n" in text else lines)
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
