"""The conventions by which figures are shown."""

from dataclasses import dataclass, field

from medqa_pipeline.core.prompts import MAIN_DRAW

# Under this share of the fullest coverage, a result is ranked after the fuller ones.
LOW_COVERAGE = 0.9
# Under this adjusted p-value, a difference is called more than noise.
SIGNIFICANCE = 0.05
# From this suspicion, a key is put before people: another answer leads it by half of the models' weight.
SUSPECT = 0.75
# Confidences are grouped in this many bins of equal width, each of which includes its upper end.
CONFIDENCE_BINS = 10


def sample_draws(samples: int) -> list[str]:
    return [MAIN_DRAW, *(f"{MAIN_DRAW}+{n}" for n in range(1, samples))]


@dataclass(frozen=True)
class Reporting:
    """How a benchmark's own paper reports it.

    `exams` asks for points by exam. `marks` holds published marks to set beside a slice, by (slice, value), then metric.
    """

    exams: bool = False
    marks: dict[tuple[str, str], dict[str, float]] = field(default_factory=dict)
