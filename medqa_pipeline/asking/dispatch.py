"""Getting a reply for each request that has none, from a server or in this process, while no other run does the same."""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from medqa_pipeline.asking.budget import Budget, account_of
from medqa_pipeline.asking.ledger import Ledger, Sent
from medqa_pipeline.asking.limits import seconds_of_grace
from medqa_pipeline.asking.outgoing import BUCKETS, Outgoing, Pending, Shard
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.prompts import ImageRef
from medqa_pipeline.core.replies import BATCH_EXPIRED
from medqa_pipeline.providers.base import AccessError, LocalProvider, Provider, Request, RequestError, ServedProvider
from medqa_pipeline.storage.archive import Failure, ReplyArchive
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.events import ModelStopped
from medqa_pipeline.storage.files import locked
from medqa_pipeline.storage.run import Run

_LOCAL_WEIGHTS = threading.Lock()
_claimed_here: set[Path] = set()
_CAUSES_NAMED = 5
# The most that macOS grants.
_OPEN_FILES = 10_240


def missing(archive: ReplyArchive, wanted: Iterable[Pending]) -> list[Pending]:
    """Return each request that has no reply and waits in no batch, once."""
    absent = {key: pending for pending in wanted if (key := pending.key) not in archive and key not in archive.waiting}
    return list(absent.values())


def ask_missing(run: Run, model: str, title: str, outgoing: Outgoing, shard: Shard) -> None:
    """Ask what waits, in its order. A model that has to stop is not tried again on this benchmark in this run."""
    benchmark, _ = outgoing.pair
    if _stop_of(run, benchmark, model, shard.number):
        return
    provider, waiting = outgoing.provider, outgoing.waiting
    account = account_of(run, model, provider.settings, shard)
    _allow_open_files()
    with _stopping(run, benchmark, model, shard), ExitStack() as stack:
        _claim(run, provider, account, shard, stack)
        needed = _in_order(run, model, provider, waiting)
        waiting.clear()
        waiting.extend(needed)
        ledger = Ledger(run, provider, account, stack.enter_context(progress.task(title, len(needed))))
        stack.callback(ledger.archive.close)
        try:
            if needed:
                _send(run, outgoing, ledger, Budget(run, account, provider.in_effect, shard), shard)
        except ModelError:
            if not run.interrupted.is_set():
                raise
            progress.notice(f"{title}: interrupted, with {ledger.stored:,} of {len(needed):,} replies stored.")
            raise ModelError(
                f"the run was interrupted, after {ledger.stored:,} of {len(needed):,} replies\n"
                "  Those are stored: run again to go on."
            ) from None


def failure_of(run: Run, benchmark: str, model: str, archive: ReplyArchive, wanted: list[Pending]) -> str | None:
    """Return why some of these requests have no reply, or None if all have one or wait in a batch."""
    lacking = {pending.key for pending in missing(archive, wanted)}
    stopped = _stop_of(run, benchmark, model)
    if stopped and lacking:
        return stopped.error
    return describe_failures([archive.failures.get(pending.key) for pending in wanted if pending.key in lacking])


def describe_failures(failures: Sequence[Failure | None]) -> str | None:
    """Return one error for these requests, with their commonest causes.

    None stands for a request that was never sent.
    """
    if not failures:
        return None
    causes = Counter(failure.error if failure else "no reply came" for failure in failures).most_common()
    named = [f"{count:,}: {cause}" for cause, count in causes[:_CAUSES_NAMED]]
    if rest := sum(count for _, count in causes[_CAUSES_NAMED:]):
        named.append(f"{rest:,}: other causes, which the column `scores.error` holds")
    why = f" {causes[0][0]}" if len(causes) == 1 else "".join(f"\n  {line}" for line in named)
    passing = sum(not (failure and failure.is_lasting) for failure in failures)
    which = "those" if passing == len(failures) else f"the {passing:,} whose error may be temporary"
    again = f"\n  Run again to ask only {which}." if passing else ""
    return f"{len(failures):,} item{'s' * (len(failures) > 1)} failed:{why}{again}"


def _stop_of(run: Run, benchmark: str, model: str, shard: int | None = None) -> ModelStopped | None:
    """Return what stopped the model in this run: on this benchmark, or else on all."""
    stops = [one for one in run.history.run(run.run_id).stops if one.model == model and shard in (None, one.shard)]
    return next((one for place in (benchmark, None) for one in reversed(stops) if one.benchmark == place), None)


@contextmanager
def _stopping(run: Run, benchmark: str, model: str, shard: Shard) -> Iterator[None]:
    """Record a ModelError. Other benchmarks hear only of an AccessError, and never get the server's text."""
    try:
        yield
    except ModelError as error:
        if run.interrupted.is_set():
            raise
        stopped = partial(ModelStopped, run_id=run.run_id, model=model, shard=shard.number)
        run.history.add(stopped(benchmark=benchmark, error=str(error)))
        if isinstance(error, AccessError):
            run.history.add(stopped(benchmark=None, error=error.summary))


def _in_order(run: Run, model: str, provider: Provider[Any], waiting: Iterable[Pending]) -> list[Pending]:
    """Return what is still missing. What failed before goes last, so that it cannot hold up the rest again."""
    archive = run.archive(provider.identity.archive_folder)
    needed = sorted(missing(archive, waiting), key=lambda pending: pending.key in archive.failures)
    if provider.settings.uses_batches:
        # Sent again at once, what has just failed in a batch would wait for ever, and never show as failed.
        just = {key for key, own in archive.failures.items() if own.run_id == run.run_id and own.error != BATCH_EXPIRED}
        # What failed before a default was changed may pass now.
        configured = provider.as_configured().identity.settings_hash
        rejected = (
            one for one in run.history.rejected_defaults if (one.settings_hash, one.run_id) == (configured, run.run_id)
        )
        changed = max((one.at for one in rejected), default="")
        needed = [one for one in needed if one.key not in just or archive.failures[one.key].at < changed]
    if cut_off := sum(pending.key in archive.cut_off for pending in needed):
        progress.notice(f"{model}: {cut_off:,} stored replies were cut off at 1,024 tokens, and are asked again.")
    unfinished = (archive.unfinished[one.key][-1] for one in needed if one.key in archive.unfinished)
    if reasons := [entry.reason for entry in unfinished if entry.reason]:
        named = ", ".join(sorted({f'"{reason}"' for reason in reasons}))
        progress.notice(
            f"{model}: {len(reasons):,} of its stored replies did not finish ({named}), and are asked again."
        )
    return needed


def _claim(run: Run, provider: Provider[Any], account: str, shard: Shard, stack: ExitStack) -> None:
    """Wait for any other run that is making these requests. Locks are taken in order, so none waits in a circle."""
    settings, identity = provider.settings, provider.identity
    announced = False

    def while_waiting(path: Path) -> None:
        nonlocal announced
        if run.interrupted.is_set():
            raise ModelError("the run was interrupted")
        if not announced and path not in _claimed_here:
            progress.notice(f"{settings.model} is being asked elsewhere; waiting for those replies.")
            announced = True

    # A whole run locks the model. Shards share that lock, and each locks its own buckets.
    buckets = range(shard.number, BUCKETS, shard.of) if shard.of > 1 else ()
    locks = [("all", bool(buckets)), *((str(bucket), False) for bucket in buckets)]
    paths = [(run.data.lock(f"{identity.settings_hash}/{name}"), is_shared) for name, is_shared in locks]
    if settings.has_limits:
        # A section's protocols share its budget and its rate limits, so they take turns.
        paths.insert(0, (run.data.lock(f"accounts/{digest_of(account.partition('/')[2])[:16]}"), False))
    for path, is_shared in paths:
        stack.enter_context(locked(path, partial(while_waiting, path), is_shared))
        _claimed_here.add(path)
        stack.callback(_claimed_here.discard, path)


def _send(run: Run, outgoing: Outgoing, ledger: Ledger, budget: Budget, shard: Shard) -> None:
    provider = outgoing.provider
    if isinstance(provider, ServedProvider):
        from medqa_pipeline.asking.batches import Submitter
        from medqa_pipeline.asking.connection import run_on_shared_loop, run_to_end
        from medqa_pipeline.asking.sender import Sender

        parts = run, provider, outgoing, ledger, budget
        if provider.settings.batch:
            run_to_end(Submitter(*parts).send())  # It waits for a lock, which would hold up a shared loop.
        else:
            run_on_shared_loop(Sender(*parts, shard.of).send())
    elif isinstance(provider, LocalProvider):
        with _LOCAL_WEIGHTS if provider.holds_weights else nullcontext():
            while outgoing.waiting:
                answer_in_process(run, provider, outgoing, ledger, budget)


def _allow_open_files() -> None:
    """Raise the limit on open files.

    Each lock and each request in flight takes one, and some systems allow only 256.
    """
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (_OPEN_FILES, 16 * _OPEN_FILES) if soft >= 0 else ():
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted if hard < 0 else min(wanted, hard)), hard))


def answer_in_process(
    run: Run, provider: LocalProvider[Any], outgoing: Outgoing, ledger: Ledger, budget: Budget
) -> None:
    """Have a local model answer the waiting requests of one draw, as far as the budget is sure to reach."""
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
        cause = cause or ledger.unusable_replies_error
        if run.interrupted.is_set() and time.monotonic() > (
            deadline := deadline or time.monotonic() + seconds_of_grace(latency)
        ):
            break
    if run.interrupted.is_set():
        raise ModelError("the run was interrupted")
    if cause:
        raise cause
