"""What the models, taken together, say of each item and of its key."""

import math
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from medqa_pipeline.analysis.codes import NONE
from medqa_pipeline.analysis.outcomes import Items
from medqa_pipeline.analysis.sides import Side, Sides
from medqa_pipeline.analysis.statistics import Array

# A model that does no better than guessing keeps this much weight, so that a study of weak models still has an order.
_LEAST_WEIGHT = 0.01
# An open question is taken to be as hard to guess as one with this many options.
_OPEN_OPTIONS = 10


def item_stats(items: Items, sides: Sides, plain: Mapping[str, str]) -> pa.Table:
    """A row for each item, in their order. A model is heard once: with the image, where it replied with it."""
    count, selves = len(items.language), Counter(plain.get(model, model) for model in {model for model, _ in sides})
    answered, right, for_key, total = (np.zeros(count) for _ in range(4))
    heard: dict[str, Array] = {}
    wrong = [(np.zeros(0, np.int64), np.zeros(0), np.zeros(0))]
    answers = next(iter(sides.values())).answers if sides else pa.array([], pa.string())
    for (model, _), side in sorted(sides.items(), key=lambda entry: entry[0][1] != "with_image"):
        voting = side.answered & ~heard.setdefault(model, np.zeros(count, bool))
        heard[model] |= side.replied
        # A model under several protocols repeats its own mistakes, so they share one vote.
        share = 1 / selves[plain.get(model, model)]
        weight = _weight(items, side) * share
        answered += voting
        right += voting & side.correct
        total += weight * voting
        for_key += weight * (voting & side.correct)
        places = np.flatnonzero(voting & ~side.correct & (side.answer != NONE))
        ones = np.ones(len(places))
        wrong.append((places * len(answers) + side.answer[places], weight * ones, share * ones))
    ballots, weights, shares = map(np.concatenate, zip(*wrong, strict=True))
    rival, agreed, for_rival = _rivals(ballots, weights, count, max(len(answers), 1))
    # The 1 stands for a doubt that more models wear down: three against the key say less than thirteen.
    lead = (for_rival - for_key) / (total + 1)
    # One model's mistake is no agreement, however good the model.
    is_alone = _rivals(ballots, shares, count, max(len(answers), 1))[2] < 1.001
    suspicion = 0.5 + 0.5 * np.where(is_alone & (lead > 0), lead / 2, lead)
    return pa.table(
        {
            "models_answered": answered.astype(np.int64),
            "models_right": right.astype(np.int64),
            "agreed_answer": answers.take(pa.array(rival, mask=rival == NONE)),
            "models_agreed": agreed,
            "suspicion": pa.array(suspicion, mask=answered == 0),
        }
    )


def _weight(items: Items, side: Side) -> float:
    """The log of how much better its odds are than a guesser's: the best weight for a vote among independent voters."""
    if not side.answered.any():
        return 0.0
    options = items.option_count[side.answered]
    chance = float((1 / np.where(options > 1, options, _OPEN_OPTIONS)).mean())
    right = int(side.correct.sum())
    odds = (right + 1) / (len(options) - right + 1)
    return max(math.log(odds * (1 - chance) / chance), _LEAST_WEIGHT)


def _rivals(ballots: Array, weights: Array, count: int, width: int) -> tuple[Array, Array, Array]:
    """For each item, the wrong answer that most models gave, how many did, and the most weight on any wrong answer."""
    distinct, inverse, models = np.unique(ballots, return_inverse=True, return_counts=True)
    (item, answer), weight = np.divmod(distinct, width), np.bincount(inverse, weights=weights)
    order = np.lexsort((-weight, -models, item))
    first = order[np.unique(item[order], return_index=True)[1]]
    rival, agreed, for_rival = np.full(count, NONE), np.zeros(count, np.int64), np.zeros(count)
    rival[item[first]], agreed[item[first]] = answer[first], models[first]
    np.maximum.at(for_rival, item, weight)
    return rival, agreed, for_rival
