"""The Dagster UI and its scheduler, as child processes that end when we do."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.orchestration import files_server
from medqa_pipeline.orchestration.files_server import HOST as HOST
from medqa_pipeline.orchestration.files_server import serving_files
from medqa_pipeline.orchestration.instance import home, open_instance
from medqa_pipeline.orchestration.jobs import build_definitions
from medqa_pipeline.pipeline.study import open_study
from medqa_pipeline.storage.files import write_json
from medqa_pipeline.storage.paths import DataFolder

_DEFINITIONS = "medqa_pipeline.definitions"
# The command `dagster-daemon`, which need not be on the PATH.
_DAEMON = "from importlib.metadata import distribution as d; d('dagster').entry_points['dagster-daemon'].load()()"


def prepare(config: Config, port: int) -> None:
    """Check, with clear messages, what would otherwise fail inside Dagster."""
    build_definitions(config)
    with open_study(config):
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
    """Start the three services that `dagster dev` would, which offers no way to check the web server's requests."""
    folder = home(config)
    own = {"DAGSTER_HOME": str(folder), "MEDQA_CONFIG": str(config_file), "PYTHONWARNINGS": "ignore"}
    # Under nohup a closed terminal must not end the schedule.
    hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    for number in (signal.SIGINT, signal.SIGTERM, *hangup):
        signal.signal(number, signal.default_int_handler)
    children: list[subprocess.Popen[bytes]] = []

    def start(*arguments: str) -> None:
        # Dagster's children outlive a signal to their parent alone, so each gets a group of its own to be ended by.
        command = [sys.executable, *arguments]
        children.append(subprocess.Popen(command, env=os.environ | own, cwd=folder, start_new_session=True))

    def wait(until: Callable[[], bool]) -> bool:
        """Return False if a service ends first."""
        while all(child.poll() is None for child in children):
            if until():
                return True
            time.sleep(0.1)
        return False

    with tempfile.TemporaryDirectory() as temporary:
        address, workspace = Path(temporary, "code"), Path(temporary, "workspace.yaml")
        write_json(workspace, {"load_from": [{"grpc_server": {"socket": str(address), "location_name": _DEFINITIONS}}]})
        quiet, shared = ["--log-level", "warning"], ["--workspace", str(workspace)]
        try:
            code = ["-m", _DEFINITIONS, "--location-name", _DEFINITIONS, "--socket", str(address)]
            start("-m", "dagster", "code-server", "start", *code, *quiet)
            if wait(address.exists):
                start("-c", _DAEMON, "run", *shared, *quiet)
                start(
                    "-m", files_server.__name__, *shared, "-h", HOST, "-p", str(port), "--dagster-log-level", "warning"
                )
                wait(lambda: False)
            return 1
        except KeyboardInterrupt:
            return 0
        finally:
            _stop(children)


def _stop(children: list[subprocess.Popen[bytes]]) -> None:
    """Stop the child processes, the code server last."""
    with suppress(KeyboardInterrupt):
        for child in reversed(children):
            child.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                child.wait(8)
    for child in children:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGTERM)
