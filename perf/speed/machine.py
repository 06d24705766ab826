"""The hardware and the versions that the figures belong to."""

import os
import platform
import re
import shutil
import subprocess
from datetime import date
from importlib.metadata import version
from pathlib import Path

from speed.markdown import table

_PACKAGES = ("dagster", "great-expectations", "duckdb", "pyarrow", "pillow", "aiohttp")


def describe() -> str:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    rows = [
        ("Hardware", f"{_processor()}, {os.cpu_count()} cores, {memory / 1e9:.0f} GB of memory"),
        ("System", f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"),
        ("medqa-pipeline", f"{version('medqa-pipeline')}, commit {_commit()}"),
        ("Libraries", ", ".join(f"{name} {version(name)}" for name in _PACKAGES)),
    ]
    return table(["Date", date.today().isoformat()], rows)


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = cpuinfo.exists() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    return named[1] if named else platform.processor() or "an unnamed processor"


def _commit() -> str:
    if not shutil.which("git"):
        return "unknown"
    command = ["git", "describe", "--always", "--dirty"]
    return (
        subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True).stdout.strip() or "unknown"
    )
