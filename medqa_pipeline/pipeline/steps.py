"""Running one step of a run, and recording how it ended."""

import traceback
from collections.abc import Callable

from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import MedqaError
from medqa_pipeline.core.steps import StepResult
from medqa_pipeline.storage.events import StepEnded
from medqa_pipeline.storage.files import locked, slug
from medqa_pipeline.storage.run import Run


def attempt(run: Run, work: Callable[[], StepResult]) -> StepResult:
    """Return what `work` does. Whatever goes wrong becomes the result's error."""
    try:
        run.history.refresh()
        return work()
    except MedqaError as error:
        return StepResult(error=str(error))
    except OSError as error:
        place = error.filename or run.data.root
        return StepResult(error=f"{place}: {error.strerror or error}\n  Check its permissions and the free space.")
    except Exception as error:
        progress.detail(traceback.format_exc())
        return StepResult(
            error=f"{type(error).__name__}: {error}\n  This is a bug; the run's log in `medqa ui` has more."
        )


def run_step(run: Run, asset: str, work: Callable[[], StepResult]) -> StepResult:
    """Attempt the work, and record its end under the asset's key. A dry run has no id, and records nothing."""
    result = attempt(run, work)
    if run.run_id:
        run.history.add(StepEnded(run_id=run.run_id, asset=asset, version=result.version, error=result.error))
    return result


def is_current(run: Run, asset: str, version_if_current: Callable[[], str | None]) -> bool:
    """Return whether the asset's last step made what a new one would.

    A fault counts as work: the step will report it.
    """
    last = run.history.last_step(asset)
    if last is None or last.error or last.merged:
        return False
    return attempt(run, lambda: StepResult(version=version_if_current() or "")).version == last.version


def catch_up(
    run: Run, asset: str, version_if_current: Callable[[], str | None], work: Callable[[], StepResult]
) -> None:
    """Do an earlier step that this run has left out, unless it is up to date. So any asset can be run on its own."""
    if asset in run.caught_up:
        return
    with locked(run.data.lock(f"steps/{slug(asset)}")):
        run.history.refresh()
        is_done = asset in run.caught_up or asset in run.history.run(run.run_id).steps
        if not (is_done or is_current(run, asset, version_if_current)):
            run_step(run, asset, work)
        run.caught_up.add(asset)
