"""Tuning for the processes that are ours alone: the command's, and Dagster's. A caller's is left as it is."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_SELDOM = (50_000, 20, 100)


def collect_garbage_seldom() -> None:
    """Dagster and Great Expectations bring a million objects, and walking them again and again took a fifth of a run."""
    gc.set_threshold(*_SELDOM)
    atexit.register(gc.freeze)


@contextmanager
def importing(library: str) -> Iterator[None]:
    """What a large library's first import makes is there for good, so the collector need never walk it."""
    if library in sys.modules or gc.get_threshold()[0] != _SELDOM[0]:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
