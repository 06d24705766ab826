"""Plots of scores: by model, by benchmark, by stratum and by exam; and of all the outcomes."""

import textwrap
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from matplotlib.axes import Axes

from medqa_pipeline.core.errors import unknown
from medqa_pipeline.core.scores import LOW_COVERAGE, Outcome
from medqa_pipeline.report import strata, wording
from medqa_pipeline.report.plots.panels import BLUE, GREY, Panel, Subject, estimate, lines_named
from medqa_pipeline.report.privacy import grouped
from medqa_pipeline.report.sections import OutcomeCounts, outcome_counts
from medqa_pipeline.results import findings
from medqa_pipeline.results.entries import Figure, Standing
from medqa_pipeline.results.leaderboard import Leaderboard
from medqa_pipeline.results.typeset import Cell, summary_grid
from medqa_pipeline.storage.database import Row

_OUTCOME_COLOURS = {
    Outcome.CORRECT: "#0072b2",
    Outcome.INCORRECT: "#d55e00",
    Outcome.UNDECIDED: "#e69f00",
    Outcome.GRADED: "#56b4e9",
    Outcome.NO_ANSWER: "#f0e442",
    Outcome.TRUNCATED: "#cc79a7",
    Outcome.BLOCKED: "#009e73",
    Outcome.FAILED: "#444444",
    Outcome.IMAGE_MISSING: "#999999",
    Outcome.NOT_ASKED: "#dddddd",
}
_LOW = f"Under {LOW_COVERAGE:.0%} of the items have a score"


class _Scale(NamedTuple):
    """What a panel measures. A figure times `factor` is a place on its axis; `mark` is a line across it."""

    measure: str
    factor: float
    mark_name: str
    mark: float | None


def leaderboard(subject: Subject) -> Iterator[Panel]:
    board = subject.board
    if entries := [entry for entry in board.scored if subject.wants(entry.condition)]:
        conditions = {entry.condition for entry in entries}
        said = [remark.text for remark in [findings.verdict(board)] if remark] + list(findings.judges([board]))
        title = ". ".join([subject.title(conditions.pop() if len(conditions) == 1 else None), " ".join(said)])
        draw = partial(
            _dots, [(entry, entry.headline) for entry in entries], _Scale("Score (%)", 100, "Guessing", board.chance)
        )
        yield Panel(title.removesuffix(". "), len(entries) + len(said), draw)


def exams(subject: Subject) -> Iterator[Panel]:
    """Yield a panel for each exam, in points or else in percent, with each model under its fullest condition."""
    grids = strata.exams(subject.benchmark, subject.board.models)
    found = grouped((cell for grid in grids for _, cells in grid.lines for cell in cells if cell), "part")
    for part, cells in found.items():
        first, by_entry = cells[0], {(cell["model"], cell["condition"]): cell for cell in cells}
        if first["pass_mark"] is None:
            names, scale = (
                ("points", "points_low", "points_high"),
                _Scale("Points", 1, "Pass mark", first["pass_mark_points"]),
            )
        else:
            names, scale = ("value", "ci_low", "ci_high"), _Scale("Score (%)", 100, "Pass mark", first["pass_mark"])
        dots = [
            (entry, Figure._make([*(cell[name] for name in names), 0, cell["coverage"]]))
            for entry in subject.board.scored
            if (cell := by_entry.get((entry.model, entry.condition))) and cell[names[0]] is not None
        ]
        if dots := [(entry, figure) for entry, figure in dots if subject.wants(entry.condition)]:
            title = subject.title(part if len(found) > 1 else None)
            yield Panel(title, len(dots), partial(_dots, dots, scale))


def _dots(dots: Sequence[tuple[Standing, Figure]], scale: _Scale, axes: Axes) -> None:
    """Draw a line for each model, in the leaderboard's order. Baselines and controls are grey."""
    labels = [entry.name + " (no images)" * entry.saw_no_images + " (drifted)" * bool(entry.drift) for entry, _ in dots]
    lines_named(axes, labels, f"{scale.measure}, with 95% interval")
    if scale.mark is not None:
        axes.axvline(scale.factor * scale.mark, color=GREY, linestyle="--", linewidth=0.8, label=scale.mark_name)
    texts = []
    for line, (entry, figure) in enumerate(dots):
        is_full, is_model = figure.coverage >= LOW_COVERAGE, entry.role == "model"
        label = _LOW if not is_full else None if is_model else "Baseline or control"
        estimate(axes, line, figure[:3], is_full, scale.factor, color=BLUE if is_model else GREY, label=label)
        if entry.is_lower_bound and figure is entry.headline:
            most = scale.factor * (entry.value("score_at_most") or 0)
            axes.plot([most], [line], "|", color="black", label="If every undecided reply is right", clip_on=False)
        value = scale.factor * (figure.value or 0)
        texts.append("≥" * entry.is_lower_bound + (f"{value:.1f}" if scale.factor > 1 else f"{round(value, 1):g}"))
    axes.set_xlim((0, 100) if scale.factor > 1 else (min(0, axes.get_xlim()[0]), axes.get_xlim()[1]))
    values = axes.secondary_yaxis("right")
    values.set_ticks(range(len(dots)), texts)
    values.tick_params(length=0, pad=5)
    values.spines[:].set_visible(False)


def outcomes(subject: Subject) -> Iterator[Panel]:
    def draw(own: list[OutcomeCounts], axes: Axes) -> None:
        lines_named(axes, [subject.names[one.model] for one in own], "Share of the items (%)")
        axes.set_xlim(0, 100)
        so_far = [0.0] * len(own)
        for outcome, colour in _OUTCOME_COLOURS.items():
            if any(shares := [100 * one.counts.get(outcome, 0) / sum(one.counts.values()) for one in own]):
                axes.barh(range(len(own)), shares, 0.7, so_far, color=colour, label=wording.OUTCOMES[outcome])
                so_far = [left + share for left, share in zip(so_far, shares, strict=True)]

    found = outcome_counts(subject.benchmark, subject.board.models)
    for condition in wording.CONDITIONS:
        if subject.wants(condition) and (own := [one for one in found if one.condition == condition]):
            yield Panel(subject.title(condition), len(own), partial(draw, own))


def by_stratum(subject: Subject) -> Iterator[Panel]:
    """Plot the stratum that the filters name, or else the first."""

    def cell(row: Row | None) -> Cell:
        if row is None or row["value"] is None:
            return Cell(wording.ABSENT)
        bound, low = "≥" * ((row["at_most"] or 0) > row["value"]), "‡" * (row["coverage"] < LOW_COVERAGE)
        return Cell(f"{bound}{100 * row['value']:.1f}{low}", share=row["value"])

    found = {stratum.name: stratum for stratum in strata.strata(subject.benchmark, subject.board.models)}
    if subject.filters.by not in (None, *found) and subject.filters.benchmarks:
        raise unknown(f"stratum of {subject.benchmark.name} to show named", str(subject.filters.by), found)
    if (stratum := found.get(subject.filters.by or next(iter(found), ""))) is None:
        return
    largest = f" (the {len(stratum.shown)} largest of {stratum.parts:,})" * (len(stratum.shown) < stratum.parts)
    for condition, grid in stratum.grids.items():
        if subject.wants(condition):
            parts = [f"{textwrap.shorten(p['part'], 50, placeholder='…')} (n = {p['items']:,})" for p, _ in grid.lines]
            cells = [list(map(cell, own)) for _, own in grid.lines]
            measure = "Score (%)" + f". ‡ {_LOW}." * any("‡" in one.text for own in cells for one in own)
            draw = partial(_heat, parts, [subject.names[model] for model in grid.models], cells, measure)
            title = subject.title(condition, f"by {wording.spaced(stratum.name)}{largest}")
            yield Panel(title, 1.3 * len(parts) + 2, draw, wide=len(grid.models) > 3)


def overview(results: Leaderboard) -> Iterator[Panel]:
    if not results.summary:
        return
    grid = summary_grid(results)
    names = [
        line.label + f" ({results.average.entries[n].role})" * bool(line.group) for n, line in enumerate(grid.lines)
    ]
    said = [
        remark.text for remark in [findings.verdict(results.overall), *findings.lower_bounds(results.boards)] if remark
    ]
    title = " ".join([*said, *grid.legend[1:], *grid.notes]).replace("`", "")
    draw = partial(_heat, names, grid.head[1:], [line.cells for line in grid.lines], "Score (%)")
    yield Panel(title, 1.3 * len(names) + 3 + len(title) / 90, draw, wide=len(grid.head) > 5)


def _heat(lines: list[str], columns: list[str], cells: Sequence[Sequence[Cell]], measure: str, axes: Axes) -> None:
    shades = [[float("nan") if cell.share is None else cell.share for cell in line] for line in cells]
    axes.pcolormesh(range(len(columns)), range(len(lines)), shades, cmap="Blues", vmin=0, vmax=1.1, edgecolor="white")
    for y, line in enumerate(cells):
        for x, cell in enumerate(line):
            colour, weight = "white" if (cell.share or 0) > 0.68 else "black", "bold" if cell.is_best else "normal"
            axes.text(x, y, cell.text, ha="center", va="center", color=colour, weight=weight)
    lines_named(axes, lines, measure)
    room = 84 // len(columns)
    if max(len(word) for column in columns for word in column.replace("-", " ").split()) <= min(room, 12):
        axes.set_xticks(range(len(columns)), [textwrap.fill(column, min(room, 16)) for column in columns])
    else:
        axes.set_xticks(range(len(columns)), columns, rotation=30, ha="right", rotation_mode="anchor")
    axes.set(xlim=(-0.5, len(columns) - 0.5), frame_on=False)
    axes.tick_params(length=0)
    axes.grid(visible=False)
