"""What became of an item that was put to a model."""

from enum import StrEnum
from typing import NamedTuple


class Outcome(StrEnum):
    CORRECT = "correct"
    INCORRECT = "incorrect"
    NO_ANSWER = "no_answer"
    TRUNCATED = "truncated"
    BLOCKED = "blocked"
    FAILED = "failed"
    IMAGE_MISSING = "image_missing"
    NOT_ASKED = "not_asked"

    @classmethod
    def of(cls, correct: bool) -> "Outcome":
        return cls.CORRECT if correct else cls.INCORRECT


# The outcomes of items that have a reply: the denominator of accuracy.
REPLIED = (Outcome.CORRECT, Outcome.INCORRECT, Outcome.NO_ANSWER, Outcome.TRUNCATED, Outcome.BLOCKED)


class Score(NamedTuple):
    """One reply against one key. `rule` and `passage` say what decided; each field is a column of `scores`."""

    outcome: Outcome
    rule: str
    passage: str = ""
    choice: str | None = None
    answer_read: str | None = None
    exact_match: float | None = None
    token_f1: float | None = None
    token_recall: float | None = None
    confidence: float | None = None
    confidence_source: str | None = None
