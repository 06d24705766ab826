"""Submitting requests as batches. Each is on the disk before the vendor hears of it."""

import asyncio
from contextlib import closing
from dataclasses import replace
from tempfile import TemporaryFile
from typing import IO
from uuid import uuid4

from medqa_pipeline.asking import batches
from medqa_pipeline.asking.bodies import Bodies
from medqa_pipeline.asking.budget import Budget
from medqa_pipeline.asking.connection import Connection
from medqa_pipeline.asking.ledger import Ledger, Sent
from medqa_pipeline.asking.outgoing import Outgoing, Pending
from medqa_pipeline.asking.pacing import backoff
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.replies import BATCH_PRICE
from medqa_pipeline.providers.base import RequestError, ServedProvider
from medqa_pipeline.storage.batches import Batch, discard, folder_of, keep
from medqa_pipeline.storage.journal import Journal, now
from medqa_pipeline.storage.run import Run


class Submitter:
    def __init__(self, run: Run, provider: ServedProvider, outgoing: Outgoing, ledger: Ledger, budget: Budget) -> None:
        self._run, self._provider, self._outgoing, self._ledger, self._budget = run, provider, outgoing, ledger, budget
        self._bodies = Bodies(outgoing)

    async def send(self) -> None:
        """Raises ModelError if not all could be submitted."""
        provider, failures = self._provider, 0
        with batches.alone_with_batches(self._run, provider.identity.archive_folder):
            for folder in folder_of(self._run.data, provider.identity.archive_folder).glob("*/"):
                if not (folder / "batch.json").exists():
                    discard(folder)  # A run was killed before it submitted this one.
            async with Connection(provider) as connection:
                self._service = provider.Batches(provider.endpoint, connection)
                while self._outgoing.waiting:
                    try:
                        await self._submit_next()
                    except RequestError as error:
                        if not error.may_pass or failures >= provider.settings.max_retries:
                            remedy = "Run again; or remove `batch`, if this server takes none."
                            raise ModelError(f"the batch could not be submitted: {error}\n  {remedy}") from None
                        await asyncio.sleep(backoff(failures, error.kind == "rate_limit"))
                        failures += 1

    async def _submit_next(self) -> None:
        """Whatever fails, its requests are afterwards either in a batch's folder or back in the queue."""
        token, taken = uuid4().hex, list[tuple[Pending, float]]()
        folder = folder_of(self._run.data, self._provider.identity.archive_folder, token)
        folder.mkdir(parents=True)
        try:
            with TemporaryFile(dir=folder) as entries:
                with closing(Journal(folder)) as requests:
                    await self._fill(token, entries, requests, taken)
                if taken:
                    await self._create(token, await self._service.stage(entries, token), taken)
        finally:
            is_kept = (folder / "batch.json").exists()
            for _, most in taken:
                self._budget.settle(most, most if is_kept else None)
            if not is_kept:
                discard(folder)
                self._outgoing.waiting.extendleft(pending for pending, _ in reversed(taken))

    async def _fill(
        self, token: str, entries: IO[bytes], requests: Journal, taken: list[tuple[Pending, float]]
    ) -> None:
        """Take requests until the vendor's limits or the budget are reached."""
        waiting, service, size = self._outgoing.waiting, self._service, 0
        while waiting and len(taken) < service.most_requests:
            if self._run.interrupted.is_set():
                raise ModelError("the run was interrupted")
            pending = waiting[0]
            request = self._outgoing.request(pending)
            most = self._budget.most(request) * BATCH_PRICE
            if not self._budget.fits(most):
                if taken:
                    return
                raise self._budget.used_up(most)
            try:
                body, images = await self._bodies.encode(request)
                entry = service.entry(f"{token}-{len(taken)}", body, not taken)
                if len(entry) > service.most_bytes:
                    raise RequestError("item", "the request is larger than a batch may be")
            except RequestError as error:
                self._ledger.failed(Sent.of(request, waiting.popleft().input_tokens), error)
                continue
            if (size := size + len(entry)) > service.most_bytes:
                return
            entries.write(entry)
            requests.append(Sent.of(request, pending.input_tokens, images)._asdict())
            self._budget.hold(most)
            taken.append((waiting.popleft(), most))

    async def _create(self, token: str, staged: bytes | IO[bytes], taken: list[tuple[Pending, float]]) -> None:
        run, (benchmark, model) = self._run, self._outgoing.pair
        batch = Batch(
            token=token,
            shelf=self._provider.identity.archive_folder,
            benchmark=benchmark,
            model=model,
            label=run.label,
            limit=run.limit,
            account=self._ledger.account,
            asker=self._ledger.settings_hash,
            at=now(),
            settings=self._provider.settings.as_written(),
            requests=[(*pending.key, most) for pending, most in taken],
        )
        keep(run.data, batch)
        try:
            keep(run.data, batch := replace(batch, id=await self._service.create(staged)))
        except RequestError as error:
            # Only a refusal shows that no batch was made.
            if error.kind not in ("retry", "unavailable"):
                discard(folder_of(run.data, batch.shelf, token))
                raise
            if (found := await batches.recovered(self._service, run.data, batch)) is None:
                raise
            batch = found
        progress.notice(f"{benchmark}: {len(taken):,} requests for {model} wait in the batch {batch.name}.")
