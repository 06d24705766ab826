"""Archiving each request's reply or error as it arrives, with its cost."""

import shutil
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from medqa_pipeline.asking.outgoing import estimated_tokens
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.progress import Advance
from medqa_pipeline.core.replies import BATCH_PRICE, TOKEN_FIELDS, Reply, ending_by
from medqa_pipeline.providers.base import Provider, Request, RequestError
from medqa_pipeline.storage.archive import ReplyArchive
from medqa_pipeline.storage.batches import Batch
from medqa_pipeline.storage.journal import Record, now
from medqa_pipeline.storage.run import Run

_LEAST_FREE_BYTES = 5_000_000
_FIRST_REPLIES = 5


class Sent(NamedTuple):
    """What the archive keeps of a request, and the estimate of its tokens.

    `sent` holds the fields that were overridden after hashing. Old batches lack it.
    """

    request_sha256: str
    draw: str
    request: dict[str, Any]
    images: list[dict[str, str]]
    input_tokens: int
    sent: dict[str, Any] | None = None

    @classmethod
    def of(cls, request: Request, input_tokens: int, image_hashes: Sequence[str] = ()) -> "Sent":
        images = [
            {"sha256": ref.sha256, "recipe": ref.recipe, "sent_sha256": sha256}
            for ref, sha256 in zip(request.prompt.images, image_hashes, strict=False)
        ]
        return cls(request.sha256, request.draw, request.content, images, input_tokens, request.overrides)


class Ledger:
    """Writes one model's replies and errors to the archive. `batch` is the batch that they come from, if any."""

    def __init__(
        self, run: Run, provider: Provider[Any], account: str, advance: Advance, batch: Batch | None = None
    ) -> None:
        self._run, self._settings, self._advance, self._batch = run, provider.in_effect, advance, batch
        self.archive: ReplyArchive = run.archive(provider.identity.archive_folder)
        self.account, self.settings_hash = account, batch.settings_hash if batch else provider.identity.settings_hash
        self.stored = 0
        self._unusable: list[str] = []
        if shutil.disk_usage(run.data.archive).free < _LEAST_FREE_BYTES:
            raise ModelError(f"the disk of {run.data.archive} is full\n  Free some space, then run again.")

    def reply(self, sent: Sent, reply: Reply, latency: float | None, body: str | None = None) -> float:
        """Archive a reply. Returns its cost."""
        charged = self._cost(sent, reply)
        fields = {
            "reply": {name: getattr(reply, name) for name in Reply.__slots__},
            "latency": latency,
            "images": sent.images,
            "account": self.account,
            "charged": charged,
            "asker": self.settings_hash,
            "batch": self._batch and self._batch.id,
            "request": sent.request,
            "sent": sent.sent,
            "body": body,
        }
        self._append(self.archive.add_reply, sent, fields)
        self._advance(1, charged)
        if self.stored == len(self._unusable) < _FIRST_REPLIES and (
            why := self._why_unusable(sent, reply, body is not None)
        ):
            self._unusable.append(why)
        self.stored += 1
        return charged

    def failed(self, sent: Sent, why: RequestError | str) -> None:
        is_lasting = isinstance(why, RequestError) and not why.is_transient and not why.billed
        self._append(
            self.archive.add_error,
            sent,
            {"error": str(why), "is_lasting": is_lasting, "batch": self._batch and self._batch.token},
        )
        self._advance(1)

    def billed(self, sent: Sent, error: RequestError, most: float) -> float | None:
        """Archive the cost of a failed attempt that may be billed: `most`, unless the server counted its tokens."""
        if not error.billed:
            return None
        charged = self._cost(sent, error.billed) if isinstance(error.billed, Reply) else most
        fields = {"error": str(error), "attempt": True, "account": self.account, "charged": charged}
        self._append(self.archive.add_error, sent, fields)
        return charged

    @property
    def unusable_replies_error(self) -> ModelError | None:
        """The error to stop with if the first five replies were unusable."""
        if self.stored == len(self._unusable) == _FIRST_REPLIES:
            return ModelError(f"its first {_FIRST_REPLIES} replies are of no use: {self._unusable[-1]}")
        return None

    def _why_unusable(self, sent: Sent, reply: Reply, may_hide_thoughts: bool) -> str | None:
        if reply.unfinished and reply.unfinished not in self.archive.normal:
            return ending_by(reply.unfinished).error_message
        if reply.finish == "length" and not reply.text.strip() and (reply.reasoning or may_hide_thoughts):
            limit = self._limit(sent)
            return (
                f"they spent all of `max_tokens` ({limit:,}) on thinking, and gave no answer\n"
                "  Raise it, and the server's context if need be, or ask for less reasoning."
            )
        return None

    def _limit(self, sent: Sent) -> int:
        """Return the `max_tokens` that a request was sent with."""
        stated: int = self._settings.most_output_tokens
        return next((tokens for name, tokens in (sent.sent or {}).items() if name in TOKEN_FIELDS), stated)

    def _cost(self, sent: Sent, reply: Reply) -> float:
        """Return the cost, estimating the tokens that the server did not count so that the budget still holds."""
        tokens_in = sent.input_tokens if reply.input_tokens is None else reply.input_tokens
        tokens_out = reply.output_tokens
        if tokens_out is None:
            is_cut = reply.finish == "length"
            tokens_out = self._limit(sent) if is_cut else estimated_tokens(reply.text + (reply.reasoning or ""))
        cost = self._settings.prices.cost(tokens_in, tokens_out, reply.cached_tokens, reply.cache_write_tokens) or 0.0
        return cost * BATCH_PRICE if self._batch else cost

    def _append(self, add: Callable[[Record], None], sent: Sent, fields: Record) -> None:
        about = {"request_sha256": sent.request_sha256, "draw": sent.draw, "at": now(), "run_id": self._run.run_id}
        try:
            add(about | fields)
        except OSError as error:
            raise ModelError(
                f"replies cannot be stored in {self._run.data.archive}: {error.strerror}\n"
                "  Asking stopped at once. Free some space, then run again: what was stored is kept."
            ) from None
