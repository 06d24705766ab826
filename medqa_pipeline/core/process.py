"""Tuning for the processes that are ours alone: the command's, and Dagster's. A caller's is left as it is."""

import atexit
import gc


def collect_garbage_seldom() -> None:
    """Dagster and Great Expectations bring a million objects, and walking them again and again took a fifth of a run."""
    gc.set_threshold(50_000, 20, 100)
    atexit.register(gc.freeze)
