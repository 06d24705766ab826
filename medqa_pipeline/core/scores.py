"""What became of an item that was put to a model, and what a grader works with."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Literal, NamedTuple

from medqa_pipeline.core.prompts import Prompt


class Outcome(StrEnum):
    CORRECT = "correct"
    INCORRECT = "incorrect"
    UNDECIDED = "undecided"
    GRADED = "graded"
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
REPLIED = tuple(one for one in Outcome if one not in (Outcome.FAILED, Outcome.IMAGE_MISSING, Outcome.NOT_ASKED))


def value_of(outcome: Outcome | None) -> float | None:
    """Return 1 for a right reply, 0 for one that is certainly not credited, and None if nobody has decided."""
    return None if outcome in (None, Outcome.UNDECIDED) else float(outcome == Outcome.CORRECT)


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
    value: float | None = None
    rank: int | None = None
    axis_values: dict[str, float] | None = None
    judged_outcome: Outcome | None = None


class Shown(NamedTuple):
    """How a question was put to the model.

    `order[place]` is the item's option that stood there, if they were moved. `numbered` says that they were labelled
    1, 2, 3. `system` is the model's own system message. With `options_only`, it saw nothing else of the question.
    """

    order: Sequence[int] | None = None
    numbered: bool = False
    system: str | None = None
    options_only: bool = False


class JudgePrompt(NamedTuple):
    """One question to a judge. `subject` is the entry or the criterion that it is about; a criterion has `points`."""

    prompt: Prompt
    subject: str | None = None
    points: float | None = None
    tags: tuple[str, ...] = ()


class Verdict(NamedTuple):
    """A judge's answer to one prompt."""

    word: Literal["correct", "incorrect", "no_answer", "met", "not_met"]
    reason: str | None = None


# By case, such as `answer` or `criterion 7`, a verdict on each of a reply's prompts: None if it is missing or unread.
# It is empty if there is no judge.
Verdicts = Mapping[str, Verdict | None]
