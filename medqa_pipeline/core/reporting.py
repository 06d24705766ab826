"""The conventions by which figures are shown."""

from dataclasses import dataclass, field

# Under this share of the fullest coverage, a result is ranked after the fuller ones.
LOW_COVERAGE = 0.9
# Under this adjusted p-value, a difference is called more than noise.
SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Reporting:
    """How a benchmark's own paper reports it.

    `exams` asks for points by exam. `marks` holds published marks to set beside a slice, by (slice, value), then metric.
    """

    exams: bool = False
    marks: dict[tuple[str, str], dict[str, float]] = field(default_factory=dict)
