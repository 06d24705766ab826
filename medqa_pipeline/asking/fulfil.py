"""Getting a reply for each wanted request that has none, while no other run does the same."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, nullcontext
from typing import Any

from medqa_pipeline.asking.ledger import Ledger
from medqa_pipeline.asking.outgoing import BUCKETS, Outgoing, Pending, Shard
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.prompts import ImageRef
from medqa_pipeline.providers.base import LocalProvider, Provider, Request, RequestError, ServedProvider
from medqa_pipeline.storage.archive import ReplyArchive
from medqa_pipeline.storage.events import ModelStopped
from medqa_pipeline.storage.files import locked
from medqa_pipeline.storage.run import Run

_LOCAL_WEIGHTS = threading.Lock()


def missing(archive: ReplyArchive, wanted: Iterable[Pending]) -> list[Pending]:
    """Each request without a reply, once."""
    return list({key: pending for pending in wanted if (key := pending.key) not in archive}.values())


def fulfil(run: Run, model: str, title: str, outgoing: Outgoing, shard: Shard) -> None:
    """Ask what waits, in its order. A model that has to stop is not tried again in the same run."""
    if run.history.latest(ModelStopped, run_id=run.run_id, model=model, shard=shard.number):
        return
    provider, waiting = outgoing.provider, outgoing.waiting
    try:
        with ExitStack() as stack:
            _claim(run, provider, range(shard.number, BUCKETS, shard.of), stack)
            archive = run.archive(provider.shelf)
            # What failed before goes last, so that it cannot hold up the rest again.
            needed = sorted(missing(archive, waiting), key=lambda pending: pending.key in archive.failures)
            waiting.clear()
            waiting.extend(needed)
            advance = stack.enter_context(progress.task(title, len(needed)))
            stack.callback(archive.close)
            _send(run, provider, outgoing, Ledger(run, model, provider.settings, archive, advance, *shard), shard.of)
    except ModelError as error:
        if run.interrupted.is_set():
            raise
        run.history.add(ModelStopped(run_id=run.run_id, model=model, shard=shard.number, error=str(error)))


def failure_of(run: Run, model: str, archive: ReplyArchive, wanted: list[Pending]) -> str | None:
    """Why some of these requests still have no reply, if any has none."""
    if not (left := missing(archive, wanted)):
        return None
    if stopped := run.history.latest(ModelStopped, run_id=run.run_id, model=model):
        return stopped.error
    lacking = {pending.key for pending in left}
    failures = [archive.failures.get(pending.key) for pending in wanted if pending.key in lacking]
    [(error, _)] = Counter(failure.error if failure else "no reply came" for failure in failures).most_common(1)
    return f"{len(failures):,} item{'s' * (len(failures) > 1)} failed: {error}\n  Run again to ask only those."


def _claim(run: Run, provider: Provider[Any], buckets: range, stack: ExitStack) -> None:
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


def _send(run: Run, provider: Provider[Any], outgoing: Outgoing, ledger: Ledger, shards: int) -> None:
    if not outgoing.waiting:
        return
    if isinstance(provider, ServedProvider):
        from medqa_pipeline.asking.sender import Sender

        Sender(provider, outgoing, ledger, shards, run.interrupted).send()
    elif isinstance(provider, LocalProvider):
        with _LOCAL_WEIGHTS if provider.holds_weights else nullcontext():
            while outgoing.waiting:
                _answer_here(run, provider, outgoing, ledger)


def _answer_here(run: Run, provider: LocalProvider[Any], outgoing: Outgoing, ledger: Ledger) -> None:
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
