"""How steps report progress and notices, without knowing who listens."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class Advance(Protocol):
    def __call__(self, amount: int, cost: float = 0.0) -> None: ...


class Display:
    def start(self, title: str, total: int | None) -> int:
        return 0

    def advance(self, task: int, amount: int) -> None: ...
    def finish(self, task: int) -> None: ...
    def notice(self, text: str) -> None: ...
    def detail(self, text: str) -> None:
        """For a log, and not for a terminal."""


_displays: list[Display] = []


@contextmanager
def shown_on(display: Display) -> Iterator[None]:
    _displays.append(display)
    try:
        yield
    finally:
        _displays.remove(display)


@contextmanager
def task(title: str, total: int | None = None) -> Iterator[Advance]:
    """A long piece of work. Call what this yields with each amount done."""
    started = [(display, display.start(title, total)) for display in list(_displays)]

    def advance(amount: int, cost: float = 0.0) -> None:
        for display, number in started:
            display.advance(number, amount)

    try:
        yield advance
    finally:
        for display, number in started:
            display.finish(number)


def notice(text: str) -> None:
    for display in list(_displays):
        display.notice(text)


def detail(text: str) -> None:
    for display in list(_displays):
        display.detail(text)
