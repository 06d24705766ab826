"""The conventions by which figures are shown."""

from dataclasses import dataclass

from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.scores import REPLIED, Outcome

# Under this share of the fullest coverage, a result is ranked after the fuller ones.
LOW_COVERAGE = 0.9
# Under this adjusted p-value, a difference is called more than noise.
SIGNIFICANCE = 0.05
# From this suspicion, a key is put before people: another answer leads it by half of the models' weight.
SUSPECT = 0.75
# Confidences are grouped in this many bins of equal width, each of which includes its upper end.
CONFIDENCE_BINS = 10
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
