"""Having a model in this process answer what waits."""

import time
from collections.abc import Iterator
from typing import Any

from medqa_pipeline.asking.budget import Budget
from medqa_pipeline.asking.ledger import Ledger, Sent
from medqa_pipeline.asking.outgoing import Outgoing, Pending
from medqa_pipeline.asking.pacing import grace
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.prompts import ImageRef
from medqa_pipeline.providers.base import LocalProvider, Request, RequestError
from medqa_pipeline.storage.run import Run


def answer_here(run: Run, provider: LocalProvider[Any], outgoing: Outgoing, ledger: Ledger, budget: Budget) -> None:
    """Answer waiting requests of one draw, as far as the budget is sure to reach."""
    waiting, draw = outgoing.waiting, outgoing.waiting[0].draw
    if not budget.fits(first := budget.most(outgoing.request(waiting[0]))):
        raise budget.used_up(first)
    taken: dict[str, tuple[Pending, float]] = {}
    hashes: dict[ImageRef, str] = {}
    cause: ModelError | None = None
    deadline = None

    def requests() -> Iterator[Request]:
        while waiting and waiting[0].draw == draw and not cause and not run.interrupted.is_set():
            request = outgoing.request(waiting[0])
            if not budget.fits(most := budget.most(request)):
                return
            budget.hold(most)
            taken[request.sha256] = waiting.popleft(), most
            yield request

    def image(ref: ImageRef) -> bytes:
        content, hashes[ref] = outgoing.image(ref)
        return content

    for request, result, latency in provider.answer(requests(), image):
        pending, most = taken.pop(request.sha256)
        sent = Sent.of(request, pending.input_tokens, [hashes[ref] for ref in request.prompt.images if ref in hashes])
        if isinstance(result, RequestError):
            ledger.failed(sent, result)
            budget.settle(most, ledger.billed(sent, result, most))
        else:
            budget.settle(most, ledger.reply(sent, result, latency))
        cause = cause or ledger.futility
        if run.interrupted.is_set() and time.monotonic() > (deadline := deadline or time.monotonic() + grace(latency)):
            break
    if run.interrupted.is_set():
        raise ModelError("the run was interrupted")
    if cause:
        raise cause
