"""The table of models by benchmarks, with each model's average."""

import math
from collections.abc import Callable, Sequence
from itertools import combinations
from statistics import NormalDist, fmean
from typing import NamedTuple

from medqa_pipeline.analysis.statistics import holm
from medqa_pipeline.core.errors import unknown
from medqa_pipeline.core.reporting import LOW_COVERAGE, SIGNIFICANCE
from medqa_pipeline.core.tables.figures import SUMMARY
from medqa_pipeline.results.queries import BESIDE_ACCURACY, display_names, figures_of, ranked, require_known, where
from medqa_pipeline.storage.database import Connection, Row, rows

CONDITIONS = {"with_image": "with images", "without_image": "without images"}
# Figures that are no share, or of which less is better, have neither a best nor an average here.
_UNFIT = ("accuracy_sd", "exam_points", "ece", "brier")
# By the two models, a benchmark and a condition.
Gaps = dict[tuple[str, str, str | None, str | None], Row]


class Column(NamedTuple):
    """The average has no benchmark and no condition."""

    benchmark: str | None
    condition: str | None
    heading: str


class Line(NamedTuple):
    """A cell is a row of the table `summary`, or None where the model has no figure."""

    model: str
    name: str
    cells: list[Row | None]


class Summary(NamedTuple):
    """The average is the last column. `notes` say what a reader could not tell from the cells."""

    metric: str
    columns: list[Column]
    lines: list[Line]
    notes: list[str]

    @property
    def rows(self) -> list[Row]:
        return [{name: cell[name] for name in SUMMARY.names} for line in self.lines for cell in line.cells if cell]


def summary(
    connection: Connection,
    benchmarks: Sequence[str] = (),
    models: Sequence[str] = (),
    condition: str | None = None,
    language: str = "all",
    metric: str = "accuracy",
) -> Summary:
    """`condition` chooses among the columns of a benchmark that was asked both with and without images."""
    _require_choices(connection, benchmarks, models, language, metric)
    selected = where(benchmark=benchmarks, model=models)
    figures = figures_of(connection, selected, None, metric, language)
    if metric == "accuracy_corrected" and figures:
        # Where nothing was corrected, the corrected accuracy is the plain one.
        reviewed = {figure["benchmark"] for figure in figures}
        figures += [f for f in figures_of(connection, selected, language=language) if f["benchmark"] not in reviewed]
    known = (_cell(figure) for figure in figures if figure["value"] is not None)
    entries = ranked(known, "benchmark", "condition")
    about = {row["benchmark"]: row for row in rows(connection, f"FROM benchmarks WHERE {where(benchmark=benchmarks)}")}
    columns = _columns(connection, list(dict.fromkeys(benchmarks or sorted(about))), entries, condition)
    columns, said = _said_once(columns)
    averaged = [column for n, column in enumerate(columns) if n == 0 or column.benchmark != columns[n - 1].benchmark]
    cells = {column: [e for e in entries if (e["benchmark"], e["condition"]) == column[:2]] for column in columns}
    pairs = f"kind = 'model' AND {where(benchmark=benchmarks, language=language, a=models, b=models)}"
    found = rows(connection, f"FROM comparisons WHERE {pairs}") if metric == "accuracy" else []
    gaps: Gaps = {(row["a"], row["b"], row["benchmark"], row["condition"]): row for row in found}
    average = Column(None, None, "Average")
    cells[average] = _averages([cells[column] for column in averaged])
    for column, own in cells.items():
        _mark(own, _p_values(own, averaged if column == average else [column], gaps), column in averaged)
    by_model = [{cell["model"]: cell for cell in own} for own in cells.values()]
    names = display_names(connection, "model")
    shown = dict.fromkeys(model for own in (by_model[-1], *by_model) for model in own)
    lines = [Line(model, names[model], [own.get(model) for own in by_model]) for model in shown]
    silent = [names[model] for model in models if model not in shown]
    sampled = {row["model"] for row in rows(connection, "FROM models") if (row.get("samples") or 1) > 1}
    if metric == "accuracy" and (drawn := [line.name for line in lines if line.model in sampled]):
        said.append(f"Scored on the first of several draws, and not on their vote: {', '.join(drawn)}.")
    return Summary(metric, list(cells), lines, said + _notes(columns, averaged, lines, about, silent, language))


def _cell(figure: Row) -> Row:
    corrected = figure["figures"].get("accuracy_corrected", {})
    return figure | {"accuracy": figure["value"], "corrected": corrected.get("value")}


def _require_choices(
    connection: Connection, benchmarks: Sequence[str], models: Sequence[str], language: str, metric: str
) -> None:
    require_known(connection, benchmarks, models)
    if metric not in (metrics := ["accuracy", *(name for name in BESIDE_ACCURACY if name not in _UNFIT)]):
        raise unknown("summary of the metric", metric, metrics)
    languages = [row["language"] for row in rows(connection, "SELECT DISTINCT language FROM items ORDER BY 1")]
    if language not in ("all", *languages):
        raise unknown("language", language, languages)


def _columns(connection: Connection, benchmarks: list[str], entries: list[Row], wanted: str | None) -> list[Column]:
    """A benchmark that nobody has a figure for keeps its column, so that it is seen to be missing."""
    names, columns = display_names(connection, "benchmark"), []
    for benchmark in benchmarks:
        conditions = sorted({entry["condition"] for entry in entries if entry["benchmark"] == benchmark})
        for condition in [wanted] if wanted in conditions else conditions or [None]:
            is_plain = len(conditions) < 2 and not (condition == "with_image" and wanted == "without_image")
            heading = names[benchmark] if is_plain else f"{names[benchmark]} ({CONDITIONS[str(condition)]})"
            columns.append(Column(benchmark, condition, heading))
    return columns


def _said_once(columns: list[Column]) -> tuple[list[Column], list[str]]:
    """A condition that all columns share moves from their headings to a note."""
    for condition, words in CONDITIONS.items():
        plain = [column._replace(heading=column.heading.removesuffix(f" ({words})")) for column in columns]
        if plain != columns and all(column.condition == condition for column in columns):
            return plain, [f"All were asked {words}."]
    return columns, []


def _averages(columns: list[list[Row]]) -> list[Row]:
    by_model = [{cell["model"]: cell for cell in column} for column in columns]
    complete = [model for column in by_model[:1] for model in column if all(model in own for own in by_model)]
    return ranked(_average([own[model] for own in by_model]) for model in complete)


def _average(cells: list[Row]) -> Row:
    """The benchmarks are independent, so the arms of their intervals add in squares."""
    mean = fmean(cell["accuracy"] for cell in cells)

    def end(name: str, sign: int) -> float | None:
        if any(cell[name] is None for cell in cells):
            return None
        return mean + sign * math.hypot(*(cell[name] - cell["accuracy"] for cell in cells)) / len(cells)

    return {
        "model": cells[0]["model"],
        "benchmark": None,
        "condition": None,
        "value": mean,
        "accuracy": mean,
        "corrected": None,
        "ci_low": end("ci_low", -1),
        "ci_high": end("ci_high", 1),
        "n": sum(cell["n"] for cell in cells),
        "coverage": min(cell["coverage"] for cell in cells),
        "partial": any(cell["partial"] for cell in cells),
    }


def _p_values(cells: list[Row], columns: list[Column], gaps: Gaps) -> dict[frozenset[str], float]:
    """Each pair's adjusted p-value: that of `comparisons`, or for an average that of the benchmarks' summed gaps."""
    pairs = {
        frozenset((a, b)): [gaps[a, b, column.benchmark, column.condition] for column in columns]
        for a, b in combinations(sorted(cell["model"] for cell in cells), 2)
        if all((a, b, column.benchmark, column.condition) in gaps for column in columns)
    }
    if len(columns) == 1:
        return {pair: gap["p_adjusted"] for pair, [gap] in pairs.items()}
    normal, p_values = NormalDist(), []
    for own in pairs.values():
        error = math.hypot(*(gap["ci_high"] - gap["ci_low"] for gap in own)) / (2 * normal.inv_cdf(0.975))
        p_values.append(2 * normal.cdf(-abs(sum(gap["difference"] for gap in own)) / error))
    return dict(zip(pairs, holm(p_values), strict=True))


def _mark(cells: list[Row], p_values: dict[frozenset[str], float], averaged: bool) -> None:
    """The cells come best first."""
    best = [c["model"] for c in cells if not c["partial"] and math.isclose(c["accuracy"], cells[0]["accuracy"])]
    for cell in cells:
        is_close = any(p_values.get(frozenset((cell["model"], other)), 0) >= SIGNIFICANCE for other in best)
        cell["best"] = cell["model"] in best
        cell["within_noise"] = is_close and not cell["best"] and not cell["partial"]
        cell["low_coverage"] = cell["coverage"] < LOW_COVERAGE
        cell["averaged"] = averaged


def _notes(
    columns: list[Column],
    averaged: list[Column],
    lines: list[Line],
    about: dict[str, Row],
    silent: list[str],
    language: str,
) -> list[str]:
    def headings(chosen: Callable[[Column], bool]) -> list[str]:
        return [column.heading for column in columns if chosen(column)]

    lists = {
        "Not in the average: {}.": headings(lambda column: column not in averaged),
        "Blocked, with any figures from the last good snapshot: {}.": headings(
            lambda c: about[str(c.benchmark)]["error"]
        ),
        "Invented for the demo: {}.": headings(lambda column: about[str(column.benchmark)]["invented"]),
        "No figure at all: {}.": silent,
        "Only the questions in the language {}.": [language] if language != "all" else [],
    }
    notes = [words.format(", ".join(names)) for words, names in lists.items() if names]
    return notes + ["A model that lacks one of the averaged columns has no average."] * any(
        not line.cells[-1] for line in lines
    )
