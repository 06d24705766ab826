"""What a case is given, and how it fails."""

from dataclasses import dataclass
from pathlib import Path


class BenchmarkError(Exception):
    """A run did not do its work, so its figures would mislead."""


@dataclass(frozen=True)
class Trial:
    folder: Path
    quick: bool
    runs: int
