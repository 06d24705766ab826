"""What a model said."""

import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Finish = Literal["stop", "length", "blocked"]
WAITING = "it waits in a vendor's batch"
"""How the `error` of a request begins that is paid for, and not yet answered."""
UNWORKED = "its batch expired, or was cancelled, before the vendor came to it"
BATCH_PRICE = 0.5
_CACHE_WRITE_PRICE = 1.25
_CACHE_HITS = re.compile(r'"prompt_cache_hit_tokens":\s*(\d{1,12})')
AUTO_TOKENS = 16_000
OLD_DEFAULT_TOKENS = 1024
"""The default `max_tokens` of releases ae05052 and bb17d38."""
TOKEN_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


def seed_fields(payload: dict[str, Any]) -> list[str]:
    """The fields that fix the seed of a request that is sampled."""
    names = ("seed", "random_seed") if payload.get("temperature") != 0 else ()
    return [name for name in names if isinstance(payload.get(name), int) and payload[name] >= 0]


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model said. `likelihoods` holds each option's log-likelihood when they were scored.

    `logprobs` is in OpenAI's form: for each token its `token`, `logprob` and `top_logprobs`. `unfinished` is the
    server's finish reason where that does not show the reply to be whole.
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
    cache_write_tokens: int | None = None
    unfinished: str | None = None


class Prices(NamedTuple):
    """Of a million tokens."""

    input: float | None = None
    output: float | None = None
    cached_input: float | None = None
    cache_write: float | None = None

    def cost(
        self, tokens_in: int | None, tokens_out: int | None, cached: int | None = None, written: int | None = None
    ) -> float | None:
        """`tokens_in` includes those read from the cache and those written to it."""
        if self.input is None or self.output is None or tokens_in is None or tokens_out is None:
            return None
        saved = 0 if self.cached_input is None else self.input - self.cached_input
        dearer = (self.input * _CACHE_WRITE_PRICE if self.cache_write is None else self.cache_write) - self.input
        return (
            tokens_in * self.input - (cached or 0) * saved + (written or 0) * dearer + tokens_out * self.output
        ) / 1e6

    def of(self, record: dict[str, Any]) -> float | None:
        """The cost of an archived reply. None if its server counted no tokens."""
        if not record["reply"]["input_tokens"]:
            return None
        reply = record["reply"]
        # Earlier releases left DeepSeek's count of cache hits in the stored response.
        hits = _CACHE_HITS.search(record.get("body") or "")
        cached = reply.get("cached_tokens") or (int(hits[1]) if hits else None)
        cost = self.cost(reply["input_tokens"], reply["output_tokens"], cached, reply.get("cache_write_tokens"))
        return cost * BATCH_PRICE if cost and record.get("batch") else cost

    def most(self, tokens_in: int, tokens_out: int) -> float:
        """The cost if the cache is of no help, or is written to. Without prices, nothing."""
        return max(self.cost(tokens_in, tokens_out, 0, written) or 0.0 for written in (0, tokens_in))
