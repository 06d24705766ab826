"""The leaderboard and the summary as tables for a paper. The LaTeX needs no package."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from medqa_pipeline.core.reporting import LOW_COVERAGE
from medqa_pipeline.core.text import for_markdown, for_terminal, interval, percent
from medqa_pipeline.results.queries import BESIDE_ACCURACY, accuracy_cells
from medqa_pipeline.results.summary import Summary
from medqa_pipeline.storage.database import Row

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}", "–": "--"}
_LATEX |= {"†": r"$^\dagger$", "‡": r"$^\ddagger$"} | {character: "\\" + character for character in "&%$#_{}"}
_MARKS = {"within_noise": "†", "low_coverage": "‡"}
_LEGEND = {
    "best": "Bold: the best of its column.",
    "within_noise": "† Within noise of the best, by a paired test with Holm's adjustment.",
    "low_coverage": f"‡ Computed on under {LOW_COVERAGE:.0%} of the questions.",
}


class Bold(str):
    """A cell that is set in bold."""


class Grid(NamedTuple):
    """The first line holds the headings. The first `left` columns are text, and the rest figures."""

    lines: list[list[str]]
    left: int
    notes: Sequence[str] = ()

    def set_with(self, escaped: Callable[[str], str], bold: str) -> list[list[str]]:
        return [[(bold if isinstance(cell, Bold) else "%s") % escaped(cell) for cell in line] for line in self.lines]


def leaderboard_grid(board: list[Row]) -> Grid:
    head = ["Benchmark", "Model", "Condition", "Accuracy", "95% interval", "n", "Coverage"]
    named = {"ok": "{}", "blocked": "{} (blocked: last good snapshot)"}
    body = [
        [named[row["status"]].format(row["benchmark"]), row["model"], row["condition"], *accuracy_cells(row)]
        for row in board
    ]
    return Grid([head, *body], left=3)


def summary_grid(summary: Summary) -> Grid:
    lines = [["Model", *(column.heading for column in summary.columns), "95% interval"]]
    for line in summary.lines:
        average = line.cells[-1] or {}
        lines.append([line.name, *map(_cell, line.cells), interval(average.get("ci_low"), average.get("ci_high"))])
    what = "Accuracy" if summary.metric == "accuracy" else ": ".join(BESIDE_ACCURACY[summary.metric]) + ","
    legend = [words for mark, words in _LEGEND.items() if any(row[mark] for row in summary.rows)]
    return Grid(lines, 1, [f"{what} in percent.", *legend, *_cautions(summary), *summary.notes])


def _cautions(summary: Summary) -> Iterator[str]:
    columns = {
        column.heading: [cell for line in summary.lines if (cell := line.cells[n])]
        for n, column in enumerate(summary.columns)
    }
    if any(own and not max(own, key=lambda cell: cell["accuracy"])["best"] for own in columns.values()):
        yield "A model with far fewer replies than the rest is never the best."
    reviewed = [heading for heading, own in columns.items() if any(cell["corrected"] is not None for cell in own)]
    if reviewed and summary.metric != "accuracy_corrected":
        yield f"Without the reviewers' corrections: {', '.join(reviewed)}."


def _cell(cell: Row | None) -> str:
    if cell is None:
        return "–"
    text = percent(cell["accuracy"]).removesuffix("%") + "".join(sign for mark, sign in _MARKS.items() if cell[mark])
    return Bold(text) if cell["best"] else text


def summary_sheet(summary: Summary) -> tuple[list[str], list[list[Any]]]:
    """A line for each model, with all that is known of each cell."""
    fields = ("accuracy", "ci_low", "ci_high", "n", "coverage", "best", "within_noise", "low_coverage")
    head = [f"{column.heading} {field}".removesuffix(" accuracy") for column in summary.columns for field in fields]
    return ["model", "display_name", *head], [
        [line.model, line.name, *(cell and cell[field] for cell in line.cells for field in fields)]
        for line in summary.lines
    ]


def as_markdown(grid: Grid) -> str:
    head, *body = grid.set_with(for_markdown, "**%s**")
    rule = ["---"] * grid.left + ["---:"] * (len(head) - grid.left)
    table = "".join(f"| {' | '.join(line)} |\n" for line in [head, rule, *body])
    return table + (f"\n{for_markdown(' '.join(grid.notes))}\n" if grid.notes else "")


def as_latex(grid: Grid) -> str:
    headings, *cells = grid.set_with(_for_latex, r"\textbf{%s}")
    # On one line, a benchmark's two columns would take most of a page's width.
    headings = [
        re.sub(r"(.+) (\(with(?:out)? images\))$", r"\\shortstack[r]{\\strut \1\\\\\2}", text) for text in headings
    ]
    head, *body = [" & ".join(line) + r" \\" for line in [headings, *cells]]
    columns = "l" * grid.left + "r" * (len(grid.lines[0]) - grid.left)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}"]
    if grid.notes:
        lines.append(rf"\par\smallskip{{\footnotesize {_for_latex(' '.join(grid.notes))}\par}}")
    return "\n".join(lines) + "\n"


def _for_latex(text: str) -> str:
    return " ".join(for_terminal(text).split()).translate(str.maketrans(_LATEX))


def beyond_pdflatex(text: str) -> list[str]:
    """The characters that are not Latin letters or common punctuation."""
    return sorted(set(re.findall("[^\0-\u017f\u2010-\u2014\u2018-\u201d]", text)))
