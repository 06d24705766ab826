"""What stages hand to one another, and to their assets."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from medqa_pipeline.core.checks import Check

T = TypeVar("T")


class Each(dict[str, T]):
    """A result for each benchmark, model or part, by name. Those that have none are in `errors`, with the reason."""

    def __init__(self) -> None:
        super().__init__()
        self.errors: dict[str, str] = {}


class Version(NamedTuple):
    """An asset's data version, the run that made it, and the files outside the graph that it was made from."""

    digest: str
    run_id: str | None = None
    sources: tuple[tuple[str, str | None], ...] = ()


@dataclass(frozen=True, slots=True)
class StepResult:
    """What an asset shows. One with an `error` is red; one with a `digest` has been materialized."""

    facts: dict[str, Any] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    error: str | None = None
    digest: str = ""
