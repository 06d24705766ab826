"""Columns of text as whole numbers, which are quick to count and to group by."""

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


def encode(column: Any) -> tuple[Array, list[str]]:
    """A column of text as codes and the texts that they stand for. Null is NONE."""
    names = pc.unique(column).drop_null().sort()
    return codes_in(column, names), names.to_pylist()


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
