"""Sending a served model's requests: many at once, with bounded retries, until all are done or the model must stop."""

import asyncio
import sys
import threading
from contextlib import suppress

from medqa_pipeline.asking.connection import Connection
from medqa_pipeline.asking.ledger import Ledger
from medqa_pipeline.asking.outgoing import Outgoing, Pending
from medqa_pipeline.asking.pacing import Pace, backoff
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.providers.base import Request, RequestError, ServedProvider

if sys.platform == "win32":
    from asyncio import new_event_loop
else:
    from uvloop import new_event_loop

# With no reply in between, this many failing requests mean an outage, and this many refusals a wrong setting.
_OUTAGE, _REFUSALS = 16, 100
_LONGEST_PAUSE = 900
_GRACE_SECONDS = 3


class Sender:
    def __init__(
        self, provider: ServedProvider, outgoing: Outgoing, ledger: Ledger, shards: int, interrupted: threading.Event
    ) -> None:
        self._provider, self._outgoing, self._ledger, self._interrupted = provider, outgoing, ledger, interrupted
        self._pace = Pace(provider.settings, shards)
        self._slots = asyncio.Semaphore(provider.settings.concurrency)
        self._turn = asyncio.Lock()
        self._changed, self._halted = asyncio.Event(), asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._cause: BaseException | None = None
        self._failing: set[Pending] = set()
        self._refusals, self._last_error = 0, ""

    def send(self) -> None:
        """Raises ModelError if the model had to stop, once the replies on their way have been stored."""
        with asyncio.Runner(loop_factory=new_event_loop) as runner:
            runner.run(self._send())

    async def _send(self) -> None:
        self._connection = Connection(self._provider, self._outgoing)
        watcher = asyncio.create_task(self._watch())
        try:
            await self._dispatch()
            while self._tasks:
                await asyncio.wait(self._tasks)
        finally:
            watcher.cancel()
            await self._connection.close()
        if self._cause:
            raise self._cause

    async def _dispatch(self) -> None:
        waiting, probed = self._outgoing.waiting, False
        while waiting and not self._halted.is_set():
            await self._slots.acquire()
            outage = len(self._failing) >= _OUTAGE or self._refusals >= _REFUSALS
            affordable = self._ledger.allows(len(self._tasks), waiting[0].input_tokens)
            probed = probed and outage
            if affordable and not outage:
                self._start(waiting.popleft(), self._provider.settings.max_retries)
                continue
            if self._tasks:
                self._slots.release()
                self._changed.clear()
                await self._changed.wait()
            elif not affordable:
                self._halt(self._ledger.spent())
            elif not probed:
                # Neighbours may fail for a reason of their own, such as one bad image: try the queue's other end.
                probed = True
                self._start(waiting.pop(), 0)
            else:
                self._halt(ModelError(f"every request fails: {self._last_error}\n  Check the server and `base_url`."))

    def _start(self, pending: Pending, retries: int) -> None:
        task = asyncio.create_task(self._ask(pending, retries))
        self._tasks.add(task)
        task.add_done_callback(self._finished)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._changed.set()
        if not task.cancelled() and (error := task.exception()):
            self._halt(error)

    def _halt(self, cause: BaseException) -> None:
        self._cause = self._cause or cause
        self._halted.set()

    async def _watch(self) -> None:
        while not self._interrupted.is_set():
            await asyncio.sleep(0.1)
        self._halt(ModelError("the run was interrupted\n  The replies that had arrived are stored."))
        await asyncio.sleep(_GRACE_SECONDS)
        for task in self._tasks:
            task.cancel()

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._halted.wait(), seconds)

    async def _ask(self, pending: Pending, retries: int) -> None:
        """Starts with a slot held, and holds none while it waits to retry."""
        attempt = 0
        while True:
            replies_before = self._ledger.stored
            try:
                request = self._outgoing.request(pending)
                await self._attempt(pending, request)
                return
            except RequestError as raised:
                error = raised
                self._note(pending, error)
            except BaseException as raised:
                # Before the slot is free, so that no further request is paid for.
                self._halt(raised if isinstance(raised, Exception) else ModelError("the run was interrupted"))
                raise
            finally:
                self._slots.release()
            wait = backoff(attempt, error.kind == "rate_limit") if error.retry_after is None else error.retry_after
            if error.kind == "rate_limit" or error.retry_after is not None:
                self._pace.pause(wait)
            if error.kind in ("retry", "rate_limit") and attempt < retries:
                await self._sleep(wait + backoff(0, False) / 10)
                # Losing the race for a limited rate, while other requests get through, is not this one's fault.
                attempt += not (error.kind == "rate_limit" and self._ledger.stored > replies_before)
                if not self._halted.is_set():
                    await self._slots.acquire()
                    continue
            self._ledger.error(request, pending.draw, str(error))
            return

    def _note(self, pending: Pending, error: RequestError) -> None:
        self._last_error = str(error)
        if error.kind == "fatal":
            self._halt(ModelError(str(error)))
        elif (error.retry_after or 0) > _LONGEST_PAUSE:
            self._halt(
                ModelError(f"the server asks for a wait of {error.retry_after:.0f} s ({error})\n  Run again then.")
            )
        elif error.kind == "rejected":
            self._refusals += 1
        elif error.kind != "item":
            self._failing.add(pending)

    async def _attempt(self, pending: Pending, request: Request) -> None:
        body, sent = await self._connection.encode(request)
        if self._pace.wait() > 0:
            async with self._turn:
                while (wait := self._pace.wait()) > 0 and not self._halted.is_set():
                    await self._sleep(wait)
        if self._halted.is_set():
            return
        self._pace.leaves(pending.input_tokens)
        reply, text, latency = await self._connection.post(body)
        self._ledger.reply(request, pending.draw, reply, latency, sent, pending.input_tokens, text)
        self._pace.used_more((reply.input_tokens or 0) + (reply.output_tokens or 0) - pending.input_tokens)
        self._failing.clear()
        self._refusals = 0
