"""Outcomes, scores and verdicts, and the conventions by which they are reported."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple

from medqa_pipeline.core.prompts import MAIN_DRAW, Prompt

# Under this share of the fullest coverage, a result is ranked after the fuller ones.
LOW_COVERAGE = 0.9
# Under this adjusted p-value, a difference is called more than noise.
SIGNIFICANCE = 0.05
# From this suspicion, a key is put before people: another answer leads it by half of the models' weight.
SUSPECT = 0.75
# Confidences are grouped in this many bins of equal width, each of which includes its upper end.
CONFIDENCE_BINS = 10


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


# The outcomes of replies that commit to no answer.
UNANSWERED = (Outcome.NO_ANSWER, Outcome.TRUNCATED, Outcome.BLOCKED)
# In SQL, the rows of `scores JOIN items` that `score` is the mean of. One of them without a value is undecided, and lies
# between 0 and 1. A rubric's value has no such bounds, so a reply that lacks one is left out.
COUNTED = f"(value IS NOT NULL OR rubric IS NULL AND outcome IN {tuple(map(str, REPLIED))})"


def sample_draws(samples: int) -> list[str]:
    return [MAIN_DRAW, *(f"{MAIN_DRAW}+{n}" for n in range(1, samples))]


@dataclass(frozen=True)
class Reporting:
    """How a benchmark's own paper reports it.

    A rubric's reply loses `length_penalty` for each 500 characters over 2,000; `adjusts_score` says that `score` has
    that adjustment. `ranked` is the length of the lists that are asked for, and `judged` says that a judge is set.
    """

    length_penalty: float | None = None
    adjusts_score: bool = False
    ranked: int | None = None
    judged: bool = False

    def length_adjustment(self, length: int, outcome: str) -> float:
        """Return what is added to a value for its reply's length. An empty, blocked or cut-off reply gains nothing."""
        gain = (self.length_penalty or 0) * (2000 - length) / 500
        return min(gain, 0) if outcome in UNANSWERED else gain

    def value(self, fraction: float | None, length: int, outcome: str) -> float | None:
        """Return `scores.value` for a grader's value."""
        if fraction is None or not self.adjusts_score:
            return fraction
        return fraction + self.length_adjustment(length, outcome)
