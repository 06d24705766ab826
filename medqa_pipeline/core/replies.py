"""What a model said."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Finish = Literal["stop", "length", "blocked"]


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model said. `likelihoods` holds each option's log-likelihood when they were scored.

    `logprobs` is in OpenAI's form: for each token its `token`, `logprob` and `top_logprobs`.
    """

    text: str
    finish: Finish = "stop"
    reasoning: str | None = None
    served_model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    cached_tokens: int | None = None
    likelihoods: tuple[float, ...] | None = None
    logprobs: list[dict[str, Any]] | None = None


class Prices(NamedTuple):
    """Of a million tokens."""

    input: float | None = None
    output: float | None = None
    cached_input: float | None = None

    def cost(self, tokens_in: int | None, tokens_out: int | None, cached: int | None = None) -> float | None:
        if self.input is None or self.output is None or tokens_in is None or tokens_out is None:
            return None
        saved = 0 if self.cached_input is None else self.input - self.cached_input
        return (tokens_in * self.input - (cached or 0) * saved + tokens_out * self.output) / 1e6
