"""Adapting to a server: its rate limits, its token limits, and the default settings that it rejects."""

import random
import time
from typing import NamedTuple

from medqa_pipeline.asking.outgoing import Pending
from medqa_pipeline.core import progress
from medqa_pipeline.providers.base import RequestError, ServedProvider
from medqa_pipeline.providers.settings import ServedSettings
from medqa_pipeline.storage.archive import ReplyArchive
from medqa_pipeline.storage.events import DefaultRejected
from medqa_pipeline.storage.run import Run

_LONGEST_BACKOFF = 60.0
# Where a request starts while tokens that are merely reserved use up a quota or a budget.
_FIRST_RATION = 1024
_LEAST_GUESS = 200


def backoff(attempt: int, rate_limited: bool) -> float:
    """Return the seconds to wait before a retry.

    Rate limits count by the minute, so their waits add up to more than one.
    """
    return min(3.0**attempt if rate_limited else 0.5 * 2.0**attempt, _LONGEST_BACKOFF) * random.uniform(0.5, 1)


def seconds_of_grace(slowest: float | None) -> float:
    """Return how long an interrupted run waits for the replies in flight, which are paid for either way."""
    return 20.0 if slowest is None else min(max(10.0, 2 * slowest), 60.0)


class RateLimiter:
    """Spaces a model's requests by its limits per minute, and by the pauses that its server asks for."""

    def __init__(self, settings: ServedSettings, shards: int) -> None:
        self._per_request = 60 * shards / settings.requests_per_minute if settings.requests_per_minute else 0.0
        self._per_token = 60 * shards / settings.tokens_per_minute if settings.tokens_per_minute else 0.0
        self._paused_until = self._next_request = self._next_tokens = 0.0

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def wait(self) -> float:
        """Return the seconds until a request may be sent."""
        return max(self._paused_until, self._next_request, self._next_tokens) - time.monotonic()

    def leaves(self, tokens: int) -> None:
        now = time.monotonic()
        self._next_request = now + self._per_request
        self._next_tokens = now + tokens * self._per_token

    def refund(self) -> None:
        """Give back the tokens of a request that was refused, and so used none of the quota."""
        self._next_tokens = 0.0

    def used_more(self, tokens: int) -> None:
        """Count the tokens by which a prompt exceeded its estimate."""
        if tokens > 0 and self._per_token:
            self._next_tokens = max(self._next_tokens, time.monotonic()) + tokens * self._per_token


class TokenLimit(NamedTuple):
    """A request's `max_tokens`. `is_rationed` is true if it is lowered only to spare a quota or a budget."""

    tokens: int
    is_rationed: bool = False


def _prompt_tokens(pending: Pending) -> int:
    """Return a generous estimate of the prompt's tokens."""
    return 3 * pending.input_tokens // 2 + 64


class TokenLimits:
    """Fits `max_tokens = "auto"` to a server's output cap, context window and quota. No request hash depends on it.

    It learns them from the server's refusals, which cost nothing. A number that the user stated is never changed.
    """

    def __init__(self, provider: ServedProvider, longest_reply: int) -> None:
        settings = provider.in_effect
        self._is_auto, self._cap, self._longest = provider.fits_tokens, provider.token_cap, longest_reply
        self._window: int | None = None
        self._quota = int(settings.tokens_per_minute or 0)
        self._is_rationing = bool(self._quota)
        # Anthropic refuses a limit that is not above the thinking budget.
        thinking = settings.extra.get("thinking")
        budget = thinking.get("budget_tokens") if isinstance(thinking, dict) else None
        self._first_ration = self._accepted = _FIRST_RATION + (budget if isinstance(budget, int) else 0)
        self._room: dict[Pending, int] = {}
        self._cut_at: dict[Pending, int] = {}

    def limit(self, pending: Pending, is_budget_low: bool = False) -> TokenLimit:
        if not self._is_auto:
            return TokenLimit(self._cap)
        prompt = _prompt_tokens(pending)
        # For a long prompt a guess would waste much room, so the server is left to state its count.
        guess = self._window - prompt if self._window and prompt < self._window / 8 else self._cap
        room = min(self._cap, self._room.get(pending, guess))
        if not (self._is_rationing or is_budget_low):
            return TokenLimit(room)
        ration = max(self._first_ration, self._quota // 100, 2 * self._longest, 4 * self._cut_at.get(pending, 0))
        if self._quota:
            ration = min(ration, max(self._quota - prompt, _LEAST_GUESS))
        return TokenLimit(min(room, ration), ration < room)

    def lower(self, pending: Pending, sent: int, error: RequestError, is_last_try: bool) -> bool:
        """Learn from a refusal. Returns whether to send the request again at once, with a lower limit."""
        if not self._is_auto or (stated := error.limits) is None:
            return False
        if error.kind == "rate_limit":
            self._is_rationing = True
            if not (stated.exceeds_quota or is_last_try):
                return False
            # Where no quota is stated, it is taken to be lower than a rationed request that could not get through.
            is_too_high = self.limit(pending).tokens >= sent > self._accepted
            guess = _prompt_tokens(pending) + max(2 * sent // 3, self._accepted) if is_too_high else 0
            if quota := stated.quota or guess:
                self._quota = min(quota, self._quota or quota)
            return self.limit(pending).tokens < sent
        self._window = stated.window or self._window
        if stated.window and stated.prompt:
            room = stated.window - stated.prompt
        elif stated.cap and stated.cap < sent:
            room = self._cap = min(self._cap, stated.cap)
        else:
            guess = (stated.window or 0) - _prompt_tokens(pending)
            room = guess if 0 < guess < sent else sent // 2 if sent > _LEAST_GUESS else 0
        if 0 < room < sent:
            self._room[pending] = room
        return 0 < room < sent

    def note_reply(self, sent: int, used: int) -> None:
        self._accepted, self._longest = max(self._accepted, sent), max(self._longest, used)

    def raise_after_cut(self, pending: Pending, sent: int) -> bool:
        """Learn from a reply that a rationed limit cut off. Returns whether a higher limit can be tried."""
        self._cut_at[pending] = sent
        self.note_reply(sent, sent)
        return self.limit(pending).tokens > sent


def drop_default(run: Run, provider: ServedProvider, archive: ReplyArchive, error: RequestError) -> bool:
    """Record that the server rejects one of our default settings, so that it is no longer sent.

    Returns False if the error is about no default, or if replies were paid for with it, which would all be asked again.
    """
    if not error.instead:
        return False
    own = {one.identity.settings_hash for one in (provider, provider.with_old_default())}
    if "token_cap" not in error.instead and any(entry.settings_hash in own for entry in archive.entries()):
        return False
    configured = provider.as_configured().identity.settings_hash
    if not any(
        (one.settings_hash, one.instead) == (configured, error.instead) for one in run.history.rejected_defaults
    ):
        said = str(error).partition("\n")[0]
        run.history.add(DefaultRejected(settings_hash=configured, instead=error.instead, error=said, run_id=run.run_id))
        settings = ", ".join(f"{name} = {value!r}".replace("'", '"') for name, value in error.instead.items())
        settings = settings.replace("token_cap", "max_tokens")
        progress.notice(f"{provider.settings.model}: {said}\n  That was a default; from now on it gets {settings}.")
    return True
