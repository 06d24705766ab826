"""The one Dagster instance that the terminal, the UI and the schedule share."""

import os
import re
from pathlib import Path

import dagster as dg

from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.errors import ConfigError, MedqaError
from medqa_pipeline.storage.files import locked, write_bytes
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


def secret(variable: str, holds: str) -> str:
    if not os.environ.get(variable):
        raise ConfigError(f'the variable {variable} is not set\n  With executor = "celery" it must hold {holds}.')
    return os.environ[variable]


def home(config: Config) -> Path:
    """The instance's folder, with settings written if it has none."""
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
