"""Each model's nights: the verdicts, and charts of the evidence."""

import io
import re
import warnings
from dataclasses import dataclass

from markupsafe import Markup

from medqa_pipeline.report.reading import Published, grouped
from medqa_pipeline.storage.database import Row

MOST_NIGHTS = 60
_COLOURS = {"stable": "#1f5fa8", "drifted": "#b3261e", "inconclusive": "#8a6100"}
_MARKERS = {"stable": "o", "drifted": "D", "inconclusive": "x"}
_NIGHTS = """
SELECT *, count(*) OVER (PARTITION BY model) AS nights FROM drift WHERE benchmark = $benchmark
QUALIFY row_number() OVER (PARTITION BY model ORDER BY judged_at DESC, draw DESC) <= $most
ORDER BY model, judged_at, draw
"""


@dataclass(frozen=True)
class History:
    """`nights` holds the latest of `total`, oldest first. `charts` are by caption."""

    model: str
    total: int
    nights: list[Row]
    charts: dict[str, Markup]


def histories(benchmark: Published) -> list[History]:
    found = grouped(benchmark.rows(_NIGHTS, most=MOST_NIGHTS), "model")
    return [History(model, nights[0]["nights"], nights, _charts(nights)) for model, nights in found.items()]


def _charts(nights: list[Row]) -> dict[str, Markup]:
    if sum(night["changed"] is not None for night in nights) < 2:
        return {}
    return {
        "Answers that differ from the baseline's (dashed: the model's own noise)": _chart(nights, "changed", "noise"),
        "Accuracy on the panel (dashed: the baseline's)": _chart(nights, "accuracy", "accuracy_baseline"),
    }


def _chart(nights: list[Row], measure: str, reference: str) -> Markup:
    import matplotlib
    from matplotlib.figure import Figure

    def percents(column: str, verdict: str | None = None) -> list[float]:
        return [
            100 * night[column] if night[column] is not None and verdict in (None, night["verdict"]) else float("nan")
            for night in nights
        ]

    out, places = io.StringIO(), range(len(nights))
    with matplotlib.rc_context(), warnings.catch_warnings():
        # The browser draws the text, so a glyph that matplotlib's font lacks does no harm.
        warnings.simplefilter("ignore")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "medqa", "text.parse_math": False})
        figure = Figure(figsize=(4.6, 1.9))
        axes = figure.add_axes((0.11, 0.15, 0.86, 0.8))
        axes.plot(places, percents(reference), "--", color="#5b6673", linewidth=1, clip_on=False)
        axes.plot(places, percents(measure), color=_COLOURS["stable"], linewidth=1.2, clip_on=False)
        for verdict, colour in _COLOURS.items():
            axes.plot(places, percents(measure, verdict), _MARKERS[verdict], color=colour, markersize=4, clip_on=False)
        ticks = sorted({0, (len(nights) - 1) // 2, len(nights) - 1})
        axes.set_xticks(ticks, [nights[place]["draw"][:16] for place in ticks])
        axes.get_xticklabels()[0].set_horizontalalignment("left")
        axes.get_xticklabels()[-1].set_horizontalalignment("right")
        axes.set_ylim(0, 100 if measure == "accuracy" else min(max(axes.get_ylim()[1] * 1.1, 10), 100))
        axes.locator_params(axis="y", nbins=4, integer=True)
        axes.yaxis.set_major_formatter("{x:.0f}%")
        axes.tick_params(length=0, pad=5, labelsize=9.5, labelcolor="#5b6673")
        axes.grid(axis="y", color="#e3e7ec")
        axes.spines[:].set_visible(False)
        figure.savefig(
            out, format="svg", transparent=True, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    return _inline(out.getvalue())


def _inline(svg: str) -> Markup:
    """The page's policy allows no inline style, so each becomes attributes."""

    def attributes(style: re.Match[str]) -> str:
        pairs = (declaration.split(": ", 1) for declaration in style[1].split("; "))
        return "".join(f' {name}="{value}"' for name, value in pairs if name not in ("font", "font-family"))

    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    return Markup(re.sub(r"<[^>]+>", lambda tag: re.sub(r' style="([^"]*)"', attributes, tag[0]), svg))
