"""Running one command, and what it cost."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from speed.trial import BenchmarkError

_LOOPBACK_ONLY = {"DO_NOT_TRACK": "1", "HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "no_proxy": "127.0.0.1"}
# The user's own settings could send a run to their real data folder, instance or vendor.
_NOT_INHERITED = ("MEDQA_", "DAGSTER_", "INSPECT_", "OPENAI_")
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


class Usage(NamedTuple):
    """`cpu` includes the children that the command waited for. `peak_gb` is that of the largest process."""

    wall: float
    cpu: float
    peak_gb: float
    output: str


def measure(title: str, command: Sequence[str | Path], folder: Path, env: Mapping[str, str] | None = None) -> Usage:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
    environment = {**inherited, **_LOOPBACK_ONLY, **(env or {})}
    with tempfile.TemporaryFile("w+", errors="replace") as out, tempfile.TemporaryFile("w+", errors="replace") as err:
        started = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        try:
            _, status, used = os.wait4(child.pid, 0)
        except KeyboardInterrupt:
            # It must stop writing before its folder is removed.
            child.kill()
            child.wait()
            raise
        wall = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if child.returncode:
            raise BenchmarkError(f"{title} exited with {child.returncode}\n{out.read()[-2000:]}\n{err.read()[-4000:]}")
        usage = Usage(wall, used.ru_utime + used.ru_stime, used.ru_maxrss * _MAXRSS_BYTES / 1e9, out.read())
    print(f"  {title}: {usage.wall:.2f} s, {usage.cpu:.2f} CPU s, {usage.peak_gb:.2f} GB", file=sys.stderr)
    return usage
