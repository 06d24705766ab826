"""Reading a table of replies, VLMEvalKit's result sheets included. Columns go by their usual names, or by `columns`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.importers.saved import SavedFile, SavedReply
from medqa_pipeline.inputs.tables import JSON, Cells, TableFile, column_name, text_of
from medqa_pipeline.inputs.text import kind_of

_USUAL = {
    "id": ("item_id", "id", "index", "question_id", "qid", "prompt_id"),
    "question": ("question",),
    "reply": ("prediction", "reply", "response", "output", "completion", "model_outputs", "model_output"),
    "choice": ("extracted", "choice", "pred"),
    "correct": ("is_correct",),
    "error": ("error",),
    "language": ("language",),
    "options": ("options", "choices"),
}
_LETTERED = [[start + letter for letter in LETTERS.lower()] for start in ("", "option_")]
_NUMBERED = [str(number) for number in range(1, 27)]
_NEEDED = 'It needs a reply, and an id or the question. Name them as in `columns = { id = "...", reply = "..." }`.'
_VERDICTS = {"true": True, "yes": True, "correct": True, "false": False, "no": False, "incorrect": False}
_FAILURE = re.compile(r"\s*Fail(ed)? to obtain (an |the )?answer", re.IGNORECASE)
# Some of the kit's wrappers word it their own way. Two answers of medicine and statistics begin alike.
_WRAPPER_FAILURE = re.compile(r"\s*Fail to (?!thrive|reject)")


def rows(file: SavedFile) -> Iterator[tuple[SavedReply, Cells]]:
    named = {
        role: tuple(map(column_name, [names] if isinstance(names, str) else names))
        for role, names in file.columns.items()
    }
    roles = _USUAL | named

    def has(names: Any, *wanted: str) -> bool:
        return any(name in names for role in wanted for name in roles[role])

    def is_header(names: list[str]) -> bool:
        return has(names, "id", "question") and has(names, "reply")

    table = TableFile(file.path, file.name, is_header, _NEEDED, file.encoding)
    seen, unknown = set[str](), set[str]()
    if notice := table.encoding_notice():
        file.notes.append(notice)
    # Only these can tell a call that gave nothing from a reply that was empty.
    has_nulls = kind_of(file.name) in (*JSON, ".parquet")
    for number, cells in table.rows():
        place = f"{file.name}, row {number}"
        if not has(cells, "id", "question") or not has(cells, "reply", "error"):
            raise InputError(f"{place} has no id or no reply\n  found: {', '.join(cells)[:200]}\n  {_NEEDED}")
        seen.update(cells)
        entry = _entry(place, cells, roles, has_nulls)
        if entry.correct is None:
            unknown.update(text_of(cells.get(name)) for name in roles["correct"])
        yield entry, cells
    if unknown := unknown - {""}:
        file.notes.append(f"{file.name}: verdicts such as {min(unknown)[:40]} are neither 1 nor 0, and are left out")
    if absent := [name for names in named.values() for name in names if seen and name not in seen]:
        raise InputError(
            f"{file.name} has no column {absent[0]}\n  Correct `columns`: it has {', '.join(sorted(seen))}."
        )


def _entry(place: str, cells: Cells, roles: dict[str, tuple[str, ...]], has_nulls: bool) -> SavedReply:
    found = {role: cells[name] for role, names in roles.items() for name in reversed(names) if name in cells}
    # Tools that can sample several replies save a single one in a list.
    while isinstance(listed := found.get("reply"), list) and len(listed) == 1:
        found["reply"] = listed[0]
    reply, error = _verbatim(found.get("reply")), text_of(found.get("error"))
    if isinstance(found.get("reply"), dict | list):
        raise InputError(f"{place}: the reply is not text\n  Name the column that holds its text in `columns.reply`.")
    has_failed = (error and not reply) or (has_nulls and found.get("reply") is None)
    options, numbered = _options(cells, roles["options"])
    return SavedReply(
        place,
        None if has_failed else reply,
        id=text_of(found.get("id")),
        texts=[question] if (question := text_of(found.get("question"))) else [],
        options=options,
        language=text_of(found.get("language")),
        numbered=numbered,
        ending=text_of(cells.get("finish_reason"))[:80] or "stop",
        error=error,
        choice=_verbatim(found["choice"]) if "choice" in found else None,
        correct=_verdict(text_of(found.get("correct"))),
    )


def _verdict(text: str) -> bool | None:
    try:
        return {0.0: False, 1.0: True}.get(float(text))
    except ValueError:
        return _VERDICTS.get(text.lower())


def _verbatim(cell: Any) -> str:
    return cell if isinstance(cell, str) else text_of(cell)


def _options(cells: Cells, named: Sequence[str]) -> tuple[list[str], bool]:
    """Return the options as they were shown, and whether they were numbered."""
    for name in named:
        if isinstance(listed := cells.get(name), dict):
            return [text_of(listed[label]) for label in sorted(listed, key=lambda x: (len(x), x))], "1" in listed
        if isinstance(listed, list):
            return [text_of(option) for option in listed], False
    for names in (named, *_LETTERED, _NUMBERED):
        if len(names) > 1 and names[0] in cells and names[1] in cells:
            return [text for name in names if (text := text_of(cells.get(name)))], names[0] == "1"
    return [], False


def with_vlmevalkit_grading(entry: SavedReply, cells: Cells) -> SavedReply:
    """Add VLMEvalKit's own grade to a row of its result sheet, and turn its error messages into failures."""
    if "prediction" in cells and entry.choice is None and entry.correct is None:
        # The kit grades against `answer`. Where that is empty, as in WorldMedQA-V, `hit` means nothing.
        if text_of(cells.get("answer")) and text_of(cells.get("hit")) in ("0", "1"):
            entry.correct = text_of(cells["hit"]) == "1"
        else:
            entry.choice = entry.reply or ""
    if entry.reply and _is_failure(entry.reply, cells):
        entry.error = entry.error or entry.reply
        entry.reply = None
    return entry


def _is_failure(reply: str, cells: Cells) -> bool:
    """Return whether the reply is VLMEvalKit's error message, and not a model's quotation of an option or of the key."""
    if _FAILURE.match(reply):
        return True
    answers = (text_of(cell) for name, cell in cells.items() if len(name) == 1 or name == "answer")
    quoted = (answer for answer in answers if _WRAPPER_FAILURE.match(answer) and reply.strip().startswith(answer))
    return "prediction" in cells and bool(_WRAPPER_FAILURE.match(reply)) and not any(quoted)
