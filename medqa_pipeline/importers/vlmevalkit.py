"""VLMEvalKit's result sheets: tables with `index`, `question`, `prediction`, and the kit's grading."""

import re

from medqa_pipeline.importers.entry import Entry
from medqa_pipeline.inputs.tables import Cells, text_of

_FAILURE = re.compile(r"\s*Fail(ed)? to obtain (an |the )?answer", re.IGNORECASE)
# Some of the kit's wrappers word it their own way. Two answers of medicine and statistics begin alike.
_WRAPPER_FAILURE = re.compile(r"\s*Fail to (?!thrive|reject)")


def amended(entry: Entry, cells: Cells) -> Entry:
    """A table's row, with what it means if it is a sheet's."""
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
    """Whether the reply is the kit's error message, and not a model's quotation of an option or of the key."""
    if _FAILURE.match(reply):
        return True
    answers = (text_of(cell) for name, cell in cells.items() if len(name) == 1 or name == "answer")
    quoted = (answer for answer in answers if _WRAPPER_FAILURE.match(answer) and reply.strip().startswith(answer))
    return "prediction" in cells and bool(_WRAPPER_FAILURE.match(reply)) and not any(quoted)
