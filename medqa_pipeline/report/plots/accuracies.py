"""Plots of accuracy: by model, by benchmark, by stratum and by exam; and of all the outcomes."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from matplotlib.axes import Axes

from medqa_pipeline.core.errors import unknown
from medqa_pipeline.core.reporting import LOW_COVERAGE
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.report import strata, wording
from medqa_pipeline.report.plots.panels import GREY, Filters, Panel, Subject, estimate, lines_named
from medqa_pipeline.report.published import grouped
from medqa_pipeline.results.summary import summary
from medqa_pipeline.storage.database import Connection, Row

_OUTCOME_COLOURS = ("#0072b2", "#d55e00", "#f0e442", "#cc79a7", "#009e73", "#444444", "#999999", "#dddddd")
_LOW = f"Under {LOW_COVERAGE:.0%} of the items have a reply"


def leaderboard(subject: Subject) -> Iterator[Panel]:
    for board in subject.board.boards:
        if subject.wants(board.condition):
            draw = partial(_ranked, subject.names, board.entries, "Guessing", board.chance)
            yield Panel(subject.title(board.condition), len(board.entries), draw)


def exams(subject: Subject) -> Iterator[Panel]:
    for grid in strata.exams(subject.benchmark, subject.board.models):
        for exam, cells in grid.lines:
            if exam["pass_mark"] is not None and subject.wants(exam["condition"]):
                entries = [cell for cell in cells if cell]
                draw = partial(_ranked, subject.names, entries, "Pass mark", exam["pass_mark"])
                yield Panel(subject.title(exam["part"], exam["condition"]), len(entries), draw)


def _ranked(names: Mapping[str, str], entries: list[Row], mark_name: str, mark: float | None, axes: Axes) -> None:
    lines_named(axes, [names[entry["model"]] for entry in entries], "Accuracy (%), with 95% interval")
    axes.set_xlim(0, 100)
    if mark is not None:
        axes.axvline(100 * mark, color=GREY, linestyle="--", linewidth=0.8, label=mark_name)
    for line, entry in enumerate(entries):
        is_full = entry["coverage"] >= LOW_COVERAGE
        shares = [entry[name] for name in ("value", "ci_low", "ci_high")]
        estimate(axes, line, shares, is_full, label=None if is_full else _LOW)
    values = axes.secondary_yaxis("right")
    values.set_ticks(range(len(entries)), [f"{100 * entry['value']:.1f}" for entry in entries])
    values.tick_params(length=0, pad=5)
    values.spines[:].set_visible(False)


def outcomes(subject: Subject) -> Iterator[Panel]:
    def draw(entries: list[Row], axes: Axes) -> None:
        lines_named(axes, [subject.names[entry["model"]] for entry in entries], "Share of the items (%)")
        axes.set_xlim(0, 100)
        so_far = [0.0] * len(entries)
        for outcome, colour in zip(Outcome, _OUTCOME_COLOURS, strict=True):
            if any(shares := [100 * entry["counts"][outcome] / entry["items"] for entry in entries]):
                axes.barh(range(len(entries)), shares, 0.7, so_far, color=colour, label=wording.OUTCOMES[outcome])
                so_far = [left + share for left, share in zip(so_far, shares, strict=True)]

    for condition, entries in grouped(subject.board.tried, "condition").items():
        if subject.wants(condition):
            yield Panel(subject.title(condition), len(entries), partial(draw, entries))


def by_stratum(subject: Subject) -> Iterator[Panel]:
    """The stratum that the filters name, or else the first."""
    found = {stratum.name: stratum for stratum in strata.strata(subject.benchmark, subject.board.models)}
    if subject.filters.by not in (None, *found) and subject.filters.benchmarks:
        raise unknown(f"stratum of {subject.benchmark.name} to show named", str(subject.filters.by), found)
    if (stratum := found.get(subject.filters.by or next(iter(found), ""))) is None:
        return
    largest = f" (the {stratum.shown} largest of {stratum.parts:,})" * (stratum.shown < stratum.parts)
    for condition, grid in stratum.grids.items():
        if subject.wants(condition):
            parts = [f"{textwrap.shorten(p['part'], 50, placeholder='…')} (n = {p['items']:,})" for p, _ in grid.lines]
            cells = [[(c["value"], c["coverage"], False) if c else None for c in own] for _, own in grid.lines]
            draw = partial(_heat, parts, [subject.names[model] for model in grid.models], cells)
            title = subject.title(condition, f"by {wording.spaced(stratum.name)}{largest}")
            yield Panel(title, 1.3 * len(parts) + 2, draw, wide=len(grid.models) > 3)


def overview(connection: Connection, filters: Filters, names: Mapping[str, str]) -> Iterator[Panel]:
    table = summary(connection, filters.benchmarks, filters.models, filters.condition)
    if table.lines:
        cells = [[(c["accuracy"], c["coverage"], c["best"]) if c else None for c in line.cells] for line in table.lines]
        draw = partial(_heat, [names[line.model] for line in table.lines], [c.heading for c in table.columns], cells)
        title = " ".join(["In bold: the best of a column, among those with the most replies.", *table.notes])
        yield Panel(title, 1.3 * len(table.lines) + 3, draw, wide=len(table.columns) > 4)


def _heat(
    lines: list[str], columns: list[str], cells: Sequence[Sequence[tuple[float, float, bool] | None]], axes: Axes
) -> None:
    """A cell holds its accuracy, its coverage and whether it is the best."""
    shades = [[cell[0] if cell else float("nan") for cell in line] for line in cells]
    axes.pcolormesh(range(len(columns)), range(len(lines)), shades, cmap="Blues", vmin=0, vmax=1.1, edgecolor="white")
    is_low = False
    for y, line in enumerate(cells):
        for x, cell in enumerate(line):
            value, coverage, is_best = cell or (None, 1, False)
            is_low |= coverage < LOW_COVERAGE
            text = wording.ABSENT if value is None else f"{100 * value:.1f}{'*' * (coverage < LOW_COVERAGE)}"
            colour = "white" if (value or 0) > 0.68 else "black"
            axes.text(x, y, text, ha="center", va="center", color=colour, weight="bold" if is_best else "normal")
    lines_named(axes, lines, "Accuracy (%)" + f". * {_LOW}." * is_low)
    room = 84 // len(columns)
    if max(len(word) for column in columns for word in column.replace("-", " ").split()) <= min(room, 12):
        axes.set_xticks(range(len(columns)), [textwrap.fill(column, min(room, 16)) for column in columns])
    else:
        axes.set_xticks(range(len(columns)), columns, rotation=30, ha="right", rotation_mode="anchor")
    axes.set(xlim=(-0.5, len(columns) - 0.5), frame_on=False)
    axes.tick_params(length=0)
    axes.grid(visible=False)
