"""Rows as CSV and JSON Lines, and the leaderboard's grids as Markdown and as LaTeX that needs no package."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TextIO

from medqa_pipeline.core.text import as_cell, for_markdown, for_terminal, interval
from medqa_pipeline.results import findings
from medqa_pipeline.results.leaderboard import Leaderboard, summary_row
from medqa_pipeline.results.typeset import Cell, Grid, board_grids, summary_grid

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}", "–": "--"}
_LATEX |= {"†": r"$^\dagger$", "‡": r"$^\ddagger$", "§": r"$^\S$", "¶": r"$^\P$", "≥": r"$\geq$", "−": "$-$", "`": ""}
_LATEX |= {character: "\\" + character for character in "&%$#_{}"}


def write_csv(file: TextIO, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    writer = csv.writer(file, lineterminator="\r\n")
    writer.writerow(map(as_cell, names))
    for row in rows:
        writer.writerow(_json(value) if isinstance(value, list | dict) else as_cell(value) for value in row)


def write_json_lines(file: TextIO, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    file.writelines(_json(dict(zip(names, row, strict=True))) + "\n" for row in rows)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def summary_sheet(results: Leaderboard) -> tuple[list[str], list[list[Any]]]:
    """Return a line for each model, with all that is known of each cell."""
    fields = ("score", "score_at_most", "ci_low", "ci_high", "n", "coverage", "best", "within_noise", "low_coverage")
    boards, lines = [*results.boards, results.average], []
    for model in results.average.entries:
        entries = [(board, board.by_model.get(model.model)) for board in boards]
        cells = [summary_row(board, own) if own and own.headline.value is not None else {} for board, own in entries]
        lines.append([model.model, model.name, *(cell.get(field) for cell in cells for field in fields)])
    head = [f"{board.title} {field}".removesuffix(" score") for board in boards for field in fields]
    return ["model", "display_name", *head], lines


def leaderboard_columns(results: Leaderboard) -> dict[str, list[Any]]:
    """Return a row for each model and condition, with or without a score."""
    found = [
        summary_row(board, entry)
        | {"role": entry.role, "cost_per_1000": entry.cost, "latency": entry.latency}
        | {"status": "blocked" if board.error else "ok"}
        | {"incomplete": "; ".join(reason.text for reason in findings.why_incomplete(board, entry)) or None}
        for board in results.boards
        for entry in [*board.entries, *board.others]
    ]
    names = ["benchmark", "model", "condition", "score", "score_at_most", "accuracy", "ci_low", "ci_high", "n"]
    names += ["coverage", "status", "role", "place", "best", "within_noise", "cost_per_1000", "latency", "incomplete"]
    return {name: [row[name] for row in found] for name in names}


def summary_document(results: Leaderboard) -> list[Grid]:
    """Return the summary for a paper, with the last column's interval and with every caveat in its notes."""
    grid = summary_grid(results)
    lines = grid.lines
    if results.overall in results.columns:
        at = results.columns.index(results.overall) + 1
        intervals = [Cell(interval(line.figure.ci_low, line.figure.ci_high)) for line in lines]
        lines = [
            line._replace(cells=[*line.cells[:at], cell, *line.cells[at:]])
            for line, cell in zip(lines, intervals, strict=True)
        ]
        grid = grid._replace(head=[*grid.head[: at + 1], "95% interval", *grid.head[at + 1 :]])
    said = [remark.text for remark in [findings.verdict(results.overall), *findings.findings(results)] if remark]
    return [grid._replace(title="", lines=[line._replace(tags=()) for line in lines], notes=[*said, *grid.notes])]


def leaderboard_document(results: Leaderboard) -> list[Grid]:
    """Return each benchmark's grids, with its verdict and findings in the notes of the first."""
    grids = []
    for board in results.boards:
        first, *rest = board_grids(results, board)
        said = [remark.text for remark in [findings.verdict(board), *findings.findings(results.of(board))] if remark]
        grids += [first._replace(notes=[*said, *first.notes]), *rest]
    return grids


def _set(grid: Grid, escaped: Callable[[str], str], bold: str, italic: str) -> tuple[list[list[str]], str]:
    """Return the headings and the lines as text, and each column's alignment. Tags become a last column."""
    has_tags, group = any(line.tags for line in grid.lines), ""
    lines = [list(map(escaped, [*grid.head, *["Note"] * has_tags]))]
    for line in grid.lines:
        if line.group != group:
            lines.append([italic % escaped(group := line.group), *[""] * (len(lines[0]) - 1)])
        cells = [(bold if cell.is_best else "%s") % escaped(cell.text) for cell in line.cells]
        lines.append([escaped(line.label), *cells, *[escaped("; ".join(tag.text for tag in line.tags))] * has_tags])
    return lines, "l" + "r" * (len(grid.head) - 1) + "l" * has_tags


def as_markdown(grids: Sequence[Grid]) -> str:
    parts = []
    for grid in grids:
        (head, *body), alignment = _set(grid, for_markdown, "**%s**", "*%s*")
        rule = ["---" if side == "l" else "---:" for side in alignment]
        parts += [f"### {for_markdown(grid.title)}"] if grid.title else []
        parts += ["\n".join(f"| {' | '.join(line)} |" for line in [head, rule, *body])] if body else []
        parts += [for_markdown(" ".join(notes).replace("`", "")) for notes in (grid.notes, grid.legend) if notes]
    return "\n\n".join(parts) + "\n"


def as_latex(grids: Sequence[Grid]) -> str:
    parts = []
    for grid in grids:
        cells, alignment = _set(grid, _for_latex, r"\textbf{%s}", r"\emph{%s}")
        head, *body = [" & ".join(line) + r" \\" for line in cells]
        lines = [rf"{_for_latex(grid.title)}\par\smallskip"] if grid.title else []
        lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}"]
        if notes := " ".join([*grid.legend, *grid.notes]):
            lines.append(rf"\par\smallskip{{\footnotesize {_for_latex(notes)}\par}}")
        parts.append("\n".join(lines))
    return "\n\\par\\bigskip\n".join(parts) + "\n"


def _for_latex(text: str) -> str:
    return " ".join(for_terminal(text).split()).translate(str.maketrans(_LATEX))


def beyond_pdflatex(text: str) -> list[str]:
    """Return the characters that are not Latin letters or common punctuation."""
    return sorted(set(re.findall("[^\0-\u017f\u2010-\u2014\u2018-\u201d]", text)))
