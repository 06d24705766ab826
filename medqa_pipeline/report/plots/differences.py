"""Plots of differences: paired ones, and gaps between groups."""

from collections.abc import Iterator
from functools import partial

from matplotlib.axes import Axes

from medqa_pipeline.report import sections
from medqa_pipeline.report.plots.panels import BLUE, GREY, ORANGE, Panel, Subject, estimate, lines_named
from medqa_pipeline.report.privacy import grouped
from medqa_pipeline.results.queries import beyond_noise, differs_in_refusals
from medqa_pipeline.storage.database import Row

_MEASURES = {
    "image": "With the image minus without",
    "protocols": "Protocol minus plain",
    "controls": "Control minus plain",
}


def languages(subject: Subject) -> Iterator[Panel]:
    def draw(panel: sections.LanguagePanel, axes: Axes) -> None:
        lines_named(axes, [subject.names[row["model"]] for row in panel.rows], "Score on the same questions (%)")
        axes.set_xlim(0, 100)
        if panel.pass_mark is not None:
            axes.axvline(100 * panel.pass_mark, color=GREY, linestyle="--", linewidth=0.8, label="Pass mark")
        for line, row in enumerate(panel.rows):
            ends = [100 * row["score_a"], 100 * row["score_b"]]
            axes.plot(ends, [line, line], color="#bbbbbb")
            if beyond_noise(row):
                axes.plot(ends, [line, line], color="black", linewidth=2, label="Beyond noise (Holm)")
            estimate(axes, line, [row["score_b"], None, None], False, label="English")
            estimate(axes, line, [row["score_a"], None, None], color=ORANGE, marker="D", markersize=3, label="Local")

    for condition, panels in sections.languages(subject.benchmark, subject.board.models).items():
        if subject.wants(condition):
            yield from (Panel(subject.title(p.title, condition), len(p.rows), partial(draw, p)) for p in panels)


def effects(family: str, subject: Subject) -> Iterator[Panel]:
    if (found := sections.effects(subject.benchmark, subject.board.models).get(family)) is None:
        return

    def draw(own: list[Row], reach: float, axes: Axes) -> None:
        measure = f"{_MEASURES[family]} (points),\nwith 95% interval"
        lines_named(axes, [subject.names[row["subject"]] for row in own], measure)
        # Panels side by side are compared by eye, so they share the widest range.
        widest = max(100 * reach, *(other.get_xlim()[1] for other in axes.figure.axes))
        for other in axes.figure.axes:
            other.set_xlim(-widest, widest)
        axes.axvline(0, color="black", linewidth=0.6)
        for line, row in enumerate(own):
            is_firm = beyond_noise(row)
            label, colour = ("Beyond noise (Holm)", BLUE) if is_firm else ("Within noise", GREY)
            shares = [row[name] for name in ("difference", "ci_low", "ci_high")]
            estimate(axes, line, shares, is_firm, color=colour, label=label)
            if row["n_answered"] and differs_in_refusals(row):
                answered = [row["score_answered_a"] - row["score_answered_b"], None, None]
                estimate(axes, line, answered, color=ORANGE, marker="x", label="Where it answered both times")

    for condition, own in grouped(found.rows, "condition").items():
        if subject.wants(condition):
            yield Panel(subject.title(condition), len(own) + 0.7, partial(draw, own, found.reach))


def gaps(subject: Subject) -> Iterator[Panel]:
    """Yield a panel for each stratum, with each model's clearest gap."""

    def draw(own: list[Row], axes: Axes) -> None:
        labels = [f"{subject.names[row['model']]}: {row['group_a']} − {row['group_b']}" for row in own]
        lines_named(axes, labels, "Gap (points), with 95% interval.\nThe groups' questions differ too.")
        axes.axvline(0, color="black", linewidth=0.6)
        for line, row in enumerate(own):
            is_firm = beyond_noise(row)
            label, colour = ("Beyond noise (adjusted)", BLUE) if is_firm else ("Within noise", GREY)
            shares = [row[name] for name in ("difference", "ci_low", "ci_high")]
            estimate(axes, line, shares, is_firm, color=colour, label=label)

    query = """FROM gaps WHERE {own} QUALIFY row_number() OVER (
               PARTITION BY model, condition, stratum ORDER BY p_value, difference DESC, rowid) = 1 ORDER BY stratum"""
    for stratum, found in grouped(subject.benchmark.rows(query), "stratum").items():
        rows = {(row["model"], row["condition"]): row for row in found}
        own = [rows[key] for entry in subject.board.scored if (key := (entry.model, entry.condition)) in rows]
        if own and subject.benchmark.shows(stratum):
            yield Panel(subject.title(f"by {stratum}"), 1.4 * len(own) + 0.7, partial(draw, own))
