"""Which column of a question table plays which role."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.inputs.tables import Cells, column_name

# Most telling first: where a table has several, the first that a row fills is used.
USUAL_NAMES = {
    "id": "id item_id question_id qid index idx uid",
    "question": "question question_text qtext stem query prompt pregunta pergunta",
    "options": "options choices answer_options answer_choices option_texts opciones",
    "answer": "correct_option answer_letter correct_answer answer_key answer key correct answer_idx answer_index "
    "ground_truth gold solution target label respuesta resposta",
    "image": "image images image_path image_paths image_file image_name img picture figure imagen",
    "language": "language lang idioma",
    "pair_id": "pair_id",
    "unit": "unit units answer_unit",
    "tolerance": "tolerance numeric_tolerance",
}
_OPTION = re.compile(r"(?:(?:option|opt|op|choice|answer|ans|alternative|opci[oó]n)_?)?([a-z])")
_NUMBERED_OPTION = re.compile(r"(?:option|opt|op|choice|answer|ans|alternative|ending|opci[oó]n)_?(\d\d?)")
_NUMBERED_IMAGE = re.compile(r"(?:image|img)_?\d+")

Mapped = Mapping[Any, str | list[str]]


@dataclass(frozen=True)
class Columns:
    roles: dict[str, list[str]]
    option_columns: list[str]
    strata: list[str]

    def image_cell(self, cells: Cells) -> list[Any]:
        return [cells.get(name) for name in self.roles["image"]]


def mapped_names(mapped: Mapped, role: str) -> list[str]:
    names = mapped.get(role, [])
    return [column_name(name) for name in ([names] if isinstance(names, str) else names)]


def is_header(mapped: Mapped, names: list[str]) -> bool:
    return all(set(names) & set(mapped_names(mapped, r) or USUAL_NAMES[r].split()) for r in ("question", "answer"))


def recognise(names: Sequence[str], mapped: Mapped, strata: Sequence[str] | None) -> Columns:
    claimed = {name for role in mapped for name in mapped_names(mapped, role)}
    free = [name for name in names if name not in claimed]
    roles = {
        role: mapped_names(mapped, role) or [name for name in usual.split() if name in free]
        for role, usual in USUAL_NAMES.items()
    }
    used = {name for columns in roles.values() for name in columns}
    option_columns = roles["options"] if len(mapped_names(mapped, "options")) > 1 else _option_columns(free)
    if "options" in mapped:
        option_columns = option_columns if len(roles["options"]) > 1 else []
    if "image" not in mapped:
        roles["image"] = roles["image"][:1] + [name for name in free if _NUMBERED_IMAGE.fullmatch(name)]
    used |= {*option_columns, *roles["image"]}
    others = [name for name in names if name not in used]
    return Columns(roles, option_columns, others if strata is None else [column_name(name) for name in strata])


def _option_columns(names: Sequence[str]) -> list[str]:
    """In the options' order. A missing column between two others is named too, so that it shows as empty."""
    numbered = {int(match[1]): name for name in names if (match := _NUMBERED_OPTION.fullmatch(name))}
    if len(numbered) > 1:
        return [numbered.get(n, "") for n in range(min(*numbered, 1), max(numbered) + 1)]
    lettered = {LETTERS.index(match[1].upper()): name for name in names if (match := _OPTION.fullmatch(name))}
    # A column named `n` or `x` is not the fourteenth or twenty-fourth option.
    count = next(n for n in range(len(LETTERS) + 1) if n not in lettered and n + 1 not in lettered)
    return [lettered.get(n, "") for n in range(count)] if count > 1 else []
