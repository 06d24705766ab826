"""Internal. The plain records that pass between steps."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from string import ascii_uppercase
from typing import Any, Literal

LETTERS = ascii_uppercase
MAIN_DRAW = "main"

Condition = Literal["with_image", "without_image"]
Finish = Literal["stop", "length", "blocked"]


class Outcome(StrEnum):
    CORRECT = "correct"
    INCORRECT = "incorrect"
    NO_ANSWER = "no_answer"
    TRUNCATED = "truncated"
    BLOCKED = "blocked"
    FAILED = "failed"
    IMAGE_MISSING = "image_missing"
    NOT_ASKED = "not_asked"


# The outcomes of items that have a reply: the denominator of accuracy.
REPLIED = (Outcome.CORRECT, Outcome.INCORRECT, Outcome.NO_ANSWER, Outcome.TRUNCATED, Outcome.BLOCKED)
# Under this share of the fullest coverage, a result is ranked after the fuller ones.
LOW_COVERAGE = 0.9
# Under this adjusted p-value, a difference is called more than noise.
SIGNIFICANCE = 0.05


@dataclass(slots=True)
class Item:
    """A question in one language, with its key. `answer` holds letters if there are options, else text.

    `images` holds hashes; `absent_images` names the files that the row asks for and the snapshot lacks.
    """

    item_id: str
    source_id: str
    language: str
    question: str
    answer: str
    options: list[str] = field(default_factory=list)
    answer_numeric: float | None = None
    answer_unit: str | None = None
    tolerance: float | None = None
    image_required: bool = False
    images: list[str] = field(default_factory=list)
    absent_images: list[str] = field(default_factory=list)
    pair_id: str | None = None
    strata: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Question:
    """All that prompt code may know of an item. It has no key."""

    text: str
    options: tuple[str, ...]
    language: str


@dataclass(frozen=True, slots=True)
class ImageRef:
    """An image as a request names it: its original's hash, and the recipe that prepares it for sending."""

    sha256: str
    recipe: str
    media_type: str

    def __str__(self) -> str:
        return f"sha256:{self.sha256};recipe={self.recipe}"


@dataclass(frozen=True, slots=True)
class Prompt:
    """What a model is shown. The images come before the text."""

    text: str
    question: Question
    images: tuple[ImageRef, ...] = ()


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model said. `likelihoods` holds each option's log-likelihood when they were scored."""

    text: str
    finish: Finish = "stop"
    reasoning: str | None = None
    served_model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    cached_tokens: int | None = None
    likelihoods: tuple[float, ...] | None = None


@dataclass(frozen=True, slots=True)
class Check:
    """The result of one hash check or expectation. A failed `error` blocks; a failed `warning` does not."""

    suite: str
    name: str
    severity: Literal["error", "warning"]
    passed: bool
    message: str
    count: int = 0
    rows: list[str] = field(default_factory=list)

    @property
    def blocks(self) -> bool:
        return not self.passed and self.severity == "error"

    def describe(self, most: int = 5) -> str:
        """The message, then the first offending rows, one to a line."""
        shown = self.rows[:most]
        rest = [f"and {self.count - len(shown):,} more"] if shown and self.count > len(shown) else []
        return "\n  ".join([self.message, *shown, *rest])


def faults_in(checks: Iterable[Check]) -> list[str]:
    """The checks that block, described."""
    return [check.describe() for check in checks if check.blocks]


@dataclass(frozen=True, slots=True)
class StepResult:
    """What a step hands to its asset. A result with an `error` turns the asset red."""

    digest: str = ""
    facts: dict[str, Any] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    error: str | None = None


@dataclass(frozen=True)
class Reporting:
    """How a benchmark's own paper reports it.

    `exams` asks for points by exam. `marks` holds published marks to set beside a slice, by (slice, value), then metric.
    """

    exams: bool = False
    marks: dict[tuple[str, str], dict[str, float]] = field(default_factory=dict)
