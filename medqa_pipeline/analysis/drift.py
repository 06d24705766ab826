"""Whether a night's answers differ from the baseline's by more than the model differs from itself."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from medqa_pipeline.analysis.statistics import mcnemar, paired_difference
from medqa_pipeline.core.scores import UNANSWERED, Outcome
from medqa_pipeline.storage.database import Row

# The four tests' false-alarm rates, which add up to one night in a hundred.
ALPHA_CHANGED, ALPHA_SCORE, ALPHA_ACCURACY, ALPHA_UNANSWERED = 0.005, 0.002, 0.001, 0.002
LEAST_COVERAGE = 0.9
# With fewer requests, even a change in every answer could not reach ALPHA_CHANGED.
LEAST_REQUESTS = 7


class Answer(NamedTuple):
    """`read` is the choice or the open answer; None if the reply gave none. `value` is None if it is undecided."""

    read: str | None
    outcome: str
    value: float | None
    served_model: str | None = None


# A draw's answers, by request hash.
Draw = Mapping[str, Answer]


def judge_night(panel: Sequence[str], baseline: Draw, repeats: Sequence[Draw], night: Draw) -> Row:
    """Return the verdict and its evidence, as columns of the `drift` table.

    Noise is measured between the repeats, and never against the baseline: the repeats are drawn later, and a model that
    had changed by then would pass its change off as noise.
    """
    again = {request: [draw[request].read for draw in repeats if request in draw] for request in panel}
    shared = [request for request in panel if request in baseline and request in night and len(again[request]) > 1]
    row: Row = {"n": len(shared), "coverage": len(shared) / max(len(panel), 1)}
    if not shared:
        return row | _inconclusive(0, len(panel))
    before, after = [baseline[request] for request in shared], [night[request] for request in shared]
    changed = [old.read != new.read for old, new in zip(before, after, strict=True)]
    noise = [fmean(a != b for a, b in combinations(again[request], 2)) for request in shared]
    # Each sign of drift, in words, and whether it shows.
    signs: list[tuple[str, bool]] = []
    if any(answer.read for answer in (*before, *after)):
        excess = [change - expected for change, expected in zip(changed, noise, strict=True)]
        spread = math.sqrt(sum(value**2 for value in excess))
        row |= {"changed": fmean(changed), "noise": fmean(noise)}
        row["p_changed"] = float(ndtr(-sum(excess) / spread)) if spread else 1.0
        words = f"{row['changed']:.1%} of answers changed, where its own noise changes {row['noise']:.1%}"
        signs.append((words, row["p_changed"] < ALPHA_CHANGED))
    figures, could_hide = _scores(before, after)
    row |= figures | _paired_rate("unanswered", before, after, UNANSWERED)
    signs.append(
        (_went("the score" + " (a lower bound)" * bool(row["undecided"]), "score", row), row["p_score"] < ALPHA_SCORE)
    )
    usual = "; ".join(words for words, _ in signs)
    if not any(answer.outcome == Outcome.GRADED for answer in (*before, *after)):
        row |= _paired_rate("accuracy", before, after, [Outcome.CORRECT])
        # Replies that the rules credited and no longer do have changed, whatever a judge would make of them.
        is_news = row["p_accuracy"] < ALPHA_ACCURACY and row["p_score"] >= ALPHA_SCORE
        signs.append((_went("replies that the rules credit", "accuracy", row), is_news))
    signs.append((_went("replies without an answer", "unanswered", row), row["p_unanswered"] < ALPHA_UNANSWERED))
    old_names, new_names = ({a.served_model for a in draw if a.served_model} for draw in (before, after))
    row |= {"served_model_baseline": ", ".join(sorted(old_names)), "served_model": ", ".join(sorted(new_names))}
    renamed = f"the server names the model {row['served_model']}, not {row['served_model_baseline']}"
    signs.append((renamed, bool(old_names and new_names - old_names)))
    if row["coverage"] < LEAST_COVERAGE:
        return row | _inconclusive(len(shared), len(panel))
    if found := [words for words, shows in signs if shows]:
        return row | {"verdict": "drifted", "evidence": "; ".join(found)}
    if len(shared) < LEAST_REQUESTS:
        return row | {"verdict": "inconclusive", "evidence": f"{len(shared)} requests are too few to show a change"}
    if could_hide:
        evidence = f"{row['undecided']:.1%} of the replies are undecided, enough to hide a change: they need a judge's verdicts"
        return row | {"verdict": "inconclusive", "evidence": evidence}
    return row | {"verdict": "stable", "evidence": usual}


def _went(subject: str, column: str, row: Row) -> str:
    return f"{subject} went from {row[f'{column}_baseline']:.1%} to {row[column]:.1%}"


def _scores(before: list[Answer], after: list[Answer]) -> tuple[dict[str, float], bool]:
    """Return the columns on the score, and whether the undecided replies could be so decided that it has changed."""
    old, new = (np.array([answer.value for answer in draw], float) for draw in (before, after))
    figures = {"score_baseline": float(np.nan_to_num(old).mean()), "score": float(np.nan_to_num(new).mean())}
    figures["undecided"] = float(np.isnan(old + new).mean())
    # The same answer is as right or wrong as it was.
    same = np.array([a.read is not None and a.read == b.read for a, b in zip(before, after, strict=True)])
    unchanged, clusters = same & np.isnan(old) & np.isnan(new), np.arange(len(old))
    old[unchanged] = new[unchanged] = 0
    figures["p_score"] = paired_difference(old, new, clusters).p_value
    extremes = (paired_difference(np.nan_to_num(old, nan=x), np.nan_to_num(new, nan=1 - x), clusters) for x in (0, 1))
    return figures, bool(figures["undecided"]) and any(found.p_value < ALPHA_SCORE for found in extremes)


def _inconclusive(shared: int, panel: int) -> dict[str, str]:
    evidence = f"only {shared:,} of the panel's {panel:,} requests have a scored reply in the baseline, the repeats and the night"
    return {"verdict": "inconclusive", "evidence": evidence}


def _paired_rate(name: str, before: list[Answer], after: list[Answer], counted: Collection[str]) -> dict[str, float]:
    pairs = [(old.outcome in counted, new.outcome in counted) for old, new in zip(before, after, strict=True)]
    return {
        f"{name}_baseline": fmean(old for old, _ in pairs),
        name: fmean(new for _, new in pairs),
        f"p_{name}": mcnemar(pairs.count((True, False)), pairs.count((False, True))),
    }
