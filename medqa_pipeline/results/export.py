"""Tables as CSV, Parquet and JSON Lines, and the leaderboard as Markdown and LaTeX."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from medqa_pipeline.core.text import as_cell, for_markdown, interval, percent
from medqa_pipeline.storage.database import Row

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "–": "--"}


def write_csv(file: TextIO, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    writer = csv.writer(file, lineterminator="\r\n")
    writer.writerow(map(as_cell, names))
    for row in rows:
        writer.writerow(_json(value) if isinstance(value, list | dict) else as_cell(value) for value in row)


def write_json_lines(file: TextIO, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    file.writelines(_json(dict(zip(names, row, strict=True))) + "\n" for row in rows)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def accuracy_cells(row: Row) -> list[str]:
    return [percent(row["value"]), interval(row["ci_low"], row["ci_high"]), f"{row['n']:,}", percent(row["coverage"])]


def _cells(board: list[Row]) -> list[list[str]]:
    head = ["Benchmark", "Model", "Condition", "Accuracy", "95% interval", "n", "Coverage"]
    named = {"ok": "{}", "blocked": "{} (blocked: last good snapshot)"}
    return [head] + [
        [named[row["status"]].format(row["benchmark"]), row["model"], row["condition"], *accuracy_cells(row)]
        for row in board
        if row["n"]
    ]


def as_markdown(board: list[Row]) -> str:
    head, *body = [[for_markdown(cell) for cell in line] for line in _cells(board)]
    return "".join(f"| {' | '.join(line)} |\n" for line in [head, ["---"] * 3 + ["---:"] * 4, *body])


def as_latex(board: list[Row]) -> str:
    def escaped(cell: str) -> str:
        return re.sub(r"[\\~^<>|\[–&%$#_{}]", lambda match: _LATEX.get(match[0], "\\" + match[0]), cell)

    head, *body = [" & ".join(map(escaped, line)) + r" \\" for line in _cells(board)]
    lines = [r"\begin{tabular}{lllrrrr}", r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}"]
    return "\n".join(lines) + "\n"
