"""VLMEvalKit's result sheets: tables with `index`, `question`, `prediction`, and the kit's grading."""

from medqa_pipeline.importers.entry import Entry
from medqa_pipeline.inputs.tables import Cells, text_of

_FAILURE = "Failed to obtain answer via API"


def amended(entry: Entry, cells: Cells) -> Entry:
    """A table's row, with what it means if it is a sheet's."""
    if "prediction" in cells and entry.choice is None and entry.correct is None:
        # The kit grades against `answer`. Where that is empty, as in WorldMedQA-V, `hit` means nothing.
        if text_of(cells.get("answer")) and text_of(cells.get("hit")) in ("0", "1"):
            entry.correct = text_of(cells["hit"]) == "1"
        else:
            entry.choice = entry.reply or ""
    if entry.reply and entry.reply.startswith(_FAILURE):
        entry.error = entry.error or entry.reply
        entry.reply = None
    return entry
