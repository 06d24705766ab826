"""Telling a run that is at work from one whose process has died. Dagster cannot, for a run that it did not start."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from medqa_pipeline.storage.events import RunStarted, StepEnded
from medqa_pipeline.storage.history import History
from medqa_pipeline.storage.paths import DataFolder

LAUNCHER_TAG = "medqa/launcher"
"""Names the lock of a command, which sees to its own run's publishing for as long as it lives."""
_DIED = "its process died\n  The replies that had arrived are stored: run again to go on."
# A run that was begun by the first release, or that is about to reach its executor, holds no lock.
_UNLOCKED_SECONDS = 3600


@contextmanager
def alive(data: DataFolder, name: str) -> Iterator[None]:
    """Hold a lock that any number of processes may share, and that the operating system frees if they die."""
    import fcntl

    path = data.lock(f"runs/{name}")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def is_alive(data: DataFolder, name: str) -> bool | None:
    """None if nothing ever held that lock."""
    import fcntl

    try:
        with data.lock(f"runs/{name}").open("r+") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except FileNotFoundError:
        return None
    except BlockingIOError:
        return True
    return False


def fail_dead_runs(instance: dg.DagsterInstance, data: DataFolder, history: History) -> None:
    at_work = dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING])
    for record in instance.get_run_records(at_work):
        run = record.dagster_run
        lives = is_alive(data, run.tags.get(LAUNCHER_TAG, run.run_id))
        if lives is None and history.latest(RunStarted, run_id=run.run_id):
            lives = time.time() - record.update_timestamp.timestamp() < _UNLOCKED_SECONDS
        # It may have ended in good order since it was listed.
        if lives is False and (now := instance.get_run_by_id(run.run_id)) and not now.is_finished:
            instance.report_run_failed(run, f"The run failed: {_DIED}")
            history.add(StepEnded(run_id=run.run_id, asset="run", error=_DIED))
