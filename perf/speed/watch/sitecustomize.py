"""Logs each file that Python opens and each module that it imports, in any process with this folder on PYTHONPATH."""

import os
import sys
from typing import Any

# Unbuffered and appending, so that children share the log and an abrupt exit loses nothing.
_LOG = os.open(os.environ["BENCH_WATCH_LOG"], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)


def _record(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("open", "import") and not isinstance(arguments[0], int):
        os.write(_LOG, b"%s %s\n" % (event.encode(), os.fsencode(arguments[0])))


sys.addaudithook(_record)
