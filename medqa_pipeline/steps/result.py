"""What a step hands to its asset."""

from dataclasses import dataclass, field
from typing import Any

from medqa_pipeline.core.checks import Check


@dataclass(frozen=True, slots=True)
class StepResult:
    """What a step hands to its asset. A result with an `error` turns the asset red."""

    digest: str = ""
    facts: dict[str, Any] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    error: str | None = None
