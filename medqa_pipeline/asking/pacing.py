"""When the next request of a model may leave: its rate limits, and the pauses that its server asks for."""

import random
import time

from medqa_pipeline.providers.settings import ServedSettings

_LONGEST_BACKOFF = 60.0


def backoff(attempt: int, rate_limited: bool) -> float:
    """Seconds before a retry. Rate limits count by the minute, so their waits add up to more than one."""
    return min(3.0**attempt if rate_limited else 0.5 * 2.0**attempt, _LONGEST_BACKOFF) * random.uniform(0.5, 1)


def grace(slowest: float | None) -> float:
    """Seconds that a run which is interrupted waits for the replies in flight. They are paid for either way."""
    return 20.0 if slowest is None else min(max(10.0, 2 * slowest), 60.0)


class Pace:
    def __init__(self, settings: ServedSettings, shards: int) -> None:
        self._per_request = 60 * shards / settings.requests_per_minute if settings.requests_per_minute else 0.0
        self._per_token = 60 * shards / settings.tokens_per_minute if settings.tokens_per_minute else 0.0
        self._paused_until = self._next_request = self._next_tokens = 0.0

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def wait(self) -> float:
        """Seconds until a request may leave."""
        return max(self._paused_until, self._next_request, self._next_tokens) - time.monotonic()

    def leaves(self, tokens: int) -> None:
        now = time.monotonic()
        self._next_request = now + self._per_request
        self._next_tokens = now + tokens * self._per_token

    def refund(self) -> None:
        """A request was refused as it stood, and so took none of the quota."""
        self._next_tokens = 0.0

    def used_more(self, tokens: int) -> None:
        """A prompt took more tokens than were set aside for it."""
        if tokens > 0 and self._per_token:
            self._next_tokens = max(self._next_tokens, time.monotonic()) + tokens * self._per_token
