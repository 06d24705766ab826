"""Submitting requests to a vendor's batch API, and collecting the results."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from tempfile import TemporaryFile
from typing import IO, TypeVar
from uuid import uuid4

import orjson
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt

from medqa_pipeline.asking.budget import Budget
from medqa_pipeline.asking.connection import Connection, run_to_end
from medqa_pipeline.asking.ledger import Ledger, Sent
from medqa_pipeline.asking.limits import backoff, drop_default
from medqa_pipeline.asking.outgoing import Bodies, Outgoing, Pending
from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.config.settings import model_settings
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import InputError, ModelError
from medqa_pipeline.core.replies import BATCH_EXPIRED, BATCH_PRICE
from medqa_pipeline.providers import PROVIDERS
from medqa_pipeline.providers.base import RequestError, ServedProvider
from medqa_pipeline.providers.batches import BatchLookup, BatchResult, BatchService
from medqa_pipeline.providers.responses import read_response
from medqa_pipeline.providers.settings import ServedSettings
from medqa_pipeline.storage import journal
from medqa_pipeline.storage.batches import Batch, batch_files, batch_folder, open_batches, remove_batch, save_batch
from medqa_pipeline.storage.files import locked
from medqa_pipeline.storage.journal import Journal, now
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.run import Run

T = TypeVar("T")
# How long a vendor may take to list a batch that it has been sent.
SETTLE_SECONDS = 10.0
_RETRIES = 3


class Submitter:
    """Submits waiting requests as batches. Each batch is saved before the vendor hears of it."""

    def __init__(self, run: Run, provider: ServedProvider, outgoing: Outgoing, ledger: Ledger, budget: Budget) -> None:
        self._run, self._provider, self._outgoing, self._ledger, self._budget = run, provider, outgoing, ledger, budget
        self._bodies = Bodies(outgoing)

    async def send(self) -> None:
        """Submit all waiting requests. Raises ModelError if any is left."""
        provider = self._provider
        with batch_lock(self._run, provider.identity.archive_folder):
            for folder in batch_folder(self._run.data, provider.identity.archive_folder).glob("*/"):
                if not (folder / "batch.json").exists():
                    remove_batch(folder)  # A run was killed before it submitted this one.
            async with Connection(provider) as connection:
                self._service = provider.Batches(provider.endpoint, connection)
                while self._outgoing.waiting:
                    try:
                        await _retrying(provider, provider.settings.max_retries)(self._submit_next)
                    except RequestError as error:
                        remedy = "Run again; or remove `batch`, if this server takes none."
                        raise ModelError(f"the batch could not be submitted: {error}\n  {remedy}") from None

    async def _submit_next(self) -> None:
        """Submit one batch. Whatever fails, its requests end up either in a saved batch or back in the queue."""
        token, taken = uuid4().hex, list[tuple[Pending, float]]()
        folder = batch_folder(self._run.data, self._provider.identity.archive_folder, token)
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
                remove_batch(folder)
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
            archive_folder=self._provider.identity.archive_folder,
            benchmark=benchmark,
            model=model,
            label=run.label,
            limit=run.limit,
            account=self._ledger.account,
            settings_hash=self._ledger.settings_hash,
            at=now(),
            settings=self._provider.settings.as_written(),
            requests=[(*pending.key, most) for pending, most in taken],
        )
        save_batch(run.data, batch)
        try:
            save_batch(run.data, batch := replace(batch, id=await self._service.create(staged)))
        except RequestError as error:
            # Only a refusal shows that no batch was made.
            if error.kind not in ("retry", "unavailable"):
                remove_batch(batch_folder(run.data, batch.archive_folder, token))
                raise
            if (found := await recover_id(self._service, run.data, batch)) is None:
                raise
            batch = found
        progress.notice(f"{benchmark}: {len(taken):,} requests for {model} wait in the batch {batch.name}.")


def collect_waiting(run: Run, configured: Collection[ModelSettings] = ()) -> list[str]:
    """Store the results of every ended batch in the study. Returns an error for each that cannot be collected.

    A batch holds the settings that it was submitted with. `configured` only supplies newer addresses and credentials.
    Collecting can be interrupted at any moment, and repeated.
    """
    errors = []
    for folder in dict.fromkeys(path.parents[1].name for path in batch_files(run.data)):
        try:
            with batch_lock(run, folder):
                errors += [
                    error
                    for one in open_batches(run.data, folder)
                    if (error := _collect_if_ended(run, one, configured))
                ]
        except InputError as error:
            errors.append(str(error))
    return errors


def _collect_if_ended(run: Run, batch: Batch, configured: Collection[ModelSettings]) -> str | None:
    """Collect one batch if it has ended. Returns the error, if there is one."""
    try:
        refusal = _with_service(run.data, batch, configured, partial(_collect, run, batch))
    except ModelError as error:
        return f"{batch.model}: {error}"
    if refusal:
        provider = _provider(batch).adapted(run.history)
        if batch.settings_hash in (one.identity.settings_hash for one in (provider, provider.with_old_default())):
            drop_default(run, provider, run.archive(batch.archive_folder), refusal)
    return None


def has_ended(data: DataFolder, batch: Batch, configured: Collection[ModelSettings] = ()) -> bool:
    """Return whether a run could collect the batch now. Raises ModelError if the vendor cannot be asked."""

    async def ask(service: BatchService) -> bool:
        found = BatchLookup(batch.id) if batch.id else await _find(service, data, batch)
        return await service.ended(found.id) is not None if found.id else found.is_sure

    return _with_service(data, batch, configured, ask)


def _provider(batch: Batch) -> ServedProvider:
    return _served(model_settings(batch.settings))


def _served(settings: ModelSettings) -> ServedProvider:
    provider = PROVIDERS[settings.provider](settings)
    assert isinstance(provider, ServedProvider)
    return provider


def _with_service(
    data: DataFolder, batch: Batch, configured: Collection[ModelSettings], work: Callable[[BatchService], Awaitable[T]]
) -> T:
    """Connect with the batch's own settings and, if that fails, with each configured section of the same server."""

    async def connected(provider: ServedProvider) -> T:
        async with Connection(provider) as connection:
            return await _retrying(provider, _RETRIES)(work, provider.Batches(provider.endpoint, connection))

    own, errors = _provider(batch), []
    sections = [_served(one) for one in configured if isinstance(one, ServedSettings)]
    # Another account would not list a batch whose id was lost, and it would be taken for never made.
    others = [one for one in sections if batch.id and (one.place == own.place or one.endpoint == own.endpoint)]
    routes = {_route(one): one for one in [*others, own]}
    for provider in [routes.pop(_route(own)), *routes.values()]:
        try:
            with _explained(data, batch):
                return run_to_end(connected(provider))
        except ModelError as error:
            errors.append(error)
    raise errors[0]


def _route(provider: ServedProvider) -> str:
    return repr(
        [provider.endpoint, provider.key_variable(), provider.settings.headers_env, provider.settings.query_env]
    )


def batch_lock(run: Run, archive_folder: str) -> AbstractContextManager[None]:
    """Lock a model's batches. Otherwise one that another run is submitting would look like one that was lost."""

    def while_waiting() -> None:
        if run.interrupted.is_set():
            raise ModelError("the run was interrupted")

    return locked(run.data.lock(f"batches/{archive_folder}"), while_waiting)


async def recover_id(service: BatchService, data: DataFolder, batch: Batch) -> Batch | None:
    """Look up a batch whose id never reached us.

    Returns it, with its id if that is known yet, or None if it was never made.
    """
    found = await _find(service, data, batch)
    if found == BatchLookup(None):
        await asyncio.sleep(SETTLE_SECONDS)
        found = await _find(service, data, batch)
    if found == BatchLookup(None):
        remove_batch(batch_folder(data, batch.archive_folder, batch.token))
        return None
    save_batch(data, batch := replace(batch, id=found.id))
    return batch


async def _find(service: BatchService, data: DataFolder, batch: Batch) -> BatchLookup:
    others = {other.id for other in open_batches(data) if other.id and other.token != batch.token}
    return await service.find(batch.token, len(batch.requests), datetime.fromisoformat(batch.at).timestamp(), others)


def _retrying(provider: ServedProvider, most: int) -> AsyncRetrying:
    """Return a caller that retries transient errors, at most `most` times."""

    def wait(state: RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        return backoff(state.attempt_number - 1, isinstance(error, RequestError) and error.kind == "rate_limit")

    return AsyncRetrying(
        retry=retry_if_exception(lambda error: isinstance(error, RequestError) and error.is_transient),
        stop=stop_after_attempt(1 + min(most, provider.settings.max_retries)),
        wait=wait,
        reraise=True,
    )


@contextmanager
def _explained(data: DataFolder, batch: Batch) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise ModelError(f"the batch {batch.name} cannot be collected: {error}") from None
    except (RequestError, LookupError, TypeError, AttributeError, ValueError) as error:
        why = error if isinstance(error, RequestError) else f"its server's answer has an unknown form ({error!r})"
        raise ModelError(
            f"the batch {batch.name} cannot be collected: {why}\n  Run again later. To give it up, and pay for its "
            f"requests again, remove {batch_folder(data, batch.archive_folder, batch.token)}."
        ) from None


async def _collect(run: Run, listed: Batch, service: BatchService) -> RequestError | None:
    """Store an ended batch's results. Returns the error, if the vendor rejected one of our default settings."""
    batch = listed if listed.id else await recover_id(service, run.data, listed)
    if batch is None or batch.id is None or (ended := await service.ended(batch.id)) is None:
        return None
    folder, refusal, cause = batch_folder(run.data, batch.archive_folder, batch.token), service.refusal(ended), None
    [path], provider = journal.journals(folder), _provider(batch)
    left = {f"{batch.token}-{n}": (start, n) for n, (start, _, _) in enumerate(journal.read(path))}
    with progress.task(f"Collecting the batch {batch.id}", len(left)) as advance, path.open("rb") as requests:
        ledger = Ledger(run, provider, batch.account, advance, batch)

        def take(custom_id: str) -> tuple[Sent, float] | None:
            """Return the request and its highest cost, or None if a killed run has already stored its result."""
            start, n = left.pop(custom_id)
            sha256, draw, most = batch.requests[n]
            failure = ledger.archive.failures.get((sha256, draw))
            if (sha256, draw) in ledger.archive or (failure and failure.batch == batch.token):
                return None
            requests.seek(start)
            if (record := journal.parse(requests.readline())) is None:
                raise RequestError("fatal", f"line {n + 1} of {path} is damaged")
            return Sent(**record), most

        with closing(ledger.archive):
            if refusal is None:
                statuses = []
                async for result in service.results(ended):
                    statuses.append(result.status)
                    if result.custom_id in left and result.status and (taken := take(result.custom_id)):
                        cause = _store(provider, ledger, result, *taken) or cause
                if (unseen := service.missing_results(ended, len(batch.requests), statuses)) > 0:
                    progress.notice(
                        f"{batch.model}: the batch {batch.id} has ended, but {unseen:,} of its results are not there "
                        f"yet. Run again later. To give them up, and pay for them again, remove {folder}."
                    )
                    return cause
            for sent, _ in filter(None, map(take, list(left))):
                ledger.failed(sent, f"its batch failed: {refusal}" if refusal else BATCH_EXPIRED)
    remove_batch(folder)
    progress.notice(f"{batch.model}: collected {ledger.stored:,} of {len(batch.requests):,} from the batch {batch.id}.")
    return cause


def _store(
    provider: ServedProvider, ledger: Ledger, result: BatchResult, sent: Sent, most: float
) -> RequestError | None:
    text = orjson.dumps(result.body).decode()
    try:
        ledger.reply(sent, read_response(provider, result.status or 0, {}, text), None, text)
    except RequestError as error:
        ledger.failed(sent, error)
        ledger.billed(sent, error, most)
        return error if error.instead else None
    return None
