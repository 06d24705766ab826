"""Progress and notices: steps report them here, and the terminal and Dagster's log subscribe."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Protocol


class Advance(Protocol):
    def __call__(self, amount: int, cost: float = 0.0) -> None: ...


@dataclass(eq=False)
class Task:
    title: str
    total: int | None
    done: int = 0
    cost: float = 0.0
    started: float = field(default_factory=time.monotonic)

    def state(self) -> str:
        """Describe the progress, the rate, the cost so far and the time left."""
        rate = self.done / max(time.monotonic() - self.started, 1e-3)
        parts = [f"{self.done:,}" + (f" of {self.total:,}" if self.total else ""), f"{rate:,.1f} a second"]
        if self.cost:
            parts.append(f"cost {self.cost:,.4g}" if self.cost < 1000 else f"cost {self.cost:,.0f}")
        if self.total and 0 < self.done < self.total:
            parts.append(f"{timedelta(seconds=round((self.total - self.done) / rate))} left")
        return ", ".join(parts)


class Display:
    """Receives progress and notices. Each method does nothing unless it is overridden."""

    def start(self, task: Task) -> None: ...
    def advance(self, task: Task) -> None: ...
    def finish(self, task: Task) -> None: ...
    def notice(self, text: str) -> None: ...
    def detail(self, text: str) -> None:
        """Take a line that is meant for a log, and not for a terminal."""


class Lines(Display):
    """Shows progress as a notice every so many seconds."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._shown = seconds, dict[Task, float]()

    def is_due(self, task: Task) -> bool:
        if (now := time.monotonic()) - self._shown.get(task, task.started) < self._seconds:
            return False
        self._shown[task] = now
        return True

    def advance(self, task: Task) -> None:
        if self.is_due(task):
            self.notice(f"{task.title}: {task.state()}")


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
    """Track a long piece of work. Yields a function to call with each amount done, and its cost."""
    work, displays, lock = Task(title, total), list(_displays), threading.Lock()

    def advance(amount: int, cost: float = 0.0) -> None:
        with lock:
            work.done, work.cost = work.done + amount, work.cost + cost
            for display in displays:
                display.advance(work)

    for display in displays:
        display.start(work)
    try:
        yield advance
    finally:
        for display in displays:
            display.finish(work)


def notice(text: str) -> None:
    for display in list(_displays):
        display.notice(text)


def detail(text: str) -> None:
    for display in list(_displays):
        display.detail(text)
