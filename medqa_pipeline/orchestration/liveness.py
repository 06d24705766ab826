"""Telling a run that is at work from one whose process has died. Dagster cannot, for a run that it did not start."""

from contextlib import AbstractContextManager, ExitStack

import dagster as dg

from medqa_pipeline.storage.events import StepEnded
from medqa_pipeline.storage.files import locked
from medqa_pipeline.storage.history import History
from medqa_pipeline.storage.paths import DataFolder

RUN_TAG = "medqa/run"
"""On a run of assets that a job or a command has launched: the id under which the history has it."""
RUN = "run"
"""The name under which a run records a failure that is no asset's."""
_DIED = "its process died\n  The replies that had arrived are stored: run again to go on."
_held = ExitStack()


def alive(data: DataFolder, run_id: str) -> AbstractContextManager[None]:
    """Hold a lock that any number of processes may share, and that the operating system frees if they die."""
    return locked(data.lock(f"runs/{run_id}"), shared=True)


def hold(data: DataFolder, run_id: str) -> None:
    """Hold the lock until the process ends, which for one that Dagster started is after the run has its status."""
    _held.enter_context(alive(data, run_id))


def has_ended(data: DataFolder, run_id: str) -> bool:
    """Whether some process held the run's lock, and none does now."""
    import fcntl

    try:
        with data.lock(f"runs/{run_id}").open("r+") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (FileNotFoundError, BlockingIOError):
        return False
    return True


def fail_dead_runs(instance: dg.DagsterInstance, data: DataFolder, history: History) -> set[str]:
    """Returns the ids that the history has them under."""
    at_work, dead = dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]), set()
    for run in (record.dagster_run for record in instance.get_run_records(at_work)):
        run_id = run.tags.get(RUN_TAG, run.run_id)
        # It may have ended in good order since it was listed.
        if has_ended(data, run_id) and (now := instance.get_run_by_id(run.run_id)) and not now.is_finished:
            instance.report_run_failed(run, f"The run failed: {_DIED}")
            dead.add(run_id)
    history.add(*(StepEnded(run_id=run_id, asset=RUN, error=_DIED) for run_id in dead))
    return dead
