"""Tables of figures, and of targets with their verdicts."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Target(NamedTuple):
    what: str
    measured: str
    wanted: str
    met: bool


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))


def verdicts(*targets: Target) -> str:
    rows = [(target.what, target.measured, target.wanted, "met" if target.met else "**not met**") for target in targets]
    return table(["Figure", "Measured", "Target", "Verdict"], rows)
