"""Ordering models, and naming the best, from paired comparisons on the questions that each two share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from statistics import NormalDist, fmean
from typing import NamedTuple

from medqa_pipeline.core.scores import LOW_COVERAGE, SIGNIFICANCE

# On fewer questions than this, only a lead beyond noise makes a model the best.
FEW_QUESTIONS = 20
_TIE = 1e-9


class Pair(NamedTuple):
    """A model against a rival, on the `n` questions that both have a score for.

    `undecided` is what the rival's undecided replies could add to its score. `covers` says that these are nearly all
    of the rival's questions. `is_clear` says that the model leads beyond noise. The interval is that of the difference,
    and is None where there is no paired test.
    """

    n: int
    score: float
    rival_score: float
    ci_low: float | None = None
    ci_high: float | None = None
    is_clear: bool = False
    undecided: float = 0
    covers: bool = True

    @property
    def difference(self) -> float:
        return self.score - self.rival_score

    @property
    def is_open(self) -> bool:
        """Whether the rival's undecided replies could make up the difference."""
        return self.undecided > 0 and self.difference <= self.undecided + _TIE


# By model and rival, in both directions.
Pairs = dict[tuple[str, str], Pair]


class Contender(NamedTuple):
    """`score` is None for a model that lacks one of an average's benchmarks."""

    score: float | None
    n: int
    has_drifted: bool


class Obstacle(Enum):
    """Why the first model is not called the best."""

    BEHIND = auto()
    FEW_SHARED = auto()
    UNDECIDED = auto()
    BASELINE = auto()
    DRIFTED = auto()
    NO_SCORE = auto()
    ALONE = auto()


@dataclass(frozen=True)
class Ranking:
    """`best` holds several models only if they are level. If it is empty, `obstacle` says why, and about whom."""

    order: list[str]
    best: list[str]
    within_noise: list[str]
    obstacle: tuple[Obstacle, str] | None

    @property
    def has_clear_winner(self) -> bool:
        return len(self.best) == 1 and not self.within_noise


def rank(contenders: Mapping[str, Contender], baselines: Sequence[str], pairs: Pairs) -> Ranking:
    obstacles = {model: _obstacle(model, contenders, baselines, pairs) for model in contenders}
    best = [model for model in sorted(contenders) if obstacles[model] is None]
    order = _ordered(contenders, best, pairs)
    close = [
        rival
        for rival in [*order, *baselines]
        if rival not in best
        and any((pair := pairs.get((model, rival))) and pair.ci_low is not None and not pair.is_clear for model in best)
    ]
    return Ranking(order, best, close, obstacles[order[0]] if order else None)


def _obstacle(
    model: str, contenders: Mapping[str, Contender], baselines: Sequence[str], pairs: Pairs
) -> tuple[Obstacle, str] | None:
    own, rivals = contenders[model], {rival: pairs.get((model, rival)) for rival in contenders if rival != model}
    floors = {baseline: pairs[model, baseline] for baseline in baselines if (model, baseline) in pairs}

    def is_thin(pair: Pair | None) -> bool:
        return pair is None or not (pair.is_clear or (pair.covers and own.n >= FEW_QUESTIONS))

    found = {
        Obstacle.ALONE: [model] * (not rivals and not floors),
        Obstacle.DRIFTED: [model] * own.has_drifted,
        Obstacle.NO_SCORE: [model] * (own.score is None),
        Obstacle.BASELINE: [baseline for baseline, pair in floors.items() if pair.difference <= _TIE],
        Obstacle.BEHIND: [rival for rival, pair in rivals.items() if pair and pair.difference < -_TIE],
        Obstacle.UNDECIDED: [rival for rival, pair in rivals.items() if pair and pair.is_open],
        Obstacle.FEW_SHARED: [rival for rival, pair in (rivals or floors).items() if is_thin(pair)],
    }
    return next(((obstacle, models[0]) for obstacle, models in found.items() if models), None)


def _ordered(contenders: Mapping[str, Contender], best: list[str], pairs: Pairs) -> list[str]:
    """Sort topologically by who leads on shared questions.

    In a cycle, the model behind the fewest others comes next.
    """

    def is_ahead(model: str, rival: str) -> bool:
        pair = pairs.get((model, rival))
        # A lucky trial on a few questions must not head the table.
        is_as_full = contenders[model].n >= LOW_COVERAGE * contenders[rival].n
        return pair is not None and pair.difference > _TIE and (pair.is_clear or is_as_full)

    ahead_of = {model: {rival for rival in contenders if is_ahead(rival, model)} for model in contenders}
    most = max((one.n for one in contenders.values()), default=0)
    left, order = set(contenders), []

    def place(model: str) -> tuple[bool, int, bool, float, str]:
        own = contenders[model]
        return model not in best, len(ahead_of[model] & left), own.n < LOW_COVERAGE * most, -(own.score or 0), model

    while left:
        order.append(min(left, key=place))
        left.remove(order[-1])
    return order


def averaged(parts: Sequence[Pair], covers: bool, tests: int) -> Pair:
    """Average a pair's differences on independent benchmarks, with Bonferroni's adjustment for `tests` pairs."""
    if len(parts) == 1:
        return parts[0]._replace(covers=covers)
    score, rival_score = fmean([part.score for part in parts]), fmean([part.rival_score for part in parts])
    undecided = fmean([part.undecided for part in parts])
    pair = Pair(sum(part.n for part in parts), score, rival_score, undecided=undecided, covers=covers)
    arms = [part.difference - part.undecided - part.ci_low for part in parts if part.ci_low is not None]
    if len(arms) < len(parts):
        return pair
    normal, least, arm = NormalDist(), pair.difference - undecided, math.hypot(*arms) / len(parts)
    is_clear = least * normal.inv_cdf(0.975) > arm * normal.inv_cdf(1 - SIGNIFICANCE / (2 * tests))
    return pair._replace(ci_low=least - arm, is_clear=is_clear)
