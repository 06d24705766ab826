"""Plots of two measures: score against cost, calibration, and drift over the nights."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter

from medqa_pipeline.report.plots.panels import BLUE, GREY, ORANGE, Panel, Subject, series
from medqa_pipeline.report.sections import Calibration, calibrations, histories, plane
from medqa_pipeline.results.entries import Standing
from medqa_pipeline.storage.database import Row

_LINES_OF_A_SQUARE, _LINES_OF_A_COURSE = 13, 7
_VERDICTS = {"drifted": (ORANGE, "D"), "inconclusive": (GREY, "x")}


def cost(subject: Subject) -> Iterator[Panel]:
    def draw(axes: Axes) -> None:
        def place(entry: Standing) -> tuple[float, float]:
            return entry.cost or 0, 100 * (entry.headline.value or 0)

        frontier = zip(*(place(point.entry) for point in found.frontier), strict=True)
        axes.plot(*frontier, color="#bbbbbb", label="No cheaper model ranks higher")
        for entry in (point.entry for point in found.points):
            (x, y), style = place(entry), series(list(subject.filters.models or subject.names).index(entry.model))
            ends = [100 * (end or 0) for end in (entry.headline.ci_low, entry.headline.ci_high)]
            axes.plot([x, x], ends, color=style["color"], linewidth=0.7)
            face = "white" if entry.has_low_coverage else None
            axes.plot([x], [y], linestyle="", markerfacecolor=face, label=entry.name, clip_on=False, **style)
        hollow = "; hollow on few items" * any(point.entry.has_low_coverage for point in found.points)
        axes.set(xscale="log", ylim=(0, 100), xlabel="Cost of 1,000 replies", ylabel=f"Score (%){hollow}")
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set_xlim(found.ticks[0], found.ticks[-1])
        axes.grid()

    if (found := plane(subject.board)).points:
        yield Panel(subject.title(), _LINES_OF_A_SQUARE, draw)


def reliability(subject: Subject) -> Iterator[Panel]:
    def draw(own: list[Calibration], axes: Axes) -> None:
        axes.plot([0, 100], [0, 100], "--", color=GREY, linewidth=0.8, label="Perfect calibration")
        for one in own:
            style, total = _style(subject, one), sum(row["n"] for row in one.bins)
            points = _percents(one.bins, "confidence"), _percents(one.bins, "accuracy")
            axes.plot(*points, markersize=2.5, label=subject.names[one.entry.model], clip_on=False, **style)
            axes.scatter(*points, [90 * row["n"] / total for row in one.bins], clip_on=False, **style)
        axes.set(xlim=(0, 100), ylim=(0, 100), ylabel="Accuracy (%)")
        axes.set_xlabel("Confidence (%); a larger mark holds more answers")
        axes.grid()

    return _by_condition(subject, draw)


def abstention(subject: Subject) -> Iterator[Panel]:
    def draw(own: list[Calibration], axes: Axes) -> None:
        for one in own:
            points = _percents(one.skipping, "skipped"), _percents(one.skipping, "accuracy")
            label, spacing = subject.names[one.entry.model], max(len(one.skipping) // 8, 1)
            axes.plot(*points, markersize=3, markevery=spacing, label=label, clip_on=False, **_style(subject, one))
        axes.set(xlim=(0, 100), ylim=(0, 100), ylabel="Accuracy on the rest (%)")
        axes.set_xlabel("Answers skipped, the least sure first (%)")
        axes.grid()

    return _by_condition(subject, draw)


def _by_condition(subject: Subject, draw: Callable[[list[Calibration], Axes], None]) -> Iterator[Panel]:
    found = calibrations(subject.benchmark, subject.board)
    for condition in dict.fromkeys(one.entry.condition for one in found):
        if subject.wants(condition):
            own = [one for one in found if one.entry.condition == condition]
            yield Panel(subject.title(condition), _LINES_OF_A_SQUARE, partial(draw, own))


def _style(subject: Subject, one: Calibration) -> dict[str, Any]:
    """Return a model's colour and marker, which are the same in every panel."""
    return series(list(subject.filters.models or subject.names).index(one.entry.model))


def drift(subject: Subject) -> Iterator[Panel]:
    def draw(nights: list[Row], measure: str, reference: str, label: str, axes: Axes) -> None:
        places, values = range(len(nights)), _percents(nights, measure)
        axes.plot(places, _percents(nights, reference), "--", color=GREY, linewidth=0.8, label="Expected without drift")
        axes.plot(places, values, color=BLUE, label="That night", clip_on=False)
        for verdict, (colour, marker) in _VERDICTS.items():
            if marked := [n for n in places if nights[n]["verdict"] == verdict]:
                heights = [values[n] for n in marked]
                axes.plot(marked, heights, marker, color=colour, label=verdict.capitalize(), clip_on=False)
        for place in (n for n in places if nights[n]["accepted_at"]):
            axes.axvline(place, color="black", linestyle=":", linewidth=0.8, label="Accepted as the baseline")
        ticks = sorted({0, (len(nights) - 1) // 2, len(nights) - 1})
        axes.set_xticks(ticks, [nights[place]["draw"][:20] for place in ticks])
        axes.set(ylim=(0, 100 if measure == "score" else None), xlabel="Night", ylabel=label)
        axes.grid(axis="y")

    for history in histories(subject.benchmark):
        nights = [night for night in history.nights if night["changed"] is not None]
        if len(nights) > 1 and history.model in subject.board.models:
            title = subject.title(subject.names[history.model])
            yield Panel(title, _LINES_OF_A_COURSE, partial(draw, nights, "changed", "noise", "Answers changed (%)"))
            yield Panel(title, _LINES_OF_A_COURSE, partial(draw, nights, "score", "score_baseline", "Score (%)"))


def _percents(found: list[Row], column: str) -> list[float]:
    return [100 * row[column] for row in found]
