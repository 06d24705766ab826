"""Writing to the terminal. Whatever passes through here is shown as text, never as markup or control codes."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from medqa_pipeline.core import progress
from medqa_pipeline.core.text import for_terminal

_PLAIN_PROGRESS_SECONDS = 15
_NARROW = 100


def console(stderr: bool = False) -> Console:
    # Into a pipe or a file, nothing is folded to fit.
    piped = not (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=100_000 if piped else None)


def say(text: str = "", style: str = "") -> None:
    console().print(Text(for_terminal(text), style), soft_wrap=True)


def warn(text: str) -> None:
    console(stderr=True).print(Text(for_terminal(text), "yellow"), soft_wrap=True)


def error(text: str) -> None:
    console(stderr=True).print(Text(for_terminal(text), "red"), soft_wrap=True)


def table(head: Sequence[str], rows: Iterable[Sequence[Any]], left: int | None = None) -> None:
    """Print a table. The first `left` columns are text, and the rest figures. By default all are text."""
    shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for n, name in enumerate(head):
        is_text = left is None or n < left
        # Better a heading on two lines than a model's name.
        heading = name.replace(" ", "\n") if not is_text and console().width < _NARROW else name
        shown.add_column(Text(for_terminal(heading)), justify="left" if is_text else "right", overflow="fold")
    for row in rows:
        shown.add_row(*(Text(for_terminal("NULL" if value is None else str(value))) for value in row))
    console().print(shown)


def columns(lines: Sequence[Sequence[Text]]) -> None:
    """Print a name, figures and a note on each line, under the first line's headings. A note that does not fit wraps.

    This is ten times quicker than `table`. A line of one cell is a heading within the table.
    """
    out, whole = console(), [line for line in lines if len(line) > 1]
    first, *widths = (max(cell.cell_len for cell in column) for column in list(zip(*whole, strict=True))[:-1])
    text, width = Text(), first + sum(widths) + 2 * len(widths)
    for n, (name, *cells) in enumerate(lines):
        text.append_text(name)
        room = first - name.cell_len
        for cell, size in zip(cells, widths, strict=False):
            text.append(" " * (room + 2 + size - cell.cell_len)).append_text(cell)
            room = 0
        if cells and (note := cells[-1]):
            text.append("  " if width + 2 + note.cell_len <= out.width else "\n    ").append_text(note)
        text.append("\n" if n else f"\n{'─' * width}\n")
    out.print(text, soft_wrap=True, end="")


class _Bars(progress.Lines):
    """Progress bars on a terminal; elsewhere, a line now and then."""

    def __init__(self) -> None:
        from rich import progress as bars

        super().__init__(0.1 if sys.stderr.isatty() else _PLAIN_PROGRESS_SECONDS)
        self.bars = bars.Progress(
            bars.SpinnerColumn(),
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TextColumn("{task.fields[count]}"),
            console=console(stderr=True),
            transient=True,
            refresh_per_second=4,
            disable=not sys.stderr.isatty(),
        )
        self._ids: dict[progress.Task, bars.TaskID] = {}

    def start(self, task: progress.Task) -> None:
        self._ids[task] = self.bars.add_task(for_terminal(task.title), total=task.total, count="")

    def advance(self, task: progress.Task) -> None:
        if self.bars.disable:
            super().advance(task)
        elif self.is_due(task):
            self.bars.update(self._ids[task], completed=task.done, count=task.state())

    def finish(self, task: progress.Task) -> None:
        self.bars.remove_task(self._ids.pop(task))

    def notice(self, text: str) -> None:
        self.bars.console.print(Text(for_terminal(text), "dim"), soft_wrap=True)


@contextmanager
def showing_progress() -> Iterator[None]:
    display = _Bars()
    try:
        with display.bars, progress.shown_on(display):
            yield
    except KeyboardInterrupt:
        warn("Interrupted. The replies that had arrived are stored: run again to go on.")
        sys.exit(130)
