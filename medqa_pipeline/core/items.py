"""An item: a question, and the key that is kept apart from it."""

import datetime
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import NamedTuple

LETTERS = ascii_uppercase


class Question(NamedTuple):
    """All that a prompt may know of an item. `images` holds hashes; `context` is a vignette, an abstract or a note."""

    text: str
    options: tuple[str, ...]
    language: str
    context: str = ""
    images: tuple[str, ...] = ()
    language_detected: bool = False

    def as_stated(self) -> tuple[str, tuple[str, ...], str, str, tuple[str, ...]]:
        """Return what hashes and seeds are made from. A detector's guess must not change them, so it counts as `en`."""
        return self.text, self.options, "en" if self.language_detected else self.language, self.context, self.images


@dataclass(slots=True)
class ChoiceKey:
    """`text` holds the right options' letters, sorted and comma-joined."""

    text: str


@dataclass(slots=True)
class TextKey:
    """`accepted` holds any further answers that are as right as `text`."""

    text: str
    accepted: tuple[str, ...] = ()


@dataclass(slots=True)
class NumberKey:
    """`text` is the key as its source wrote it. `tolerance` is absolute; `lower` and `upper` are inclusive."""

    text: str
    value: float
    unit: str | None = None
    tolerance: float | None = None
    lower: float | None = None
    upper: float | None = None


@dataclass(slots=True)
class DateKey:
    text: str
    date: datetime.date


# The kind of key picks the grader.
Key = ChoiceKey | TextKey | NumberKey | DateKey


@dataclass(slots=True)
class Item:
    """A question in one language. Its translations share its `pair_id`; items of one `cluster` are not independent.

    Questions on one vignette or patient share a `case_id`.
    `absent_images` names the pictures that its source lacks. `image_required` is set where none is even named.
    """

    item_id: str
    question: Question
    key: Key
    strata: dict[str, str] = field(default_factory=dict)
    cluster: str | None = None
    pair_id: str | None = None
    case_id: str | None = None
    source_id: str | None = None
    absent_images: tuple[str, ...] = ()
    image_required: bool = False
