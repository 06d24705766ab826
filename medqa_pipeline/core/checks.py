"""The results of hash checks and expectations."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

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
        """The message, then the first offending rows, one to a line."""
        shown = self.rows[:most]
        rest = [f"and {self.count - len(shown):,} more"] if shown and self.count > len(shown) else []
        return "\n  ".join([self.message, *shown, *rest])


def faults_in(checks: Iterable[Check]) -> list[str]:
    """The checks that block, described."""
    return [check.describe() for check in checks if check.blocks]


def warning(suite: str, name: str, what: str, rows: list[str]) -> Check:
    """A warning that fails if there are any such rows, and names the first."""
    return Check(suite, name, "warning", not rows, f"{len(rows):,} {what}.", len(rows), rows[:ROWS_NAMED])
