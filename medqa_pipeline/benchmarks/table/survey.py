"""What a column looks like, from the first of its distinct values and a sample of the rows."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from medqa_pipeline.inputs.tables import Cells, text_of

_VALUES, _CHARACTERS = 200, 400
_PICTURE = re.compile(
    r"\.(png|jpe?g|gif|webp|bmp|tiff?|dcm|dicom|nii|svs)\b|(^|['\" ])(data:image/|iVBORw0K|/9j/|R0lGOD|UklGR|SUkqA|TU0AK|\0)",
    re.IGNORECASE,
)
_MESSAGES = re.compile(
    r"""\s*(?:\{\s*["']messages["']\s*:\s*)?\[\s*\{\s*["'](?:role|from|content["']\s*:.*["']role)["']\s*:""", re.DOTALL
)
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_SENTENCE_END = re.compile(r"\w{2}[)%]?[.?!](\s|$)|[。？！]")


class Survey:
    """`values` has every column of the table, in order. `nested` are those that hold lists or mappings.

    `messages` are those that hold a chat's turns. `sample` has a few hundred evenly spaced rows, without their pictures.
    """

    def __init__(self, rows: Iterable[Cells]) -> None:
        self.values: dict[str, set[str]] = defaultdict(set)
        self.nested: set[str] = set()
        self.messages: set[str] = set()
        self.sample: list[Cells] = []
        step = 1
        for number, cells in enumerate(rows):
            if number % step == 0:
                self.sample.append({name: _light(cell) for name, cell in cells.items()})
                if len(self.sample) == 2 * _VALUES:
                    self.sample, step = self.sample[::2], 2 * step
            for name, cell in cells.items():
                if len(seen := self.values[name]) < _VALUES and not (isinstance(cell, str) and cell in seen):
                    seen.add(cell[:_CHARACTERS] if isinstance(cell, str) else _flat(cell))
                    if isinstance(cell, list | dict):
                        self.nested.add(name)
                    if _is_chat(cell):
                        self.messages.add(name)
        self.values = {name: {value.strip() for value in seen} - {""} for name, seen in self.values.items()}

    def has_pictures(self, name: str) -> bool:
        return 3 * sum(bool(_PICTURE.search(value)) for value in self.values[name]) > len(self.values[name])

    def has_prose(self, name: str) -> bool:
        return 4 * sum(map(_is_prose, self.values[name])) > len(self.values[name])

    def has_labels(self, name: str) -> bool:
        return all(map(is_label, self.values[name]))

    def has_ids(self, name: str) -> bool:
        return self.has_labels(name) and all(re.search(r"\d", value) for value in self.values[name])


def is_label(text: str) -> bool:
    """Whether it is too short to tell a case, as are `Case 12` and `outpatient`."""
    return word_count(text[:_CHARACTERS]) <= 2


def word_count(text: str) -> float:
    return len(text.split()) + (0 if text.isascii() else len(_UNSPACED.findall(text)) // 3)


def _is_prose(text: str) -> bool:
    words = word_count(text)
    return words >= 10 or (words >= 4 and (bool(_SENTENCE_END.search(text)) or len(re.findall(r"\d+", text)) >= 3))


def _is_chat(cell: Any) -> bool:
    if isinstance(cell, str):
        return _MESSAGES.match(cell) is not None
    cell = cell.get("messages") if isinstance(cell, dict) else cell
    first = cell[0] if isinstance(cell, list) and cell else None
    return isinstance(first, dict) and any(
        set(fields) <= set(first) for fields in (("role", "content"), ("from", "value"))
    )


def _light(cell: Any) -> Any:
    """Return the cell with bytes and very long texts replaced by their hashes, so that a sample holds no pictures."""
    if isinstance(cell, list):
        return [_light(inner) for inner in cell]
    if isinstance(cell, dict):
        return {name: _light(inner) for name, inner in cell.items()}
    if isinstance(cell, str) and len(cell) > 20_000:
        return f"{cell[:20_000]} {hash(cell)}"
    return str(hash(cell)) if isinstance(cell, bytes) else cell


def _flat(cell: Any) -> str:
    """The beginning of a cell as text, with a null character for any bytes."""
    if isinstance(cell, list | dict):
        return " ".join(map(_flat, list(cell.values() if isinstance(cell, dict) else cell)[:5]))[:_CHARACTERS]
    return "\0" if isinstance(cell, bytes) else text_of(cell)[:_CHARACTERS]
