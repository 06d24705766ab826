"""Collecting the batches that a vendor has ended. It can be cut short at any moment, and done again."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import count
from typing import Any, TypeVar

import orjson

from medqa_pipeline.asking.connection import Connection, run_to_end
from medqa_pipeline.asking.defaults import drop_default
from medqa_pipeline.asking.ledger import Ledger, Sent
from medqa_pipeline.asking.pacing import backoff
from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.config.settings import model_settings
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import InputError, ModelError
from medqa_pipeline.core.replies import UNWORKED
from medqa_pipeline.providers import PROVIDERS
from medqa_pipeline.providers.base import RequestError, ServedProvider
from medqa_pipeline.providers.batches import BatchService, Found, Result
from medqa_pipeline.providers.faults import read_response
from medqa_pipeline.providers.settings import ServedSettings
from medqa_pipeline.storage import journal
from medqa_pipeline.storage.batches import Batch, discard, folder_of, keep, listings, open_batches
from medqa_pipeline.storage.files import locked
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.run import Run

T = TypeVar("T")
# How long a vendor may take to list a batch that it has been sent.
SETTLE_SECONDS = 10.0
_RETRIES = 3


def collect_waiting(run: Run, configured: Collection[ModelSettings] = ()) -> list[str]:
    """Store the results of every ended batch in the study. Returns an error for each that cannot be collected.

    A batch holds the settings that it was submitted with. `configured` only supplies newer addresses and credentials.
    """
    errors = []
    for folder in dict.fromkeys(path.parents[1].name for path in listings(run.data)):
        try:
            with alone_with_batches(run, folder):
                errors += [error for one in open_batches(run.data, folder) if (error := _try(run, one, configured))]
        except InputError as error:
            errors.append(str(error))
    return errors


def _try(run: Run, batch: Batch, configured: Collection[ModelSettings]) -> str | None:
    """Collect one batch if it has ended. Returns the error, if there is one."""
    try:
        refusal = _with_service(run.data, batch, configured, partial(_collect, run, batch))
    except ModelError as error:
        return f"{batch.model}: {error}"
    if refusal:
        provider = _provider(batch).adapted(run.history)
        if batch.asker in (one.identity.settings_hash for one in (provider, provider.with_old_default())):
            drop_default(run, provider, run.archive(batch.shelf), refusal)
    return None


def has_ended(data: DataFolder, batch: Batch, configured: Collection[ModelSettings] = ()) -> bool:
    """Whether a run could collect it now. Raises ModelError if the vendor cannot be asked."""

    async def ask(service: BatchService) -> bool:
        found = Found(batch.id) if batch.id else await _find(service, data, batch)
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
            return await _patiently(provider, work, provider.Batches(provider.endpoint, connection))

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


def alone_with_batches(run: Run, archive_folder: str) -> AbstractContextManager[None]:
    """Else a batch that another run is submitting would look like one that was lost."""

    def while_waiting() -> None:
        if run.interrupted.is_set():
            raise ModelError("the run was interrupted")

    return locked(run.data.lock(f"batches/{archive_folder}"), while_waiting)


async def recovered(service: BatchService, data: DataFolder, batch: Batch) -> Batch | None:
    """A batch whose id never reached us, with its id if that can be told yet. None if the vendor never got it."""
    found = await _find(service, data, batch)
    if found == Found(None):
        await asyncio.sleep(SETTLE_SECONDS)
        found = await _find(service, data, batch)
    if found == Found(None):
        discard(folder_of(data, batch.shelf, batch.token))
        return None
    keep(data, batch := replace(batch, id=found.id))
    return batch


async def _find(service: BatchService, data: DataFolder, batch: Batch) -> Found:
    others = {other.id for other in open_batches(data) if other.id and other.token != batch.token}
    return await service.find(batch.token, len(batch.requests), datetime.fromisoformat(batch.at).timestamp(), others)


async def _patiently(provider: ServedProvider, work: Callable[..., Awaitable[T]], *arguments: Any) -> T:
    for attempt in count():
        try:
            return await work(*arguments)
        except RequestError as error:
            if not error.may_pass or attempt >= min(_RETRIES, provider.settings.max_retries):
                raise
            await asyncio.sleep(backoff(attempt, error.kind == "rate_limit"))
    raise AssertionError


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
            f"requests again, remove {folder_of(data, batch.shelf, batch.token)}."
        ) from None


async def _collect(run: Run, listed: Batch, service: BatchService) -> RequestError | None:
    """Returns an error that a default of ours caused, if there was one."""
    batch = listed if listed.id else await recovered(service, run.data, listed)
    if batch is None or batch.id is None or (ended := await service.ended(batch.id)) is None:
        return None
    folder, refusal, cause = folder_of(run.data, batch.shelf, batch.token), service.refusal(ended), None
    [path], provider = journal.journals(folder), _provider(batch)
    left = {f"{batch.token}-{n}": (start, n) for n, (start, _, _) in enumerate(journal.read(path))}
    with progress.task(f"Collecting the batch {batch.id}", len(left)) as advance, path.open("rb") as requests:
        ledger = Ledger(run, provider, batch.account, advance, batch)

        def take(custom_id: str) -> tuple[Sent, float] | None:
            """The request and the most that it can cost, unless a run that was killed has stored its result."""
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
                ledger.failed(sent, f"its batch failed: {refusal}" if refusal else UNWORKED)
    discard(folder)
    progress.notice(f"{batch.model}: collected {ledger.stored:,} of {len(batch.requests):,} from the batch {batch.id}.")
    return cause


def _store(provider: ServedProvider, ledger: Ledger, result: Result, sent: Sent, most: float) -> RequestError | None:
    text = orjson.dumps(result.body).decode()
    try:
        ledger.reply(sent, read_response(provider, result.status or 0, {}, text), None, text)
    except RequestError as error:
        ledger.failed(sent, error)
        ledger.billed(sent, error, most)
        return error if error.instead else None
    return None
