"""Fitting `max_tokens = "auto"` to a server's output cap, context window and quota. No request hash depends on it."""

from typing import NamedTuple

from medqa_pipeline.asking.outgoing import Pending
from medqa_pipeline.providers.base import RequestError, ServedProvider

# Where a request starts while tokens that are merely reserved use up a quota or a budget.
_FIRST_RATION = 1024
_LEAST_GUESS = 200


class Limit(NamedTuple):
    """A request's `max_tokens`. `is_rationed` if the server has room for more, but a quota or a budget is spared."""

    tokens: int
    is_rationed: bool = False


def _prompt_tokens(pending: Pending) -> int:
    """A generous estimate."""
    return 3 * pending.input_tokens // 2 + 64


class TokenLimits:
    """Learns from the server's refusals, which cost nothing. A number that the user stated is never changed."""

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

    def limit(self, pending: Pending, is_budget_low: bool = False) -> Limit:
        if not self._is_auto:
            return Limit(self._cap)
        prompt = _prompt_tokens(pending)
        # For a long prompt a guess would waste much room, so the server is left to state its count.
        guess = self._window - prompt if self._window and prompt < self._window / 8 else self._cap
        room = min(self._cap, self._room.get(pending, guess))
        if not (self._is_rationing or is_budget_low):
            return Limit(room)
        ration = max(self._first_ration, self._quota // 100, 2 * self._longest, 4 * self._cut_at.get(pending, 0))
        if self._quota:
            ration = min(ration, max(self._quota - prompt, _LEAST_GUESS))
        return Limit(min(room, ration), ration < room)

    def lower(self, pending: Pending, sent: int, error: RequestError, is_last_try: bool) -> bool:
        """Take in a refusal. Returns whether to send the request again at once, with a lower limit."""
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
        """Take in a reply that a rationed limit cut off. Returns whether a higher limit can be tried."""
        self._cut_at[pending] = sent
        self.note_reply(sent, sent)
        return self.limit(pending).tokens > sent
