"""Garbage collection settings for the processes that are ours alone: the command's and Dagster's."""

import atexit
import gc


def tune_garbage_collection() -> None:
    """Collect less often. Dagster and Great Expectations create a million objects, and scanning them is slow."""
    gc.set_threshold(50_000, 20, 100)
    atexit.register(gc.freeze)
