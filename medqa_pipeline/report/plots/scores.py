"""Plots of scores: by model, by benchmark, by stratum and by exam; and of all the outcomes."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from matplotlib.axes import Axes

from medqa_pipeline.core.errors import unknown
from medqa_pipeline.core.reporting import LOW_COVERAGE
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.report import strata, wording
from medqa_pipeline.report.plots.panels import BLUE, GREY, Panel, Subject, estimate, lines_named
from medqa_pipeline.results import findings
from medqa_pipeline.results.leaderboard import Entry, Figure, Leaderboard
from medqa_pipeline.results.typeset import Cell, summary_grid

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
_EXAMS = """
FROM metrics WHERE {own} AND draw = 'main' AND value IS NOT NULL AND (language <> 'all' OR slice = 'all')
AND metric IN ('score', 'exam_points', 'pass_mark', 'pass_mark_points') ORDER BY language = 'en', slice_value, language
"""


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
    """A panel for each exam that has a pass mark, in each language. Without any mark, the points of the whole."""
    found: dict[tuple[str, str, str], dict[tuple[str, str | None], dict[str, Figure]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for row in subject.benchmark.rows(_EXAMS, model=subject.board.models):
        figure = Figure._make(row[name] for name in Figure._fields)
        found[row["slice"], row["slice_value"], row["language"]][row["model"], row["condition"]][row["metric"]] = figure
    marks = {
        exam: mark
        for exam, own in found.items()
        for figures in own.values()
        if exam[2] != "all" and (mark := figures.get("pass_mark_points") or figures.get("pass_mark"))
    }
    for exam in marks or [("all", "all", "all")]:
        (stratum, part, language), own = exam, found[exam]
        in_points = exam not in marks or any("pass_mark_points" in figures for figures in own.values())
        metric, measure, factor = ("exam_points", "Points", 1) if in_points else ("score", "Score (%)", 100)
        figures = [(entry, own[entry.model, entry.condition].get(metric)) for entry in subject.board.scored]
        dots = [(entry, figure) for entry, figure in figures if figure and subject.wants(entry.condition)]
        if dots and (stratum == "all" or subject.benchmark.shows(stratum)):
            name = wording.label(part.replace("_", " ")) if stratum != "all" else None
            title = subject.title(name, f"in {wording.language(language)}" if len(marks) > 1 else None)
            scale = _Scale(measure, factor, "Pass mark", marks[exam].value if exam in marks else None)
            yield Panel(title, len(dots), partial(_dots, dots, scale))


def _dots(dots: Sequence[tuple[Entry, Figure]], scale: _Scale, axes: Axes) -> None:
    """A line for each model, in the leaderboard's order. Baselines and controls are grey."""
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
    def draw(entries: list[Entry], axes: Axes) -> None:
        lines_named(axes, [entry.name for entry in entries], "Share of the items (%)")
        axes.set_xlim(0, 100)
        so_far = [0.0] * len(entries)
        for outcome, colour in _OUTCOME_COLOURS.items():
            if any(shares := [100 * entry.counts[outcome] / entry.items for entry in entries]):
                axes.barh(range(len(entries)), shares, 0.7, so_far, color=colour, label=wording.OUTCOMES[outcome])
                so_far = [left + share for left, share in zip(so_far, shares, strict=True)]

    for condition in wording.CONDITIONS:
        if subject.wants(condition) and (entries := [e for e in subject.board.tried if e.condition == condition]):
            yield Panel(subject.title(condition), len(entries), partial(draw, entries))


def by_stratum(subject: Subject) -> Iterator[Panel]:
    """The stratum that the filters name, or else the first."""

    def cell(value: float | None, coverage: float, model: str) -> Cell:
        if value is None:
            return Cell(wording.ABSENT)
        bound = "≥" * subject.board.by_model[model].is_lower_bound
        return Cell(f"{bound}{100 * value:.1f}{'‡' * (coverage < LOW_COVERAGE)}", share=value)

    found = {stratum.name: stratum for stratum in strata.strata(subject.benchmark, subject.board.models)}
    if subject.filters.by not in (None, *found) and subject.filters.benchmarks:
        raise unknown(f"stratum of {subject.benchmark.name} to show named", str(subject.filters.by), found)
    if (stratum := found.get(subject.filters.by or next(iter(found), ""))) is None:
        return
    largest = f" (the {len(stratum.shown)} largest of {stratum.parts:,})" * (len(stratum.shown) < stratum.parts)
    for condition, grid in stratum.grids.items():
        if subject.wants(condition):
            parts = [f"{textwrap.shorten(p['part'], 50, placeholder='…')} (n = {p['items']:,})" for p, _ in grid.lines]
            cells = [
                [cell(c["value"], c["coverage"], c["model"]) if c else Cell(wording.ABSENT) for c in own]
                for _, own in grid.lines
            ]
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
