"""Storing each reply as it arrives, and keeping a model within its budget."""

import shutil
from collections.abc import Callable, Sequence

from medqa_pipeline.asking.outgoing import estimated_tokens
from medqa_pipeline.config import ModelSettings
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.progress import Advance
from medqa_pipeline.core.replies import Reply
from medqa_pipeline.providers.base import Request
from medqa_pipeline.providers.settings import GeneratingSettings
from medqa_pipeline.storage.archive import ReplyArchive
from medqa_pipeline.storage.journal import Record, now
from medqa_pipeline.storage.run import Run

_LEAST_FREE_BYTES = 5_000_000


class Ledger:
    """A budget covers a run, or a night however often it is resumed. Each shard has an equal part of it."""

    def __init__(
        self,
        run: Run,
        model: str,
        settings: ModelSettings,
        archive: ReplyArchive,
        advance: Advance,
        shard: int,
        shards: int,
    ) -> None:
        self._run, self._prices, self._archive, self._advance = run, settings.prices, archive, advance
        self._account = f"{run.label or run.run_id}/{model}/{shard}"
        self.stored = 0
        self._requests, self._cost, self._dearest = 0, 0.0, 0.0
        most_requests, most_cost = (
            (settings.max_requests, settings.max_cost) if isinstance(settings, GeneratingSettings) else (None, None)
        )
        self._most_requests = None if most_requests is None else len(range(shard, most_requests, shards))
        self._most_cost = None if most_cost is None else most_cost / shards
        if most_requests is not None or most_cost is not None:
            for entry in archive.entries():
                if entry.account == self._account:
                    self._charge(entry.charged)
        if shutil.disk_usage(run.data.archive).free < _LEAST_FREE_BYTES:
            raise ModelError(f"the disk of {run.data.archive} is full\n  Free some space, then run again.")

    def _charge(self, cost: float) -> None:
        self._requests, self._cost, self._dearest = self._requests + 1, self._cost + cost, max(self._dearest, cost)

    def allows(self, in_flight: int, input_tokens: int) -> bool:
        """Whether one more request fits, if it and those in flight cost as much as the dearest so far."""
        if self._most_requests is not None and self._requests + in_flight >= self._most_requests:
            return False
        if self._most_cost is None:
            return True
        each = self._dearest or self._prices.cost(input_tokens, 1, None) or 0.0
        return (self._requests > 0 or in_flight == 0) and self._cost + (in_flight + 1) * each <= self._most_cost + 1e-12

    def spent(self) -> ModelError:
        cost = f" costing {self._cost:.4g}" if self._cost else ""
        return ModelError(
            f"the budget is used up, after {self._requests:,} replies{cost}\n"
            "  Raise `max_cost` or `max_requests`, or run again to spend as much once more."
        )

    def reply(
        self,
        request: Request,
        draw: str,
        reply: Reply,
        latency: float | None,
        sent: Sequence[str],
        input_tokens: int,
        body: str | None = None,
    ) -> None:
        # A server that counts no tokens must not make the budget endless.
        tokens_in = input_tokens if reply.input_tokens is None else reply.input_tokens
        tokens_out = reply.output_tokens
        if tokens_out is None:
            tokens_out = estimated_tokens(reply.text + (reply.reasoning or ""))
        charged = self._prices.cost(tokens_in, tokens_out, reply.cached_tokens) or 0.0
        images = [
            {"sha256": ref.sha256, "recipe": ref.recipe, "sent_sha256": sha256}
            for ref, sha256 in zip(request.prompt.images, sent, strict=False)
        ]
        self._append(
            self._archive.add_reply,
            request,
            draw,
            {
                "reply": {name: getattr(reply, name) for name in Reply.__slots__},
                "latency": latency,
                "images": images,
                "account": self._account,
                "charged": charged,
            }
            | {"request": request.content, "body": body},
        )
        self.stored += 1
        self._charge(charged)

    def error(self, request: Request, draw: str, message: str) -> None:
        self._append(self._archive.add_error, request, draw, {"error": message})

    def _append(self, add: Callable[[Record], None], request: Request, draw: str, fields: Record) -> None:
        try:
            add({"request_sha256": request.sha256, "draw": draw, "at": now(), "run_id": self._run.run_id, **fields})
        except OSError as error:
            raise ModelError(
                f"replies cannot be stored in {self._run.data.archive}: {error.strerror}\n"
                "  Asking stopped at once. Free some space, then run again: what was stored is kept."
            ) from None
        self._advance(1, fields.get("charged", 0.0))
