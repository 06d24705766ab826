"""Whether a night's answers differ from the baseline's by more than the model differs from itself."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

from scipy.special import ndtr

from medqa_pipeline.analysis.statistics import mcnemar
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.storage.database import Row

# The three tests' false-alarm rates, which add up to less than one night in a hundred.
ALPHA_CHANGED, ALPHA_ACCURACY, ALPHA_UNANSWERED = 0.005, 0.002, 0.002
LEAST_COVERAGE = 0.9
# With fewer requests, even a change in every answer could not reach ALPHA_CHANGED.
LEAST_REQUESTS = 7


class Answer(NamedTuple):
    """`read` is the choice or the open answer; None if the reply gave none."""

    read: str | None
    outcome: str
    served_model: str | None = None


# A draw's answers, by request hash.
Draw = Mapping[str, Answer]


def judge_night(panel: Sequence[str], baseline: Draw, repeats: Sequence[Draw], night: Draw) -> Row:
    """The verdict and its evidence, as columns of the `drift` table.

    Noise is measured between the repeats, and never against the baseline: the repeats are drawn later, and a model
    that had changed by then would pass its change off as noise.
    """
    again = {request: [draw[request].read for draw in repeats if request in draw] for request in panel}
    shared = [request for request in panel if request in baseline and request in night and len(again[request]) > 1]
    row: Row = {"n": len(shared), "coverage": len(shared) / max(len(panel), 1)}
    if not shared:
        return row | _inconclusive(0, len(panel))
    before, after = [baseline[request] for request in shared], [night[request] for request in shared]
    changed = [old.read != new.read for old, new in zip(before, after, strict=True)]
    noise = [fmean(a != b for a, b in combinations(again[request], 2)) for request in shared]
    excess = [change - expected for change, expected in zip(changed, noise, strict=True)]
    spread = math.sqrt(sum(value**2 for value in excess))
    row |= {"changed": fmean(changed), "noise": fmean(noise)}
    row["p_changed"] = float(ndtr(-sum(excess) / spread)) if spread else 1.0
    row |= _paired_rate("accuracy", before, after, {Outcome.CORRECT})
    row |= _paired_rate("unanswered", before, after, {Outcome.NO_ANSWER, Outcome.TRUNCATED, Outcome.BLOCKED})
    old_names, new_names = ({a.served_model for a in draw if a.served_model} for draw in (before, after))
    row |= {"served_model_baseline": ", ".join(sorted(old_names)), "served_model": ", ".join(sorted(new_names))}
    if row["coverage"] < LEAST_COVERAGE:
        return row | _inconclusive(len(shared), len(panel))

    change = f"{row['changed']:.1%} of answers changed, where its own noise changes {row['noise']:.1%}"
    accuracy = f"accuracy went from {row['accuracy_baseline']:.1%} to {row['accuracy']:.1%}"
    unanswered = f"replies without an answer went from {row['unanswered_baseline']:.1%} to {row['unanswered']:.1%}"
    renamed = f"the server names the model {row['served_model']}, not {row['served_model_baseline']}"
    signs = [
        (row["p_changed"] < ALPHA_CHANGED, change),
        (row["p_accuracy"] < ALPHA_ACCURACY, accuracy),
        (row["p_unanswered"] < ALPHA_UNANSWERED, unanswered),
        (bool(old_names and new_names - old_names), renamed),
    ]
    if found := [words for present, words in signs if present]:
        return row | {"verdict": "drifted", "evidence": "; ".join(found)}
    if len(shared) < LEAST_REQUESTS:
        return row | {"verdict": "inconclusive", "evidence": f"{len(shared)} requests are too few to show a change"}
    return row | {"verdict": "stable", "evidence": f"{change}; {accuracy}"}


def _inconclusive(shared: int, panel: int) -> dict[str, str]:
    evidence = (
        f"only {shared:,} of the panel's {panel:,} requests have a reply in the baseline, the repeats and the night"
    )
    return {"verdict": "inconclusive", "evidence": evidence}


def _paired_rate(name: str, before: list[Answer], after: list[Answer], counted: set[Outcome]) -> dict[str, float]:
    pairs = [(old.outcome in counted, new.outcome in counted) for old, new in zip(before, after, strict=True)]
    return {
        f"{name}_baseline": fmean(old for old, _ in pairs),
        name: fmean(new for _, new in pairs),
        f"p_{name}": mcnemar(pairs.count((True, False)), pairs.count((False, True))),
    }
