"""Getting a reply for each wanted request that has none, while no other run does the same."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from typing import Any

from medqa_pipeline.asking.ledger import Ledger
from medqa_pipeline.asking.outgoing import Outgoing, Pending
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.prompts import ImageRef
from medqa_pipeline.providers.base import LocalProvider, Provider, Request, RequestError, ServedProvider
from medqa_pipeline.steps.plan import BUCKETS
from medqa_pipeline.steps.run import Model, Run
from medqa_pipeline.storage.archive import ReplyArchive
from medqa_pipeline.storage.files import locked

# Two sets of weights may not fit in memory together.
_LOCAL_WEIGHTS = threading.Lock()


@dataclass(frozen=True)
class Asker:
    """What is needed to ask one model. The callables are called only if something is missing."""

    model: Model
    benchmark: str
    archive: ReplyArchive
    provider: Callable[[], Provider]
    build: Callable[..., Request | None]
    images: Callable[[], Mapping[str, dict[str, Any]]] = dict
    order: Callable[..., Any] = lambda *source: 0


def missing(archive: ReplyArchive, wanted: Iterable[Pending]) -> list[Pending]:
    """Each request without a reply, once."""
    archive.refresh()
    return list({key: pending for pending in wanted if (key := pending[:2]) not in archive}.values())


def fulfil(run: Run, asker: Asker, wanted: Iterable[Pending], shard: int = 0, shards: int = 1) -> None:
    """Raises ModelError if the model had to stop. A model that stopped is not tried again in the same run."""
    needed = missing(asker.archive, (pending for pending in wanted if pending.bucket % shards == shard))
    if not needed:
        return
    if stopped := run.history.latest("stop", run_id=run.run_id, model=asker.model.name, shard=shard):
        raise ModelError(stopped["error"])
    provider, title = asker.provider(), f"{asker.benchmark}: asking {asker.model.name}"
    with ExitStack() as stack:
        _claim(run, provider, range(shard, BUCKETS, shards), stack)
        needed = missing(asker.archive, needed)
        # What failed before goes last, so that it cannot hold up the rest again.
        failed = asker.archive.errors()
        draws = {draw: n for n, draw in enumerate(dict.fromkeys(pending.draw for pending in needed))}
        needed.sort(key=lambda pending: (pending[:2] in failed, draws[pending.draw], asker.order(*pending.source)))
        outgoing = Outgoing(deque(needed), asker.build, run.store(asker.benchmark), asker.images())
        try:
            with Ledger(run, asker.model, asker.archive, shard, shards) as ledger:
                ledger.advance = stack.enter_context(progress.task(title, len(needed)))
                try:
                    _send(run, provider, outgoing, ledger, shards)
                finally:
                    run.history.record("asked", run_id=run.run_id, model=asker.model.name, replies=ledger.stored)
        except ModelError as error:
            run.history.record("stop", run_id=run.run_id, model=asker.model.name, shard=shard, error=str(error))
            raise


def _claim(run: Run, provider: Provider, buckets: range, stack: ExitStack) -> None:
    """Wait for any other run that is making these requests. Buckets are taken in order, so none waits in a circle."""
    asker = provider.fingerprint()[:16]
    announced = False

    def while_waiting() -> None:
        nonlocal announced
        if run.interrupted.is_set():
            raise ModelError("the run was interrupted")
        if not announced:
            progress.notice(f"{provider.settings.model} is being asked elsewhere; waiting for those replies.")
            announced = True

    for bucket in buckets:
        stack.enter_context(locked(run.data.lock(f"{asker}/{bucket}"), while_waiting))


def _send(run: Run, provider: Provider, outgoing: Outgoing, ledger: Ledger, shards: int) -> None:
    if not outgoing.waiting:
        return
    if isinstance(provider, ServedProvider):
        from medqa_pipeline.asking.sender import Sender

        Sender(provider, outgoing, ledger, shards, run.interrupted).send()
    elif isinstance(provider, LocalProvider):
        with _LOCAL_WEIGHTS if provider.settings.provider == "transformers" else nullcontext():
            while outgoing.waiting:
                _answer_here(run, provider, outgoing, ledger)


def _answer_here(run: Run, provider: LocalProvider, outgoing: Outgoing, ledger: Ledger) -> None:
    """Answer waiting requests of one draw, as far as the budget is sure to reach."""
    waiting, draw = outgoing.waiting, outgoing.waiting[0].draw
    if not ledger.allows(0, waiting[0].input_tokens):
        raise ledger.spent()
    taken: dict[str, Pending] = {}
    sent: dict[ImageRef, str] = {}

    def requests() -> Iterator[Request]:
        while waiting and waiting[0].draw == draw and ledger.allows(len(taken), waiting[0].input_tokens):
            pending = waiting.popleft()
            taken[pending.request_sha256] = pending
            yield outgoing.request(pending)

    def image(ref: ImageRef) -> bytes:
        content, sent[ref] = outgoing.image(ref)
        return content

    for request, result, latency in provider.answer(requests(), image):
        tokens = taken.pop(request.sha256).input_tokens
        if isinstance(result, RequestError):
            ledger.error(request, draw, str(result))
        else:
            hashes = [sent[ref] for ref in request.prompt.images if ref in sent]
            ledger.reply(request, draw, result, latency, hashes, tokens)
        if run.interrupted.is_set():
            raise ModelError("the run was interrupted\n  The replies that had arrived are stored.")
