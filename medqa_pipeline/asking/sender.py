"""Sending a served model's requests: many at once, with bounded retries, and waiting out an outage."""

import asyncio
import time
from contextlib import suppress
from itertools import count

import orjson

from medqa_pipeline.asking.budget import Budget
from medqa_pipeline.asking.connection import Connection
from medqa_pipeline.asking.ledger import Ledger, Sent
from medqa_pipeline.asking.limits import RateLimiter, TokenLimit, TokenLimits, backoff, drop_default, seconds_of_grace
from medqa_pipeline.asking.outgoing import RARE_FORMATS, Bodies, Outgoing, Pending
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import ModelError, StartOverError
from medqa_pipeline.core.replies import Reply
from medqa_pipeline.providers.base import AccessError, Request, RequestError, ServedProvider
from medqa_pipeline.providers.responses import LONGEST_PAUSE
from medqa_pipeline.storage.run import Run

# With no reply in between, this many failing requests mean an outage. As many refusals mean a wrong setting, unless
# the model has answered on this benchmark: then it takes the second number.
_OUTAGE, _REFUSALS = 16, 100
_LONGEST_PROBE_WAIT = 5
# A server that has never answered and takes no connection is most likely misnamed.
_CONNECT_RETRIES = 3


class Outage:
    """Tracks the failures since the server last answered, to tell an outage from requests that fail by themselves."""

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
        if error.is_transient:
            self._since = self._since if self._failing else time.monotonic()
            self._failing.add(pending)

    def give_up(self, pending: Pending, error: RequestError) -> None:
        if error.is_transient:
            self._given_up[pending] = error

    def end(self) -> list[Pending]:
        """Note that a reply has come. Returns the requests that get one more try, since the whole server was down."""
        again = []
        if len(self._failing) >= _OUTAGE:
            down = [pending for pending, error in self._given_up.items() if error.kind == "unavailable"]
            again = [pending for pending in down if pending not in self._taken_back]
            self._taken_back.update(again)
        self._failing, self._given_up, self._refusals, self.last, self.has_answered = set(), {}, 0, None, True
        self._most_refusals = _REFUSALS
        return again

    def take_back(self) -> list[Pending]:
        """Return, for requeueing, all requests that were given up in this outage."""
        given_up, self._given_up = list(self._given_up), {}
        return given_up

    @property
    def is_patient(self) -> bool:
        return self.has_answered and self._patience > 0

    @property
    def is_gone(self) -> bool:
        """Whether a server that has answered before now refuses connections."""
        return self.is_patient and self.last is not None and self.last.kind == "unreachable"

    def holds_back(self, in_flight: int) -> bool:
        """Return whether to send nothing new until the requests in flight have ended."""
        is_refused = self._refusals > 0 and self._refusals + in_flight >= self._most_refusals
        return self.is_gone or len(self._failing) >= _OUTAGE or is_refused

    def is_worth_waiting(self, has_more: bool) -> bool:
        """Return whether to wait for the server.

        A run's last few failures count only if it says that it is unavailable.
        """
        if not (self.is_patient and self.last and self.last.is_transient):
            return False
        is_down = self.last.kind == "unavailable" and len(self._failing) > 1
        return self.is_gone or is_down or (has_more and len(self._failing) >= _OUTAGE)

    def error(self, what: str, remedy: str) -> ModelError:
        """Return the error to stop with. A refusal or a crash may be due to one benchmark, so it stops no other."""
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


class Sender:
    """Sends a served model's waiting requests, until all are done or the model must stop."""

    def __init__(
        self, run: Run, provider: ServedProvider, outgoing: Outgoing, ledger: Ledger, budget: Budget, shards: int
    ) -> None:
        self._run, self._provider, self._outgoing, self._ledger, self._budget = run, provider, outgoing, ledger, budget
        self._settings, self._waiting, self._bodies = provider.settings, outgoing.waiting, Bodies(outgoing)
        entries = ledger.archive.entries()
        has_answered = any(entry.run_id == run.run_id for entry in entries)
        self._rate_limiter = RateLimiter(self._settings, shards)
        self._outage = Outage(self._settings.patience, has_answered, outgoing.has_replies)
        lengths = (entry.output_tokens or 0 for entry in entries if entry.settings_hash == ledger.settings_hash)
        self._limits = TokenLimits(provider, max(lengths, default=0))
        self._slots, self._turn = asyncio.Semaphore(self._settings.concurrency), asyncio.Lock()
        self._changed, self._settled, self._halted = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._cause: BaseException | None = None
        self._slowest: float | None = None
        self._as_png = False
        self._prefixes_sent: set[str] = set()
        self._held: dict[str | None, list[Pending]] = {}

    async def send(self) -> None:
        """Send them all. Raises ModelError if the model had to stop, after storing the replies in flight."""
        async with Connection(self._provider) as self._connection:
            watcher = asyncio.create_task(self._watch())
            try:
                await self._dispatch()
                while self._tasks:
                    await asyncio.wait(self._tasks)
            finally:
                watcher.cancel()
        if self._cause:
            raise self._cause

    async def _dispatch(self) -> None:
        outage, waiting = self._outage, self._waiting
        while not self._halted.is_set():
            if waiting and not outage.holds_back(len(self._tasks)):
                await self._slots.acquire()
                if outage.holds_back(len(self._tasks)) or self._halted.is_set():
                    self._slots.release()
                else:
                    self._start_or_hold(waiting.popleft())
            elif self._tasks:
                self._changed.clear()
                await self._changed.wait()
            elif waiting and await self._probe(requeue=False):
                continue
            elif outage.is_worth_waiting(bool(waiting)):
                await self._wait_for_server()
            elif waiting:
                self._halt(self._all_failed())
            else:
                return

    def _all_failed(self) -> ModelError:
        last, settings = self._outage.last, self._settings
        if last and last.is_transient:
            return self._outage.error("every request fails", "Check the server and `base_url`.")
        if "\n" in str(last):  # It names its own remedy.
            return ModelError(f"every request is refused: {last}")
        stated = " or ".join(f"`{name}`" for name in ("system", "shots", "extra") if getattr(settings, name))
        remedy = f"Try without {stated}." if stated else "Check that the model takes such prompts, and any images."
        return self._outage.error("every request is refused", remedy)

    async def _probe(self, requeue: bool) -> bool:
        """Send one request from the queue's other end, since neighbours may share a fault such as one bad image.

        After refusals it sends the smallest, which has no image if any has none. Returns whether to go on.
        """
        await self._slots.acquire()
        if self._outage.last and not self._outage.last.is_transient:
            self._waiting.remove(smallest := min(reversed(self._waiting), key=lambda pending: pending.input_tokens))
            self._waiting.append(smallest)
        await asyncio.wait([self._start(self._waiting.pop(), 0, requeue)])
        return self._outage.last is None or self._halted.is_set()

    async def _wait_for_server(self) -> None:
        outage, name = self._outage, self._settings.model
        self._waiting.extendleft(outage.take_back())
        if outage.patience_left > 0:
            progress.notice(
                f"{name}: {outage.last}\n  Waiting up to {outage.patience_left:,.0f} s for it to come back."
            )
        for attempt in count():
            if outage.patience_left <= 0 or not self._waiting:
                what = f"the server went away, and was not back after {outage.seconds:,.0f} s"
                return self._halt(outage.error(what, "Run again once it is, or raise `patience`."))
            await self._sleep(min(backoff(min(attempt, 9), False), _LONGEST_PROBE_WAIT, outage.patience_left))
            if self._halted.is_set() or await self._probe(requeue=True):
                break
        if not self._halted.is_set():
            progress.notice(f"{name}: the server is back, after {outage.seconds:,.0f} s.")
        return None

    def _start_or_hold(self, pending: Pending) -> None:
        """Requests that share a prefix wait for the first of them, and then go next, while the server has it cached."""
        prefix = pending.prefix
        if prefix in self._held:
            self._held[prefix].append(pending)
            return self._slots.release()
        task = self._start(pending, self._settings.max_retries)
        if prefix and prefix not in self._prefixes_sent:
            self._prefixes_sent.add(prefix)
            self._held[prefix] = []
            task.add_done_callback(lambda _: self._waiting.extendleft(reversed(self._held.pop(prefix))))
        return None

    def _start(self, pending: Pending, retries: int, requeue: bool = False) -> asyncio.Task[None]:
        task = asyncio.create_task(self._ask(pending, retries, requeue))
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._changed.set()
        if not task.cancelled() and (error := task.exception()):
            self._halt(error)

    def _halt(self, cause: BaseException) -> None:
        self._cause = self._cause or cause
        self._halted.set()

    async def _watch(self) -> None:
        while not self._run.interrupted.is_set():
            await asyncio.sleep(0.1)
        self._halt(ModelError("the run was interrupted"))
        seconds = seconds_of_grace(self._slowest)
        if self._budget.held:
            progress.notice(
                f"{self._settings.model}: waiting up to {seconds:.0f} s for {self._budget.held:,} in flight."
            )
        await asyncio.sleep(seconds)
        for task in self._tasks:
            task.cancel()

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._halted.wait(), seconds)

    async def _ask(self, pending: Pending, retries: int, requeue: bool) -> None:
        """Send one request, with retries. With `requeue`, a transient error puts it back in the queue.

        It starts with a slot held, and holds none while it waits to retry.
        """
        attempt = 0
        while True:
            replies_before, was_png = self._ledger.stored, self._as_png
            try:
                request, limit = self._outgoing.request(pending), TokenLimit(0)
                payload, images = await self._bodies.payload(request, was_png)
                request, limit = await self._take_turn(pending, request)
                return await self._attempt(pending, request, limit, orjson.dumps(payload | request.overrides), images)
            except RequestError as raised:
                error = raised
                is_adapted = self._adapt(request, error, was_png) or self._limits.lower(
                    pending, limit.tokens, error, attempt >= retries
                )
                if is_adapted:
                    self._rate_limiter.refund()
                else:
                    self._note(pending, error)
            except BaseException as raised:
                # Before the slot is free, so that no further request is paid for.
                self._halt(raised if isinstance(raised, Exception) else ModelError("the run was interrupted"))
                raise
            finally:
                self._slots.release()
            if is_adapted or self._outage.is_gone or (requeue and error.is_transient):
                return self._waiting.appendleft(pending)
            if error.kind == "unreachable" and not self._outage.has_answered:
                retries = min(retries, _CONNECT_RETRIES)
            wait = backoff(attempt, error.kind == "rate_limit") if error.retry_after is None else error.retry_after
            if error.is_transient and attempt < retries:
                self._rate_limiter.pause(wait if error.kind == "rate_limit" else 0)
                await self._sleep(wait + backoff(0, False) / 10)
                # Losing the race for a limited rate, while other requests get through, is not this one's fault.
                attempt += not (error.kind == "rate_limit" and self._ledger.stored > replies_before)
                if not self._halted.is_set():
                    await self._slots.acquire()
                    continue
            self._outage.give_up(pending, error)
            return self._ledger.failed(Sent.of(request, pending.input_tokens), error)

    def _adapt(self, request: Request, error: RequestError, was_png: bool) -> bool:
        """If the server refused a default setting or an image format of our choosing, change it and return True."""
        if not self._outgoing.has_replies and drop_default(self._run, self._provider, self._ledger.archive, error):
            self._halt(StartOverError())
            return True
        if error.kind != "image" or was_png or all(ref.media_type not in RARE_FORMATS for ref in request.prompt.images):
            return False
        if not self._as_png:
            progress.notice(f"{self._settings.model}: {error}\n  WebP and GIF images are now sent as PNG.")
        self._as_png = True
        return True

    def _note(self, pending: Pending, error: RequestError) -> None:
        self._outage.note(pending, error)
        self._rate_limiter.pause(error.retry_after or 0)
        if error.kind == "fatal":
            self._halt(AccessError(str(error), error.access) if error.access else ModelError(str(error)))
        elif (error.retry_after or 0) > LONGEST_PAUSE:
            lower = " If its quota of tokens a minute is below `max_tokens`, lower that." * (
                not self._provider.fits_tokens
            )
            self._halt(
                self._outage.error(
                    f"the server asks for a wait of {error.retry_after:.0f} s", f"Run again then.{lower}"
                )
            )

    async def _take_turn(self, pending: Pending, whole: Request) -> tuple[Request, TokenLimit]:
        """Wait until the rate limits and the budget allow the request, or the model stops.

        Returns it with its token limit.
        """
        async with self._turn:
            while True:
                limit = self._limits.limit(pending, self._budget.is_short_of(self._budget.most(whole)))
                request = self._provider.as_sent(whole, limit.tokens)
                if self._halted.is_set():
                    return request, limit
                if (wait := self._rate_limiter.wait()) > 0:
                    await self._sleep(wait)
                elif self._budget.fits(most := self._budget.most(request)):
                    return request, limit
                elif self._budget.held:
                    self._settled.clear()
                    await self._settled.wait()
                else:
                    self._halt(self._budget.used_up(most))

    async def _attempt(
        self, pending: Pending, request: Request, limit: TokenLimit, body: bytes, images: list[str]
    ) -> None:
        if self._halted.is_set():
            return
        sent, most, cost = Sent.of(request, pending.input_tokens, images), self._budget.most(request), None
        self._rate_limiter.leaves(pending.input_tokens + limit.tokens)
        self._budget.hold(most)
        try:
            reply, text, latency = await self._connection.ask(body)
            if reply.finish == "length" and limit.is_rationed:
                cost = self._ask_for_more(pending, sent, limit, reply, most)
            else:
                cost = self._ledger.reply(sent, reply, latency, text)
        except RequestError as error:
            cost = self._ledger.billed(sent, error, most)
            raise
        except asyncio.CancelledError:
            self._ledger.billed(sent, RequestError("retry", "the run was interrupted", billed=True), most)
            raise
        finally:
            self._budget.settle(most, cost)
            self._settled.set()
        self._rate_limiter.used_more((reply.input_tokens or 0) - pending.input_tokens)
        self._limits.note_reply(limit.tokens, reply.output_tokens or 0)
        self._slowest = max(latency, self._slowest or 0)
        self._waiting.extend(self._outage.end())
        if unusable_replies_error := self._ledger.unusable_replies_error:
            self._halt(unusable_replies_error)

    def _ask_for_more(self, pending: Pending, sent: Sent, limit: TokenLimit, reply: Reply, most: float) -> float | None:
        """Requeue a request that our rationed limit cut off, which is not the model's fault.

        Returns the wasted cost.
        """
        why = f"the quota of tokens a minute leaves {limit.tokens:,} for a reply, and this one needs more"
        error = RequestError("item", f"{why}. Raise the quota, and `tokens_per_minute` if it is set")
        if self._limits.raise_after_cut(pending, limit.tokens):
            self._waiting.appendleft(pending)
        else:
            self._ledger.failed(sent, error)
        return self._ledger.billed(sent, RequestError("item", why, billed=reply), most)
