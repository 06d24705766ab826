"""What a model said."""

from dataclasses import dataclass
from typing import Literal

Finish = Literal["stop", "length", "blocked"]


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model said. `likelihoods` holds each option's log-likelihood when they were scored."""

    text: str
    finish: Finish = "stop"
    reasoning: str | None = None
    served_model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    cached_tokens: int | None = None
    likelihoods: tuple[float, ...] | None = None
