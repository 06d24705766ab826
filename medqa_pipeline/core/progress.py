"""How steps report progress and notices, without knowing who listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

Advance = Callable[[int], None]


class Display(Protocol):
    def start(self, title: str, total: int | None) -> int: ...
    def advance(self, task: int, amount: int) -> None: ...
    def finish(self, task: int) -> None: ...
    def notice(self, text: str) -> None: ...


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
    started = [(display, display.start(title, total)) for display in _displays]

    def advance(amount: int) -> None:
        for display, number in started:
            display.advance(number, amount)

    try:
        yield advance
    finally:
        for display, number in started:
            display.finish(number)


def notice(text: str) -> None:
    for display in _displays:
        display.notice(text)
