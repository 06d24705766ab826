"""What a step of the pipeline returns."""

from dataclasses import dataclass, field
from typing import Any

from medqa_pipeline.core.checks import Check


@dataclass(frozen=True)
class Findings:
    """What a function learnt while it wrote its files. `facts` are shown as the asset's metadata."""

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
