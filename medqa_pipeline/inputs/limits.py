"""How large an input may be. docs/questions.md states these."""

from medqa_pipeline.core.errors import InputError

FILE_BYTES = 20_000_000_000
PARSED_WHOLE_BYTES = 1_000_000_000
UNPACKED_RATIO = 100
ALWAYS_UNPACKED_BYTES = 250_000_000
CELL_CHARACTERS = 100_000_000
ARCHIVE_BYTES = 4_000_000_000
ARCHIVE_MEMBERS = 200_000
IMAGE_BYTES = 75_000_000
IMAGE_PIXELS = 150_000_000
STRATUM_VALUES = 200
SMALLER = "Split it into several files, or save JSON as JSON Lines."


def refuse_above(limit: int, found: int, what: str, unit: str, remedy: str) -> None:
    if found > limit:
        raise InputError(f"{what} has {found:,} {unit}; the limit is {limit:,}\n  {remedy}")


def refuse_large_file(name: str, size: int) -> None:
    """Raise InputError if a file of this size is too large to copy or download."""
    refuse_above(PARSED_WHOLE_BYTES if name.lower().endswith(".json") else FILE_BYTES, size, name, "bytes", SMALLER)


def refuse_pixels(width: int, height: int) -> None:
    if width * height > IMAGE_PIXELS:
        raise ValueError(f"it has {width:,} x {height:,} pixels; the limit is {IMAGE_PIXELS:,}")
