"""What a step of the pipeline returns: its checks, its metadata and its error."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

ROWS_NAMED = 200
NOT_ASKED = "No model was asked about this benchmark."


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
        """Return the message, then the first offending rows, one to a line."""
        shown = self.rows[:most]
        rest = [f"and {self.count - len(shown):,} more"] if shown and self.count > len(shown) else []
        return "\n  ".join([self.message, *shown, *rest])


def faults_in(checks: Iterable[Check]) -> list[str]:
    """Describe each check that blocks."""
    return [check.describe() for check in checks if check.blocks]


def warning(suite: str, name: str, what: str, rows: list[str]) -> Check:
    """Return a warning that fails if there are any `rows`, and lists the first of them."""
    return Check(suite, name, "warning", not rows, f"{len(rows):,} {what}.", len(rows), rows[:ROWS_NAMED])


@dataclass(frozen=True)
class Findings:
    """What a function found while it wrote its files. `facts` are shown as the asset's metadata."""

    facts: dict[str, Any] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class StepResult:
    """What an asset shows. With a `version` it is materialized. With an `error` the run fails.

    A step may have both, as when a night finds drift: the later steps then still run.
    """

    facts: dict[str, Any] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    error: str | None = None
    version: str = ""
