"""Warnings about a model whose protocol does less than its name says."""

from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum

from medqa_pipeline.core.checks import Check, warning


class Note(StrEnum):
    """What is amiss with one trial. Plans store the value, and it names the check."""

    NO_OPTIONS = "no_options"
    NO_OTHER_CASE = "no_other_case"
    NO_IMAGE = "no_image_to_replace"
    NOT_SHUFFLED = "not_shuffled"
    UNLIKE_EXAMPLES = "unlike_examples"


_MEANINGS = {
    Note.NO_OPTIONS: "have no options, so `options_only` does not ask them",
    Note.NO_OTHER_CASE: "are not asked, since no other case has an image to swap in",
    Note.NO_IMAGE: "are asked without an image, so the control leaves them as they are",
    Note.NOT_SHUFFLED: "have no options, or options that refer to each other, and are asked unshuffled",
    Note.UNLIKE_EXAMPLES: "are shown examples of another kind, language or subject, since their own has too few",
}


def why_not_asked(note: str) -> str:
    return f"Such questions {_MEANINGS[Note(note)]}."


def of_trials(noted: Iterable[tuple[str, str]]) -> list[Check]:
    """A warning for each note among these pairs of an item's id and a note."""
    items: dict[str, dict[str, None]] = defaultdict(dict)
    for item_id, note in noted:
        items[note][item_id] = None
    return [warning("replies", note, f"questions {_MEANINGS[Note(note)]}", list(ids)) for note, ids in items.items()]


def sharing(other: str) -> Check:
    message = (
        f"It makes the same requests as {other}, so the two share one set of replies and cannot differ. "
        "For repeated draws, keep one section and set `samples`; `medqa forget` drops a name that is gone."
    )
    return Check("replies", "own_replies", "warning", False, message)
