"""The Dagster UI and its scheduler, as child processes that end when we do."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.orchestration.files_server import HOST as HOST
from medqa_pipeline.orchestration.files_server import serving_files
from medqa_pipeline.orchestration.instance import home, open_instance
from medqa_pipeline.orchestration.jobs import build_definitions
from medqa_pipeline.storage.paths import DataFolder


def prepare(config: Config, port: int) -> None:
    """Meet here, with a clear message, what would otherwise fail inside Dagster."""
    build_definitions(config)
    open_instance(config).dispose()
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError as error:
            raise ConfigError(f"port {port} cannot be used: {error.strerror}\n  Choose another with --port.") from None


def serve(config: Config, config_file: Path, port: int) -> int:
    with serving_files(DataFolder.at(config.data_dir), port):
        return _run_dagster(config, config_file, port)


def _run_dagster(config: Config, config_file: Path, port: int) -> int:
    folder = home(config)
    command = [sys.executable, "-m", "dagster", "dev", "-m", "medqa_pipeline.definitions"]
    command += ["--host", HOST, "--port", str(port), "--log-level", "warning", "--code-server-log-level", "warning"]
    own = {"DAGSTER_HOME": str(folder), "MEDQA_CONFIG": str(config_file), "PYTHONWARNINGS": "ignore"}
    # Under nohup a closed terminal must not end the schedule.
    hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    for number in (signal.SIGINT, signal.SIGTERM, *hangup):
        signal.signal(number, signal.default_int_handler)
    # Dagster's children outlive a signal to their parent alone, so they get a group of their own to be ended by.
    child = subprocess.Popen(command, env=os.environ | own, cwd=folder, start_new_session=True)
    try:
        return child.wait()
    except KeyboardInterrupt:
        child.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            child.wait(20)
        return 0
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGTERM)
