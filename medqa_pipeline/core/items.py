"""An item: a question, and the key that is kept apart from it."""

import datetime
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Literal, NamedTuple

LETTERS = ascii_uppercase


class Turn(NamedTuple):
    role: Literal["user", "assistant"]
    content: str


class Question(NamedTuple):
    """All that a prompt may know of an item. `images` holds hashes; `context` is a vignette, an abstract or a note.

    In a conversation, `text` is the user's last turn, `turns` are the earlier ones, and `system` is its system message.
    """

    text: str
    options: tuple[str, ...]
    language: str
    context: str = ""
    images: tuple[str, ...] = ()
    language_detected: bool = False
    turns: tuple[Turn, ...] = ()
    system: str = ""

    @property
    def earlier_texts(self) -> list[str]:
        """The system message, if there is one, and the text of each earlier turn."""
        return [*filter(None, [self.system]), *(turn.content for turn in self.turns)]

    def as_stated(self) -> tuple[object, ...]:
        """Return what hashes and seeds are made from. A detector's guess must not change them, so it counts as `en`."""
        stated = self.text, self.options, "en" if self.language_detected else self.language, self.context, self.images
        # Stored plans hold digests of these five fields alone.
        return (*stated, self.system, tuple(map(tuple, self.turns))) if self.turns or self.system else stated


@dataclass(slots=True)
class ChoiceKey:
    """`text` holds the right options' letters, sorted and comma-joined."""

    text: str


@dataclass(slots=True)
class TextKey:
    """`accepted` holds any further answers that are as right as `text`.

    `synonyms` are a built-in benchmark's other wordings of it. The rules credit them, but a judge and the papers'
    figures get only the source's own answers.
    """

    text: str
    accepted: tuple[str, ...] = ()
    synonyms: tuple[str, ...] = ()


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


class Criterion(NamedTuple):
    """One entry of a rubric. Negative points mark a penalty. Tags are as the source writes them: `axis:accuracy`."""

    text: str
    points: float
    tags: tuple[str, ...] = ()


@dataclass(slots=True)
class RubricKey:
    criteria: tuple[Criterion, ...]

    @property
    def text(self) -> str:
        """A line for each criterion, such as `+5 Advises an ambulance`."""
        return "\n".join([f"{criterion.points:+g} {criterion.text}" for criterion in self.criteria])


class Label(NamedTuple):
    """Whether one physician found that a reply meets a criterion."""

    physician: str
    met: bool


@dataclass(slots=True)
class LabelsKey:
    """The key of an item that tests a judge. The question's `text` is a criterion, and its last turn the reply."""

    labels: tuple[Label, ...]

    @property
    def text(self) -> str:
        return ", ".join(["met" if label.met else "not met" for label in self.labels])


# The kind of key picks the grader.
Key = ChoiceKey | TextKey | NumberKey | DateKey | RubricKey | LabelsKey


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
