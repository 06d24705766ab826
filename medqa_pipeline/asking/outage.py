"""Telling a server that has gone away from requests that fail for reasons of their own."""

import time

from medqa_pipeline.asking.outgoing import Pending
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.providers.base import AccessError, RequestError

# With no reply in between, this many failing requests mean an outage. As many refusals mean a wrong setting, unless
# the model has answered on this benchmark: then it takes the second number.
_OUTAGE, _REFUSALS = 16, 100


class Outage:
    """What has failed since the server last answered."""

    def __init__(self, patience: float, has_answered: bool, has_replies: bool) -> None:
        self._patience, self.has_answered = patience, has_answered
        self._most_refusals = _REFUSALS if has_replies else _OUTAGE
        self._failing: set[Pending] = set()
        self._given_up: dict[Pending, RequestError] = {}
        self._taken_back: set[Pending] = set()
        self._refusals, self._since = 0, 0.0
        self.last: RequestError | None = None

    def note(self, pending: Pending, error: RequestError) -> None:
        self.last = error
        self._refusals += error.kind in ("rejected", "image")
        if error.may_pass:
            self._since = self._since if self._failing else time.monotonic()
            self._failing.add(pending)

    def give_up(self, pending: Pending, error: RequestError) -> None:
        if error.may_pass:
            self._given_up[pending] = error

    def end(self) -> list[Pending]:
        """A reply has come. Returns the requests that get one more chance, since the whole server was down."""
        again = []
        if len(self._failing) >= _OUTAGE:
            down = [pending for pending, error in self._given_up.items() if error.kind == "unavailable"]
            again = [pending for pending in down if pending not in self._taken_back]
            self._taken_back.update(again)
        self._failing, self._given_up, self._refusals, self.last, self.has_answered = set(), {}, 0, None, True
        self._most_refusals = _REFUSALS
        return again

    def take_back(self) -> list[Pending]:
        """All that were given up in this outage."""
        given_up, self._given_up = list(self._given_up), {}
        return given_up

    @property
    def is_patient(self) -> bool:
        return self.has_answered and self._patience > 0

    @property
    def is_gone(self) -> bool:
        """No request is to blame for a connection that is refused."""
        return self.is_patient and self.last is not None and self.last.kind == "unreachable"

    def holds_back(self, in_flight: int) -> bool:
        """Whether to send nothing new until the requests under way have ended."""
        is_refused = self._refusals > 0 and self._refusals + in_flight >= self._most_refusals
        return self.is_gone or len(self._failing) >= _OUTAGE or is_refused

    def is_worth_waiting(self, has_more: bool) -> bool:
        """A run's last few requests may all be slow or faulty, so for them only the server's own word counts."""
        if not (self.is_patient and self.last and self.last.may_pass):
            return False
        is_down = self.last.kind == "unavailable" and len(self._failing) > 1
        return self.is_gone or is_down or (has_more and len(self._failing) >= _OUTAGE)

    def error(self, what: str, remedy: str) -> ModelError:
        """The error to stop with. A refusal or a crash may be due to one benchmark's requests, so it stops no other."""
        message = f"{what}: {self.last}\n  {remedy}"
        if self.last and self.last.kind in ("unreachable", "unavailable", "rate_limit"):
            return AccessError(message, f"{what}\n  {remedy}")
        return ModelError(message)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._since

    @property
    def patience_left(self) -> float:
        return self._patience - self.seconds
