"""The one Dagster instance that the terminal, the UI and the schedule share, and telling which of its runs are alive."""

import os
import re
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

import dagster as dg

from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.errors import ConfigError, MedqaError
from medqa_pipeline.storage.events import StepEnded
from medqa_pipeline.storage.files import locked, write_bytes
from medqa_pipeline.storage.history import History
from medqa_pipeline.storage.paths import DataFolder

_SETTINGS = """\
telemetry:
  enabled: false
nux:
  enabled: false
python_logs:
  python_log_level: INFO
"""
# By default Dagster would take the terminal from a command, and copy what it prints into files. The class is public, and
# this is the path that Dagster documents for it. It is set for our own process, and never written into a user's file.
_NO_CAPTURE = {
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
}
_POSTGRES = """\
storage:
  postgres:
    postgres_url:
      env: {variable}
"""
RUN_TAG = "medqa/run"
"""On a run of assets that a job or a command has launched: the id under which the history has it."""
RUN = "run"
"""The name under which a run records a failure that is no asset's."""
_DIED = "its process died\n  The replies that had arrived are stored: run again to go on."
_held = ExitStack()


def secret(variable: str, holds: str) -> str:
    if not os.environ.get(variable):
        raise ConfigError(f'the variable {variable} is not set\n  With executor = "celery" it must hold {holds}.')
    return os.environ[variable]


def home(config: Config) -> Path:
    """Return the instance's folder, with settings written if it has none."""
    data, settings = DataFolder.at(config.data_dir), _SETTINGS
    data.prepare()
    folder = data.dagster
    if config.executor == "celery":
        variable = config.cluster.postgres_env
        # SQLAlchemy's default driver is not the one that Dagster uses.
        os.environ[variable] = re.sub("^postgres(ql)?:", "postgresql+psycopg2:", secret(variable, "PostgreSQL's URL"))
        folder, settings = folder / "cluster", settings + _POSTGRES.format(variable=variable)
    folder = Path(os.environ.get("DAGSTER_HOME") or folder).expanduser().absolute()
    if not (folder / "dagster.yaml").exists():
        write_bytes(folder / "dagster.yaml", settings.encode())
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
    return folder


def open_instance(config: Config) -> dg.DagsterInstance:
    folder = home(config)
    # Two first runs would both create the tables.
    with locked(DataFolder.at(config.data_dir).lock("instance")):
        try:
            return dg.DagsterInstance.local_temp(str(folder), _NO_CAPTURE)
        except Exception as error:
            where = f"PostgreSQL, at {config.cluster.postgres_env}" if config.executor == "celery" else folder
            raise MedqaError(
                f"Dagster's instance cannot be opened ({type(error).__name__})\n  Check {where}."
            ) from None


def alive(data: DataFolder, run_id: str) -> AbstractContextManager[None]:
    """Hold a lock that any number of processes may share, and that the operating system frees if they die."""
    return locked(data.lock(f"runs/{run_id}"), shared=True)


def hold(data: DataFolder, run_id: str) -> None:
    """Hold the lock until the process ends, which for one that Dagster started is after the run has its status."""
    _held.enter_context(alive(data, run_id))


def has_ended(data: DataFolder, run_id: str) -> bool:
    """Return whether some process held the run's lock, and none does now."""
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
