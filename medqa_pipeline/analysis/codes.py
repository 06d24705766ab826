"""Columns of text as whole numbers, which are quick to count and to group by."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medqa_pipeline.analysis.statistics import Array
from medqa_pipeline.core.scores import Outcome

NONE = -1
# The outcomes of replies that commit to an answer.
ANSWERED = (Outcome.CORRECT, Outcome.INCORRECT)
_NUMBER = re.compile(r"-?\d{1,12}([.,]\d+)?")
_BAND = re.compile(r"(-?[\d.]+) to under (-?[\d.]+)")


def encode(column: Any) -> tuple[Array, list[str]]:
    """A column of text as codes and the texts that they stand for. Null is NONE."""
    names = pc.unique(column).drop_null().sort()
    return codes_in(column, names), names.to_pylist()


def in_bands(codes: Array, values: list[str]) -> tuple[Array, list[str]]:
    """Group a column of measurements into at most ten bands of a round width. Return any other column as it is.

    Numbers that are few, or that repeat as grades and exam years do, are categories. So are words such as "unknown".
    """
    numbers = {value: float(value.replace(",", ".")) for value in values if _NUMBER.fullmatch(value)}
    count, rows = len(set(numbers.values())), np.count_nonzero(codes != NONE)
    if count <= 5 or (count <= 12 and rows >= 3 * count) or len(numbers) < 0.7 * len(values):
        return codes, values
    low, high = min(numbers.values()), max(numbers.values())
    if count == rows == high - low + 1 > 100:  # They number the rows.
        return np.full_like(codes, NONE), []
    power = math.floor(math.log10((high - low) / 10))
    width = next(w for step in (1, 2, 5, 10, 20) if high // (w := step * 10.0**power) - low // w < 10)
    starts = {value: math.floor(round(number / width, 9)) * width for value, number in numbers.items()}
    digits = max(0, -math.floor(math.log10(width)))
    bands = {value: f"{start:.{digits}f} to under {start + width:.{digits}f}" for value, start in starts.items()}
    banded, names = encode(pa.array([bands.get(value, value) for value in values]))
    return np.where(codes == NONE, NONE, banded[codes]), names


def bounds_of(band: str) -> tuple[float, float] | None:
    """Return a band's inclusive lower and exclusive upper bound, or None for any other value of a stratum."""
    return (float(match[1]), float(match[2])) if (match := _BAND.fullmatch(band)) else None


def codes_in(column: Any, names: Any) -> Array:
    """Each value's place among `names`, or NONE."""
    return np.asarray(pc.index_in(column, value_set=names).fill_null(NONE))


def groups(codes: Array) -> Iterator[tuple[int, Array]]:
    """Each code but NONE, with the places that have it."""
    order = np.argsort(codes, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        if len(places) and codes[places[0]] != NONE:
            yield int(codes[places[0]]), places


def has_outcome(scores: pa.Table, outcomes: Iterable[Outcome]) -> Array:
    return np.asarray(pc.is_in(scores["outcome"], pa.array(list(outcomes))))


def answers_of(scores: pa.Table) -> Any:
    """Each row's choice, or what its open answer was read as. Null where it commits to none."""
    return pc.if_else(has_outcome(scores, ANSWERED), pc.coalesce(scores["choice"], scores["answer_read"]), None)
