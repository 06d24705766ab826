"""Scores as arrays: one model's draws for its metrics, the draws' votes, and several models' sides to compare."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medqa_pipeline.analysis.slices import NONE, Items, query
from medqa_pipeline.analysis.statistics import Array
from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.scores import COUNTED, REPLIED, UNANSWERED, Outcome, Reporting, sample_draws
from medqa_pipeline.grading.quantities import format_number, parse_quantity, parse_unit
from medqa_pipeline.grading.text import is_same
from medqa_pipeline.grading.units import convert
from medqa_pipeline.grading.words import words_of

OUTCOMES = list(Outcome)
_READ = ("item", "condition", "draw", "rotation", "outcome", "choice", "answer_read")
VOTE_COLUMNS = (*_READ, "language")
SIDE_COLUMNS = (*_READ, "value", "judged_outcome", "recorded_choice")
SCORE_COLUMNS = (
    *SIDE_COLUMNS,
    *("language", "rank", "axis_values", "reply_length", "exact_match", "token_f1", "token_recall", "confidence"),
    *("circular_outcome", "judge", "recorded_correct", "likelihoods", "letters_scored"),
)
_NUMBERS = ("value", "rank", "reply_length", "exact_match", "token_f1", "token_recall", "confidence")
_CONDITIONS = ("with_image", "without_image")
_REPLIED = tuple(map(str, REPLIED))
_ANSWERED = tuple(outcome for outcome in REPLIED if outcome not in UNANSWERED)
_LIKELIEST = """
SELECT place, list_position(likelihoods, list_max(likelihoods)) - 1, list_position(scaled, list_max(scaled)) - 1
FROM (SELECT *, [x / if(letters_scored, 1, length(options[n])) FOR x, n IN likelihoods] AS scaled
      FROM scores JOIN items USING (item) WHERE likelihoods IS NOT NULL)
"""
_BALLOTS = f"""
SELECT list(place ORDER BY n) FILTER (said IS NOT NULL), list(said ORDER BY n) FILTER (said IS NOT NULL),
       any_value(language), count(choice) = 0 AND count(DISTINCT said) > 1, count_if(outcome IN {_REPLIED})
FROM (SELECT *, coalesce(choice, answer_read) AS said FROM scores JOIN draws USING (draw) WHERE rotation = 0)
GROUP BY item, condition HAVING count(said) > 0
"""
_TAGS = f"""
WITH criteria AS (SELECT item, cluster, unnest(rubric) AS one FROM items),
     tags AS (SELECT DISTINCT item, cluster, unnest(one.tags) AS tag FROM criteria WHERE one.points > 0)
SELECT condition, coalesce(language, 'all'), tag, list(cluster ORDER BY item),
       list(coalesce(axis_values[tag], 'NaN') ORDER BY item)
FROM scores JOIN tags USING (item) WHERE draw = '{MAIN_DRAW}' AND rotation = 0
GROUP BY condition, tag, ROLLUP (language) ORDER BY condition, language NULLS FIRST, tag
"""
# Every model's main draw, as a table for other queries. Whether a reply has an answer is the judge's word, if it gave one.
MAIN_DRAWS = f"""(
    SELECT model, condition, item, outcome, value, choice, recorded_choice, len(options) AS option_count,
           {COUNTED} AS counted, counted AND coalesce(judged_outcome, outcome) NOT IN {tuple(map(str, UNANSWERED))}
           AS answered, coalesce(choice, answer_read) AS said
    FROM scores JOIN items USING (item) WHERE draw = '{MAIN_DRAW}' AND rotation = 0)"""
_SIDES = f"""
WITH mains AS MATERIALIZED {MAIN_DRAWS},
     texts AS (SELECT text, row_number() OVER () - 1 AS code
               FROM (SELECT said AS text FROM mains UNION SELECT recorded_choice FROM mains))
SELECT model, list_position({list(_CONDITIONS)}, condition) - 1 AS condition, item, counted, answered,
       outcome = 'correct' AS correct, value, if(choice IS NULL, NULL, a.code)::INTEGER AS choice,
       a.code::INTEGER AS answer, r.code::INTEGER AS recorded
FROM mains LEFT JOIN texts a ON said = a.text LEFT JOIN texts r ON recorded_choice = r.text
"""


class Draw(NamedTuple):
    """One model's scores in one draw and condition, as parallel arrays. Letters and outcomes are places in their lists.

    `counted` marks the rows that `score` is the mean of; there a `value` of NaN is undecided. `won` marks the sample
    that wins its item's vote. `met` is the verdict of a model that is checked as a judge: 1, 0 or NONE.
    """

    item: Array
    outcome: Array
    replied: Array
    answered: Array
    correct: Array
    counted: Array
    value: Array
    rank: Array
    reply_length: Array
    length_adjustment: Array
    choice: Array
    met: Array
    won: Array
    exact_match: Array
    token_f1: Array
    token_recall: Array
    confidence: Array
    rotated: Array
    circular: Array
    judged: Array
    recorded_correct: Array
    likeliest: Array
    likeliest_by_length: Array

    def take(self, places: Array) -> "Draw":
        return Draw(*[column[places] for column in self])

    def on(self, items: Array) -> "Draw":
        """Return its rows for these items. A row that stands in for an item that it lacks is not counted."""
        rows = self.take(np.searchsorted(self.item, items).clip(max=len(self.item) - 1))
        return rows._replace(counted=rows.counted & (rows.item == items))


class Side(NamedTuple):
    """One model's main draw under one condition, by the item's place. Equal texts have equal codes on every side."""

    counted: Array
    answered: Array
    correct: Array
    value: Array
    choice: Array
    answer: Array
    recorded: Array


# By model and condition.
Sides = dict[tuple[str, str], Side]


class TagValues(NamedTuple):
    """The values on one tag of a rubric's criteria, such as `axis:accuracy`. NaN where a reply has none."""

    condition: str
    language: str
    tag: str
    cluster: Array
    value: Array


def draws_of(items: Items, scores: pa.Table, reporting: Reporting, samples: int) -> dict[tuple[str, str], Draw]:
    """Return a model's scores by draw and condition, each in the order of the items.

    This runs for every model on every benchmark, and a query's fixed cost would double a small one's time. So it
    queries only for likelihoods and votes.
    """
    count, item, rotation = scores.num_rows, np.asarray(scores["item"]), np.asarray(scores["rotation"])
    outcome, likeliest = _codes(scores["outcome"], OUTCOMES), np.full((2, count), NONE)
    numbers = {name: np.asarray(scores[name], float) for name in _NUMBERS}
    replied, gains, recorded = is_one_of(outcome, REPLIED), np.zeros(count), scores["recorded_correct"]
    if scores["likelihoods"].null_count < count:
        scored, *found = query(_LIKELIEST, scores=_numbered(scores), items=items.table).values()
        likeliest[:, scored] = found
    if scores["recorded_choice"].null_count < count:
        recorded = pc.coalesce(recorded, pc.equal(scores["recorded_choice"], items.table["answer"].take(item)))
    if reporting.length_penalty:
        gains[:] = list(map(reporting.length_adjustment, numbers["reply_length"], scores["outcome"].to_pylist()))
    whole = Draw(
        item=item,
        outcome=outcome,
        replied=replied,
        answered=is_one_of(outcome, _ANSWERED),
        correct=is_one_of(outcome, (Outcome.CORRECT,)),
        counted=~np.isnan(numbers["value"]) | (replied & ~items.has_rubric[item]),
        length_adjustment=gains,
        choice=_codes(scores["choice"], LETTERS),
        met=_codes(scores["answer_read"], ["not met", "met"]),
        won=_votes(_numbered(scores), samples)[1] if samples > 1 else np.zeros(count, bool),
        rotated=np.append(rotation[1:], 0) > 0,  # A row's rotations follow it.
        circular=_codes(scores["circular_outcome"], OUTCOMES),
        judged=np.asarray(scores["judge"].is_valid()),
        recorded_correct=_codes(recorded, [False, True]),
        likeliest=likeliest[0],
        likeliest_by_length=likeliest[1],
        **numbers,
    )
    names, draws = sorted(scores["draw"].unique().to_pylist()), {}
    asking = np.where(rotation, NONE, _codes(scores["draw"], names) * 2 + _codes(scores["condition"], _CONDITIONS))
    for code, key in enumerate(product(names, _CONDITIONS)):
        if len(places := np.flatnonzero(asking == code)):
            draws[key] = whole.take(places[np.argsort(item[places], kind="stable")])
    return draws


def _numbered(scores: pa.Table) -> pa.Table:
    return scores.append_column("place", pa.array(np.arange(scores.num_rows)))


def _codes(column: pa.ChunkedArray, values: Sequence[object]) -> Array:
    """Return each row's place among `values`, or NONE."""
    if column.null_count == len(column):
        return np.full(len(column), NONE, np.int32)
    return np.asarray(pc.index_in(column, pa.array(list(values), column.type)).fill_null(NONE))


def is_one_of(codes: Array, outcomes: tuple[str, ...]) -> Array:
    return np.asarray(np.array([*(outcome in outcomes for outcome in OUTCOMES), False])[codes])


def _votes(scores: pa.Table, samples: int) -> tuple[Array, Array]:
    """Return each row's share of its item's votes, and whether it won. The share is NaN while a sample lacks a reply.

    Only readings count, which are made without the key. The commonest answer wins, in its commonest wording. A tie goes
    to the first drawn.
    """
    draws = pa.table({"draw": sample_draws(samples), "n": range(samples)})
    shares, won = np.full(scores.num_rows, np.nan), np.zeros(scores.num_rows, bool)
    ballots = query(_BALLOTS, scores=scores, draws=draws).values()
    for places, said, language, is_mixed, replied in zip(*ballots, strict=True):
        readings = said.tolist()
        groups = vote_groups(readings, language) if is_mixed else readings
        winner = max(groups, key=groups.count)
        wordings = [reading for reading, group in zip(readings, groups, strict=True) if group == winner]
        won[places[readings.index(max(wordings, key=wordings.count))]] = True
        if replied == samples:
            shares[places] = [groups.count(group) / samples for group in groups]
    return shares, won


def vote_groups(readings: Sequence[str], language: str = "en") -> list[str]:
    """Return the group of each `answer_read` of one question, named by its first reading. The key plays no part."""
    distinct = list(dict.fromkeys(readings))
    groups = list(range(len(distinct)))
    for later, reading in enumerate(distinct):
        joined = {groups[at] for at in range(later) if _agree(distinct[at], reading, language)} | {later}
        groups = [min(joined) if group in joined else group for group in groups]
    return [distinct[groups[distinct.index(reading)]] for reading in readings]


def _agree(first: str, second: str, language: str) -> bool:
    """Return whether two readings have the same words, or are the same quantity apart from rounding."""
    # A reading writes its number with a decimal point, whatever the language.
    ours, theirs = parse_quantity(first), parse_quantity(second)
    if ours and theirs:
        return _rounds_to(ours, theirs) or _rounds_to(theirs, ours)
    spelled = [
        [word._replace(stem=word.stem or word.text) for word in words_of(each, language)] for each in (first, second)
    ]
    return is_same(spelled[0], spelled[1], language)


def _rounds_to(precise: tuple[Fraction, str], rounded: tuple[Fraction, str]) -> bool:
    """Return whether one number is the other, rounded to at least two significant digits: 1.4 is not 1."""
    source, target = parse_unit(precise[1]), parse_unit(rounded[1])
    value = convert(precise[0], source, target, None) if source and target else precise[0]
    _, digits, exponent = Decimal(format_number(rounded[0])).as_tuple()
    margin = Fraction(10) ** int(exponent) / 2 if len(digits) > 1 else 0
    return value is not None and abs(value - rounded[0]) <= margin


def vote_shares(scores: pa.Table, samples: int) -> Array:
    """Return, for each row, the share of the draws that gave its answer.

    NaN without an answer, or while a draw lacks a reply.
    """
    return _votes(_numbered(scores), samples)[0]


def tag_values(items: Items, scores: pa.Table) -> Iterator[TagValues]:
    """Yield each tag's values in the main draw, on the items that have a criterion with that tag and positive points."""
    return map(TagValues, *query(_TAGS, scores=scores, items=items.table).values())


def stacked(scores: Mapping[str, pa.Table]) -> pa.Table:
    """Return several models' scores as one table, in which `model` is a place in `scores`."""
    return pa.concat_tables(
        table.select(SIDE_COLUMNS).append_column("model", pa.repeat(n, table.num_rows))
        for n, table in enumerate(scores.values())
    )


def sides_of(items: Items, scores: Mapping[str, pa.Table]) -> Sides:
    if not (scores := dict(sorted(scores.items()))):
        return {}
    columns, models = query(_SIDES, scores=stacked(scores), items=items.table), list(scores)
    side, item = columns.pop("model") * len(_CONDITIONS) + columns.pop("condition"), columns.pop("item")
    codes, line = np.unique(side, return_inverse=True)
    grids = {name: np.zeros((len(codes), items.count), column.dtype) for name, column in columns.items()}
    for name, grid in grids.items():
        grid[line, item] = columns[name]
    return {
        (models[code // len(_CONDITIONS)], _CONDITIONS[code % len(_CONDITIONS)]): Side(
            **{name: grid[n] for name, grid in grids.items()}
        )
        for n, code in enumerate(codes)
    }
