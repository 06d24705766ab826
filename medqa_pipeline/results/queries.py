"""Queries of the published tables that several commands share, and what their rows may be said to show."""

import re
from collections import Counter
from collections.abc import Sequence

from medqa_pipeline.core.errors import unknown
from medqa_pipeline.core.scores import CONFIDENCE_BINS, SIGNIFICANCE
from medqa_pipeline.core.text import interval, percent
from medqa_pipeline.storage.database import Connection, Row, rows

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
_NOTABLE_REFUSALS = 0.02
_CURVE = "benchmark, model, condition, source"
_VERDICTS = """
SELECT count(*) FILTER (status = 'applied' AND verdict = 'change') AS "keys corrected",
       count(*) FILTER (status = 'applied' AND verdict = 'keep') AS "keys kept",
       count(*) FILTER (status = 'applied' AND verdict = 'exclude') AS "questions excluded",
       count(*) FILTER (status = 'applied' AND about = 'reply') AS "verdicts on replies",
       count(*) FILTER (status = 'applied' AND about = 'sample') AS "marks on a random sample",
       count(*) FILTER (status IN ('out_of_turn', 'awaits_judge')) AS "marks not used yet",
       count(*) FILTER (status IN ('question_changed', 'no_such_reply')) AS "not applied, as the question or reply has changed"
FROM corrections WHERE {own}
"""
_GRADERS = {"rules": "The rules agree", "judge": "The judge agrees"}
_SAMPLES = {"doubtful": "the reviewed replies", "random": "the marks on replies drawn at random"}


def literal(value: str | None) -> str:
    """Quote text for SQL. Bound parameters would make DuckDB import pandas, which takes longer than all the rest."""
    return "NULL" if value is None else "'" + value.replace("'", "''").replace("\0", "") + "'"


def where(**columns: str | Sequence[str] | None) -> str:
    """Return a condition that each column has its value, or one of its values. An empty one is left out."""
    chosen = {name: [value] if isinstance(value, str) else value for name, value in columns.items() if value}
    return " AND ".join(f'"{name}" IN ({", ".join(map(literal, values))})' for name, values in chosen.items()) or "true"


def involving(models: Sequence[str]) -> str:
    """Return a condition on `comparisons`: all that one model is in, or those among several."""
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
    """Return what each `model` or `benchmark` is called in a table or a figure. No two are called the same."""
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


def beyond_noise(comparison: Row) -> bool:
    return comparison["p_adjusted"] is not None and bool(comparison["p_adjusted"] < SIGNIFICANCE)


def differs_in_refusals(comparison: Row) -> bool:
    """Return whether one side declined notably more often.

    A model that will not answer without the picture seems to gain from it, whatever it sees there.
    """
    return bool(abs(comparison["unanswered_a"] - comparison["unanswered_b"]) >= _NOTABLE_REFUSALS)


def only_refusals(comparison: Row) -> bool:
    """Return whether refusals can make up most of the difference, and only noise is left where both sides answered."""
    leans = (comparison["unanswered_b"] - comparison["unanswered_a"]) / (comparison["difference"] or 1) > 0.5
    return bool(leans and (comparison["p_answered"] is None or comparison["p_answered"] >= SIGNIFICANCE))


def _answers(benchmarks: Sequence[str], models: Sequence[str]) -> str:
    return f"""SELECT benchmark, model, condition, confidence_source AS source, confidence,
                      coalesce(value, 0) AS correct
               FROM scores WHERE draw = 'main' AND confidence IS NOT NULL
                                 AND outcome IN ('correct', 'incorrect', 'undecided')
                                 AND {where(benchmark=benchmarks, model=models)}"""


def reliability(connection: Connection, benchmarks: Sequence[str] = (), models: Sequence[str] = ()) -> list[Row]:
    """Return a reliability diagram's points: the mean `confidence`, `accuracy` and `n` of each `bin` of `ece`."""
    place = " + ".join(f"(confidence > {n} / {CONFIDENCE_BINS})::INTEGER" for n in range(1, CONFIDENCE_BINS))
    return rows(
        connection,
        f"""SELECT {_CURVE}, bin, avg(confidence) AS confidence, avg(correct) AS accuracy, count(*) AS n
            FROM (SELECT *, {place} AS bin FROM ({_answers(benchmarks, models)})) GROUP BY ALL ORDER BY ALL""",
    )


def abstention(connection: Connection, benchmarks: Sequence[str] = (), models: Sequence[str] = ()) -> list[Row]:
    """Return the `accuracy` on the `n` answers left when those under `threshold` are `skipped`, in steps of 1%.

    Answers of equal confidence go together, since the model cannot tell them apart.
    """
    return rows(
        connection,
        f"""WITH levels AS (
                SELECT {_CURVE}, confidence AS threshold, count(*) AS answers, sum(correct) AS correct
                FROM ({_answers(benchmarks, models)}) GROUP BY ALL
            ), kept AS (
                SELECT {_CURVE}, threshold, sum(answers) OVER surer AS n, sum(correct) OVER surer AS correct,
                       sum(answers) OVER (PARTITION BY {_CURVE}) AS total
                FROM levels WINDOW surer AS (PARTITION BY {_CURVE} ORDER BY threshold DESC)
            )
            SELECT {_CURVE}, threshold, (total - n) / total AS skipped, correct / n AS accuracy, n FROM kept
            QUALIFY row_number() OVER (PARTITION BY {_CURVE}, 100 * (total - n) // total ORDER BY threshold) = 1
            ORDER BY ALL""",
    )


def reviewed(connection: Connection, benchmark: str) -> list[str]:
    """Say what reviewers decided about a benchmark, in sentences that quote none of it."""
    own = where(benchmark=benchmark)
    [counts] = rows(connection, _VERDICTS.format(own=own))
    done = "; ".join(f"{what}: {count:,}" for what, count in counts.items() if count)
    return [f"Reviewed: {done}."] * bool(done) + [
        f"{_GRADERS[row['grader']]} with the reviewers on {percent(row['agreement'])} of {_SAMPLES[row['sample']]} "
        f"(n = {row['n']:,}, 95% interval {interval(row['ci_low'], row['ci_high'])}). "
        f"Right but not credited: {row['missed']:,}; credited but not right: {row['overcredited']:,}."
        for row in rows(connection, f"FROM agreement WHERE {own} AND n > 0 ORDER BY sample DESC, grader DESC")
    ]
