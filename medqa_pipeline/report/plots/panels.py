"""What every plot is made of: panels, in a figure of a journal's width, type sizes and fonts."""

import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.report.privacy import Published
from medqa_pipeline.results.leaderboard import Board
from medqa_pipeline.results.typeset import CONDITIONS
from medqa_pipeline.storage.files import saving

# Okabe and Ito's colours, which the colour-blind can tell apart. Markers differ too, for print in grey.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
BLUE, ORANGE, GREY = *COLOURS[:2], "#777777"
_MARKERS = "osD^vP*X"
_FACES = ("Arial", "Helvetica", "Liberation Sans", "DejaVu Sans")
_OTHER_SCRIPTS = ("Arial Unicode MS", "Noto Sans CJK JP", "Hiragino Sans", "Microsoft YaHei")
# In millimetres.
_FULL_WIDTH, _SINGLE_WIDTH, _LINE, _AROUND_A_PANEL, _TALLEST, _INCH = 180, 120, 4.6, 21, 2000, 25.4
_STYLE: dict[Any, Any] = {
    "font.size": 7.5,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "legend.frameon": False,
    "figure.constrained_layout.wspace": 0.06,
    "figure.constrained_layout.h_pad": 0.06,
    "text.parse_math": False,
    "savefig.dpi": 600,
    # Text stays text, and journals refuse the Type 3 fonts that are the default.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "medqa",
}
# Without a date, the same figures give the same file.
_UNDATED: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


@dataclass(frozen=True)
class Filters:
    benchmarks: Sequence[str] = ()
    models: Sequence[str] = ()
    condition: str | None = None
    by: str | None = None


@dataclass(frozen=True)
class Panel:
    """`lines` is its height, in lines of text. A `wide` one has no panel beside it."""

    title: str
    lines: float
    draw: Callable[[Axes], None]
    wide: bool = False


@dataclass(frozen=True)
class Subject:
    """A benchmark to plot, with the models that the filters leave. `names` says what each is called."""

    benchmark: Published
    board: Board
    filters: Filters
    names: Mapping[str, str]

    def wants(self, condition: str | None) -> bool:
        return condition is None or self.filters.condition in (None, condition)

    def title(self, *parts: str | None) -> str:
        """Return a panel's title. Conditions are put into words, where the benchmark has images."""
        about, has_images = self.benchmark.about, any(e.condition == "with_image" for e in self.board.tried)
        name = (about["display_name"] or self.benchmark.name) + " (invented)" * bool(about["invented"])
        shown = [part for part in parts if part and (has_images or part not in CONDITIONS)]
        return ", ".join([name, *(CONDITIONS.get(part, part) for part in shown)])


def series(n: int) -> dict[str, Any]:
    return {"color": COLOURS[n % len(COLOURS)], "marker": _MARKERS[n % len(_MARKERS)]}


def lines_named(axes: Axes, labels: Sequence[str], measure: str) -> None:
    """Draw a line for each label, from the top down, along a horizontal measure."""
    axes.set_yticks(range(len(labels)), [textwrap.fill(label, 34, max_lines=2, placeholder="…") for label in labels])
    axes.set(ylim=(len(labels) - 0.4, -0.6), xlabel=measure)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def estimate(
    axes: Axes, line: float, shares: Sequence[float | None], is_firm: bool = True, factor: float = 100, **style: Any
) -> None:
    """Draw a value with the two ends of its interval, by default in percent. One that is not firm is hollow."""
    value, low, high = (None if share is None else factor * share for share in shares)
    style = {"color": BLUE, "marker": "o"} | style
    if low is not None and high is not None:
        axes.plot([low, high], [line, line], color=style["color"], clip_on=False)
    axes.plot([value or 0], [line], linestyle="", markerfacecolor=None if is_firm else "white", clip_on=False, **style)


def save(panels: list[Panel], out: Path, width: float | None) -> list[str]:
    is_single = len(panels) == 1 and not panels[0].wide
    width = width or (_SINGLE_WIDTH if is_single else _FULL_WIDTH)
    abreast = 2 if width >= 150 and len(panels) > 1 and not any(panel.wide for panel in panels) else 1
    heights = [max(panel.lines for panel in panels[n : n + abreast]) + 0.5 for n in range(0, len(panels), abreast)]
    height = _LINE * sum(heights) + _AROUND_A_PANEL * len(heights)
    if height > _TALLEST:
        raise ConfigError(f"the figure would be {height:,.0f} mm tall\n  Narrow it with --benchmark, --model or --by.")
    installed, kind = get_font_names(), out.suffix[1:].lower()
    fonts = [face for face in (*_FACES, *_OTHER_SCRIPTS) if face in installed]
    with matplotlib.rc_context(), warnings.catch_warnings(record=True) as caught, saving(out) as aside:
        warnings.simplefilter("always", UserWarning)
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE | {"font.family": [*fonts, "sans-serif"]})
        figure = Figure(figsize=(width / _INCH, height / _INCH), layout="constrained")
        grid = figure.add_gridspec(len(heights), abreast, height_ratios=heights)
        for n, panel in enumerate(panels):
            axes = figure.add_subplot(grid[n])
            letter = f"({ascii_lowercase[n]}) " if 1 < len(panels) <= len(ascii_lowercase) else ""
            axes.set_title(textwrap.fill(letter + panel.title, int(width / abreast / (2.3 if abreast == 1 else 2.8))))
            panel.draw(axes)
        _add_legend(figure, width)
        figure.savefig(aside, format=kind, metadata=_UNDATED[kind])
    said = " ".join(str(warning.message) for warning in caught)
    remedies = {
        "missing from font": "no installed font has some of its characters; an SVG leaves them to the viewer's fonts",
        "constrained_layout": "its labels do not fit; raise --width, or give models a shorter `display_name`",
    }
    return [remedy for sign, remedy in remedies.items() if sign in said]


def _add_legend(figure: Figure, width: float) -> None:
    """Add one legend for all panels, in room that is added below them."""
    handles = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if handles:
        abreast = max(int(width / (12 + 1.45 * max(map(len, handles)))), 1)
        figure.legend(handles.values(), handles, loc="outside lower center", ncols=abreast, columnspacing=1.2)
        figure.set_figheight(figure.get_figheight() + (2 + 4 * -(-len(handles) // abreast)) / _INCH)
