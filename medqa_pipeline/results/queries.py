"""The questions that commands put to the database."""

import re
from collections import Counter
from collections.abc import Sequence

from medqa_pipeline.core.errors import unknown
from medqa_pipeline.core.text import percent
from medqa_pipeline.storage.database import Connection, rows

# Shown where a model has them. By metric: the column's heading, and what it means.
BESIDE_SCORE = {
    "score_corrected": ("Corrected score", "the score with the judge's bias removed, by clinicians' marks on a sample"),
    "accuracy_corrected": ("Corrected", "accuracy with reviewers' keys, exclusions and verdicts on replies"),
    "score_raw": ("Raw", "the mean share of a rubric's points, not clipped and not adjusted for length"),
    "score_length_adjusted": ("Length-adjusted", "the score less a penalty for long replies"),
    "reply_length": ("Characters", "the mean length of a reply"),
    "label_f1": ("F1", "the judge's macro F1 against the physicians' labels"),
    "label_f1_physicians": ("Physicians' F1", "the physicians' own, against each other"),
    "accuracy": ("By rules alone", "accuracy: the share that is credited without the judge"),
    "accuracy_answered": ("Accuracy if answered", "accuracy on the replies that commit to an answer"),
    "score_mean": ("Mean score", "the mean score of the repeated draws"),
    "score_sd": ("SD of scores", "the standard deviation of the draws' scores"),
    "score_worst": ("Worst", "the score of each question's worst draw"),
    "score_vote": ("Vote's score", "the score of the draws' commonest answer"),
    "accuracy_mean": ("Mean", "the mean accuracy of the repeated draws"),
    "accuracy_sd": ("SD", "the standard deviation of the draws' accuracies"),
    "accuracy_vote": ("Vote", "the accuracy of the draws' commonest answer"),
    "accuracy_judged": ("Judged", "accuracy where a judge decides, on the replies that have its verdict"),
    "accuracy_circular": ("Circular", "right only if right under every rotation of the options"),
    "accuracy_as_recorded": ("As recorded", "by the source's own reading of each reply, with failed calls as wrong"),
    "exact_match": ("Exact match", "the share of open answers that have their key's very words"),
    "token_f1": ("Token F1", "the overlap of words between an open answer and its key"),
    "token_recall": ("Token recall", "the share of the key's words that an open answer has"),
    "macro_f1": ("Macro F1", "the mean F1 of the options, which are the same in every question"),
    "acc_norm": ("acc_norm", "the likeliest option, allowing for its length"),
    "exam_accuracy": ("Exam accuracy", "the mean over exams, then over categories"),
    "exam_points": ("Exam points", "by the exam's own rules; of several exams, averaged as exam accuracy is"),
    "ece": ("ECE", "the expected calibration error: how far confidence is from accuracy; lower is better"),
    "brier": ("Brier", "the mean squared error of the confidence; lower is better"),
}
# These are no shares, or less of them is better, so they have neither a best nor an average.
_UNRANKED = ("reply_length", "score_sd", "accuracy_sd", "exam_points", "ece", "brier")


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


def require_rankable(metric: str) -> None:
    known = ["score", *(name for name in BESIDE_SCORE if name not in _UNRANKED)]
    if metric not in known and not re.fullmatch(r"top_\d+", metric):
        raise unknown("summary of the metric", metric, [*known, "top_K"])


def display_names(connection: Connection, kind: str) -> dict[str, str]:
    """What each `model` or `benchmark` is called in a table or a figure. No two are called the same."""
    names = {}
    for row in rows(connection, f"FROM {kind}s"):
        shown = row.get("display_name")
        names[row[kind]] = f"{shown} ({row['protocol']})" if shown and row.get("protocol") else shown or row[kind]
    uses = Counter(names.values())
    return {name: shown if uses[shown] == 1 or shown == name else f"{shown} ({name})" for name, shown in names.items()}


def described(metric: str) -> tuple[str, str]:
    """Return a metric's heading and its meaning."""
    if (places := metric.removeprefix("top_")) != metric:
        return f"Top {places}", f"the share of lists that have the key among their first {places}"
    return BESIDE_SCORE[metric]


def figure_text(metric: str, value: float | None) -> str:
    if metric == "exam_points" and value is not None:
        return f"{round(value, 1):,g}"
    digits = {"ece": 3, "brier": 3, "reply_length": 0}
    return f"{value:,.{digits[metric]}f}" if metric in digits and value is not None else percent(value)
