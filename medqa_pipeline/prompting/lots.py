"""Seeded choices. They go by content, never by an id or a place, so that editing one question leaves the others' alone."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

import orjson

T = TypeVar("T")


def lot(seed: int, *content: Any) -> bytes:
    return hashlib.sha256(orjson.dumps([str(seed), content], tuple)).digest()


class Ring(Generic[T]):
    """Things in the order of their lots, the first after the last. One more or less changes only its neighbours' draws."""

    def __init__(self, things: Iterable[tuple[bytes, T]]) -> None:
        by_lot = dict(things)
        self._lots = sorted(by_lot)
        self._things = [by_lot[own] for own in self._lots]

    def after(self, start: bytes) -> Iterator[T]:
        """Each thing once."""
        first, count = bisect_right(self._lots, start), len(self._lots)
        return (self._things[(first + n) % count] for n in range(count))
