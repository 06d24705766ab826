"""Running a step inside an op, so that whatever goes wrong stays with its asset."""

import threading
import traceback
from collections.abc import Callable
from datetime import datetime
from zoneinfo import ZoneInfo

import dagster as dg

from medqa_pipeline.config import Config
from medqa_pipeline.config.values import night_label
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import MedqaError
from medqa_pipeline.core.text import for_terminal
from medqa_pipeline.steps.result import StepResult
from medqa_pipeline.steps.run import Run

Context = dg.AssetExecutionContext | dg.OpExecutionContext
_current: dict[str, Run] = {}
_lock = threading.Lock()


class Scope(dg.ConfigurableResource):  # type: ignore[type-arg]
    """What a run asks. `limit` takes a sample; `nightly` asks the panel again under `label`, by default the date."""

    limit: int | None = None
    nightly: bool = False
    label: str | None = None


def run_of(context: Context, config: Config) -> Run:
    """The one Run that this process has for Dagster's run."""
    run_id, scope = context.run.run_id, context.resources.scope
    with _lock:
        if run_id not in _current:
            end_run()
            label = None
            if scope.nightly:
                record = context.instance.get_run_record_by_id(run_id)
                started = record.create_timestamp if record else datetime.now()
                label = night_label(scope.label or f"{started.astimezone(ZoneInfo(config.nightly.timezone)):%F}")
            run = Run(config, run_id, scope.limit, label)
            run.data.prepare()
            run.history.update("run", {"run_id": run_id}, label=label, limit=scope.limit)
            _current[run_id] = run
        return _current[run_id]


def interrupt_run() -> None:
    for run in list(_current.values()):
        run.interrupted.set()


def end_run() -> None:
    while _current:
        _current.popitem()[1].history.close()


class _Log:
    """Shows a step's notices in the run's log."""

    def __init__(self, context: Context) -> None:
        self._log, self._thread = context.log, threading.get_ident()

    def start(self, title: str, total: int | None) -> int:
        if total:
            self.notice(f"{title} ({total:,})")
        return 0

    def advance(self, task: int, amount: int) -> None: ...

    def finish(self, task: int) -> None: ...

    def notice(self, text: str) -> None:
        if threading.get_ident() == self._thread:
            self._log.info(for_terminal(text))


def attempt(context: Context, run: Run, asset: str, step: Callable[[], StepResult], **about: str) -> StepResult:
    """Run the step and record how it went. Whatever goes wrong stays with this asset."""
    try:
        with progress.shown_on(_Log(context)):
            result = step()
    except MedqaError as error:
        result = StepResult(error=str(error))
    except OSError as error:
        place = error.filename or run.data.root
        result = StepResult(error=f"{place}: {error.strerror or error}\n  Check its permissions and the free space.")
    except Exception as error:
        context.log.error(traceback.format_exc())
        result = StepResult(
            error=f"{type(error).__name__}: {error}\n  This is a bug; the run's log in `medqa ui` has more."
        )
    if result.error:
        context.log.error(for_terminal(f"{asset}: {result.error}"))
    run.history.record("step", run_id=run.run_id, asset=asset, digest=result.digest, error=result.error, **about)
    return result
