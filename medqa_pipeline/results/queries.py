"""The questions that commands put to the database."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

from medqa_pipeline.core.errors import unknown
from medqa_pipeline.core.reporting import LOW_COVERAGE
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.core.text import interval, percent
from medqa_pipeline.storage.database import Connection, Row, rows

# Shown where a model has them. By metric: the column's heading, and what it means.
BESIDE_ACCURACY = {
    "accuracy_corrected": ("Corrected", "accuracy with reviewers' keys, exclusions and verdicts on replies"),
    "accuracy_answered": ("Accuracy if answered", "accuracy on the replies that commit to an answer"),
    "accuracy_mean": ("Mean", "the mean accuracy of the repeated draws"),
    "accuracy_sd": ("SD", "the standard deviation of the draws' accuracies"),
    "accuracy_vote": ("Vote", "the accuracy of the draws' commonest answer"),
    "accuracy_judged": ("Judged", "accuracy where a judge model decides open answers and unread replies"),
    "accuracy_circular": ("Circular", "right only if right under every rotation of the options"),
    "accuracy_as_recorded": ("As recorded", "by the source's own reading of each reply, with failed calls as wrong"),
    "exact_match": ("Exact match", "the share of open answers that have their key's very words"),
    "token_f1": ("Token F1", "the overlap of words between an open answer and its key"),
    "token_recall": ("Token recall", "the share of the key's words that an open answer has"),
    "macro_f1": ("Macro F1", "the mean F1 of the options, which are the same in every question"),
    "acc_norm": ("acc_norm", "the likeliest option, allowing for its length"),
    "exam_accuracy": ("Exam accuracy", "the mean over exams, then over categories"),
    "exam_points": ("Exam points", "+3 for a right answer and −1 for a wrong one, averaged as exam accuracy is"),
    "ece": ("ECE", "the expected calibration error: how far confidence is from accuracy; lower is better"),
    "brier": ("Brier", "the mean squared error of the confidence; lower is better"),
}


def literal(value: str | None) -> str:
    """Text as SQL. Bound parameters would make DuckDB import pandas, which takes longer than all the rest."""
    return "NULL" if value is None else "'" + value.replace("'", "''").replace("\0", "") + "'"


def where(**columns: str | Sequence[str] | None) -> str:
    """A condition that each column has its value, or one of its values. An empty one is left out."""
    chosen = {name: [value] if isinstance(value, str) else value for name, value in columns.items() if value}
    return " AND ".join(f'"{name}" IN ({", ".join(map(literal, values))})' for name, values in chosen.items()) or "true"


def involving(models: Sequence[str]) -> str:
    """A condition on `comparisons`: all that one model is in, or those among several."""
    of_pair = f"{where(a=models)} {'AND' if len(models) > 1 else 'OR'} {where(b=models)}"
    return f"if(kind IN ('model', 'protocol'), {of_pair}, {where(model=models)})"


def require_known(connection: Connection, benchmarks: Sequence[str] = (), models: Sequence[str] = ()) -> None:
    for kind, names in (("benchmark", benchmarks), ("model", models)):
        known = [row[kind] for row in rows(connection, f"SELECT {kind} FROM {kind}s")] if names else []
        if strangers := [name for name in names if name not in known]:
            raise unknown(kind, strangers[0], known)


def display_names(connection: Connection, kind: str) -> dict[str, str]:
    """What each `model` or `benchmark` is called in a table or a figure. No two are called the same."""
    names = {}
    for row in rows(connection, f"FROM {kind}s"):
        shown = row.get("display_name")
        names[row[kind]] = f"{shown} ({row['protocol']})" if shown and row.get("protocol") else shown or row[kind]
    uses = Counter(names.values())
    return {name: shown if uses[shown] == 1 or shown == name else f"{shown} ({name})" for name, shown in names.items()}


def leaderboard(
    connection: Connection, benchmarks: Sequence[str] = (), models: Sequence[str] = (), by: str | None = None
) -> list[Row]:
    """Accuracy on the main draw, best first, with all `figures` by metric. `by` is `language` or a stratum."""
    require_known(connection, benchmarks, models)
    slices = [row["slice"] for row in rows(connection, "SELECT DISTINCT slice FROM metrics WHERE slice <> 'all'")]
    if by not in (None, "language", *slices):
        raise unknown("stratum", str(by), ["language", *sorted(slices)])
    found = figures_of(connection, where(benchmark=benchmarks, model=models), by)
    board = ranked(found, "benchmark", "part", "condition")
    for entry in board:
        shares = {outcome.value: entry["figures"][f"share_{outcome}"] for outcome in Outcome}
        entry["counts"] = {outcome: round(share["value"] * share["n"]) for outcome, share in shares.items()}
        entry["items"] = sum(entry["counts"].values())
    return board


def beside_accuracy(connection: Connection, entries: Sequence[Row]) -> list[str]:
    """The metrics that add something to these entries of one benchmark's leaderboard."""
    own = where(benchmark=[entry["benchmark"] for entry in entries[:1]])
    [(option_lists,)] = connection.execute(f"SELECT count(DISTINCT options) FROM items WHERE {own}").fetchall()
    known = {metric for entry in entries for metric, figure in entry["figures"].items() if figure["value"] is not None}
    needless = {
        "macro_f1": option_lists > 1,
        "accuracy_answered": all(
            entry["counts"]["correct"] + entry["counts"]["incorrect"] == entry["n"] for entry in entries
        ),
    }
    return [metric for metric in BESIDE_ACCURACY if metric in known and not needless.get(metric)]


def accuracy_cells(row: Row) -> list[str]:
    return [percent(row["value"]), interval(row["ci_low"], row["ci_high"]), f"{row['n']:,}", percent(row["coverage"])]


def figure_text(metric: str, value: float | None) -> str:
    digits = {"exam_points": 1, "ece": 3, "brier": 3}
    return f"{value:.{digits[metric]}f}" if metric in digits and value is not None else percent(value)


def figures_of(
    connection: Connection, selected: str, by: str | None = None, metric: str = "accuracy", language: str = "all"
) -> list[Row]:
    """The main draw's figure of one metric, with the others in `figures`."""
    part, chosen = "slice_value", where(language=language, slice=by or "all")
    if by == "language":
        part, chosen = "language", "language <> 'all' AND slice = 'all'"
    query = f"""SELECT benchmark, model, condition, {part} AS part, provider, status,
                       map(list(metric), list(struct_pack(value, ci_low, ci_high, n, coverage))) AS figures
                FROM metrics JOIN models USING (benchmark, model) JOIN benchmarks USING (benchmark)
                WHERE draw = 'main' AND {chosen} AND {selected} GROUP BY ALL"""
    return [row | row["figures"][metric] for row in rows(connection, query) if metric in row["figures"]]


def ranked(entries: Iterable[Row], *within: str) -> list[Row]:
    """Best first, among those that share the columns `within`.

    A lucky trial on a few items is `partial`, and is never placed above a model that answered them all.
    """

    def group(entry: Row) -> list[str]:
        return [entry[column] for column in within]

    board = []
    for _, grouped in groupby(sorted(entries, key=group), group):
        own = list(grouped)
        fullest = max(entry["coverage"] for entry in own)
        own = [{"partial": entry["coverage"] < LOW_COVERAGE * fullest} | entry for entry in own]
        board += sorted(own, key=lambda e: (e["partial"], e["value"] is None, -(e["value"] or 0), e["model"]))
    return board
