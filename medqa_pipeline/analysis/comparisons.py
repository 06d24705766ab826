"""Paired comparisons of two sides on their shared items, gaps between groups, and how all models did on each item."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import combinations

import numpy as np
import pyarrow as pa

from medqa_pipeline.analysis.draws import MAIN_DRAWS, SIDE_COLUMNS, Side, Sides, stacked
from medqa_pipeline.analysis.slices import ALL, NONE, Items, query
from medqa_pipeline.analysis.statistics import Array, group_difference, holm, kappa, paired_difference
from medqa_pipeline.core.tables.figures import ITEM_STATS
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.parquet import SCORE_ROWS, schema_of

# With more groups than this, each is compared with all the others together, and not with each.
_MOST_GROUPS_PAIRED = 12
# A model that does no better than guessing keeps this much weight, so that a study of weak models still has an order.
_LEAST_WEIGHT = 0.01
# An open question is taken to be as hard to guess as one with this many options.
_OPEN_OPTIONS = 10
_STATS = f"""
WITH mains AS MATERIALIZED (SELECT *, coalesce(value >= 1, false) AS is_right FROM {MAIN_DRAWS} WHERE counted),
-- The log of how much better a model's odds are than a guesser's is the best weight among independent voters.
weights AS (
    SELECT model, condition, avg(1 / if(option_count > 1, option_count, {_OPEN_OPTIONS})) AS chance,
           (count_if(is_right) + 1) / (count_if(NOT is_right) + 1) AS odds,
           greatest(ln(odds * (1 - chance) / chance), {_LEAST_WEIGHT}) AS skill
    FROM mains WHERE answered GROUP BY model, condition),
heard AS MATERIALIZED (
    SELECT *, skill * share AS weight FROM mains JOIN shares USING (model) LEFT JOIN weights USING (model, condition)
    WHERE condition = 'with_image' OR (model, item) NOT IN (SELECT (model, item) FROM mains WHERE condition = 'with_image')),
totals AS (
    SELECT item, avg(coalesce(value, 0)) AS score, count_if(answered) AS answered, count_if(answered AND is_right) AS n_right,
           sum(weight * answered::INTEGER) AS total, sum(weight * (answered AND is_right)::INTEGER) AS for_key,
           count(said) FILTER (answered) AS readings
    FROM heard GROUP BY item),
others AS (
    SELECT item, said, count(*) AS models, sum(weight) AS weight, sum(share) AS share
    FROM heard WHERE answered AND NOT is_right AND said IS NOT NULL GROUP BY item, said),
rivals AS (
    SELECT item, arg_min(said, (-models, -weight, said)) AS said, max(models) AS models, max(weight) AS weight,
           max(share) > 1.001 AS is_shared
    FROM others GROUP BY item),
-- Add 1, so that a few votes count for less than many. One model's mistake is no agreement, however good the model.
leads AS (SELECT *, (coalesce(weight, 0) - for_key) / (total + 1) AS lead FROM totals LEFT JOIN rivals USING (item))
SELECT leads.score, coalesce(answered, 0)::BIGINT AS models_answered, coalesce(n_right, 0)::BIGINT AS models_right,
       said AS agreed_answer, coalesce(models, 0) AS models_agreed,
       CASE WHEN readings > 0 THEN 0.5 + 0.5 * if(lead > 0 AND NOT is_shared, lead / 2, lead) END AS suspicion
FROM items LEFT JOIN leads USING (item) ORDER BY item
"""


def comparison_rows(items: Items, sides: Sides, plain: Mapping[str, str]) -> list[Row]:
    """Return the rows of `comparisons`. `plain` maps each model under a protocol to the model without it."""
    rows = [*_of_models(items, sides), *_of_images(items, sides), *_of_languages(items, sides)]
    rows += _of_protocols(items, sides, plain)
    families = defaultdict(list)
    for row in rows:
        families[row["kind"], row["language"] in (ALL, "local")].append(row)
    for family in families.values():
        _adjust(family)
    return rows


def _adjust(family: list[Row]) -> None:
    for row, adjusted in zip(family, holm([row["p_value"] for row in family]), strict=True):
        row["p_adjusted"] = adjusted


def _compare(items: Items, a: Side, at_a: Array, b: Side, at_b: Array, /, **about: object) -> Iterator[Row]:
    """Compare `a` at the places `at_a`, which are in order, with `b` at `at_b`."""
    both = a.counted[at_a] & b.counted[at_b]
    if not both.any():
        return
    at_a, at_b = at_a[both], at_b[both]
    if len(at_a) < items.count:
        a, b = Side(*[column[at_a] for column in a]), Side(*[column[at_b] for column in b])
    clusters, with_options, answered = items.cluster[at_a], items.option_count[at_a] > 0, a.answered & b.answered
    difference = paired_difference(a.value, b.value, clusters)
    # Open answers in two languages differ in their words, whatever they mean.
    comparable = answered & (with_options | (at_a == at_b)) & (a.answer != NONE) & (b.answer != NONE)
    row: Row = {"slice": ALL, "slice_value": ALL, **about, **difference._asdict()}
    row |= {"n": len(at_a), "n_answered": int(np.count_nonzero(answered))}
    row["kappa"] = kappa(a.choice[with_options], b.choice[with_options])
    row["moved"] = _mean((a.answer != b.answer)[comparable])
    is_whole, has_accuracy = row["n_answered"] == row["n"], not items.is_graded[at_a].any()
    for name, side in (("a", a), ("b", b)):
        undecided = np.isnan(side.value)
        row[f"undecided_{name}"], row[f"unanswered_{name}"] = _mean(undecided), _mean(~side.answered)
        figures = {"score": np.where(undecided, 0, side.value)} | ({"accuracy": side.correct} if has_accuracy else {})
        for figure, values in figures.items():
            row[f"{figure}_{name}"] = mean = _mean(values)
            row[f"{figure}_answered_{name}"] = mean if is_whole else _mean(values[answered])
    if 0 < row["n_answered"] < row["n"]:
        difference = paired_difference(a.value[answered], b.value[answered], clusters[answered])
    if row["n_answered"]:
        row["ci_low_answered"], row["ci_high_answered"], row["p_answered"] = difference[1:4]
    yield row


def _mean(values: Array) -> float | None:
    total = np.count_nonzero(values) if values.dtype == bool else float(values.sum())
    return total / len(values) if len(values) else None


def _by_language(items: Items) -> list[tuple[str, Array]]:
    return [(ALL, np.arange(items.count)), *(items.languages.items() if len(items.languages) > 1 else ())]


def _of_models(items: Items, sides: Sides) -> Iterator[Row]:
    """Compare two models under one condition. If only one saw images, also compare each under its fullest condition."""
    languages = _by_language(items)
    saw_images = {
        model for (model, condition), side in sides.items() if condition == "with_image" and side.counted.any()
    }
    fullest = {(model, "with_image" if model in saw_images else "without_image") for model, _ in sides}
    for ((a, condition), first), ((b, other), second) in combinations(sides.items(), 2):
        if condition == other or {(a, condition), (b, other)} <= fullest:
            about = {
                "kind": "model",
                "model": a,
                "condition": condition if condition == other else None,
                "a": a,
                "b": b,
            }
            for language, at in languages:
                yield from _compare(items, first, at, second, at, language=language, **about)


def _of_protocols(items: Items, sides: Sides, plain: Mapping[str, str]) -> Iterator[Row]:
    for (model, condition), first in sides.items():
        if model in plain and (second := sides.get((plain[model], condition))):
            about = {"kind": "protocol", "model": plain[model], "condition": condition, "a": model, "b": plain[model]}
            for language, at in _by_language(items):
                yield from _compare(items, first, at, second, at, language=language, **about)


def _of_images(items: Items, sides: Sides) -> Iterator[Row]:
    for (model, condition), first in sides.items():
        if condition == "with_image" and (second := sides.get((model, "without_image"))):
            for language, places in _by_language(items):
                at = places[items.has_image[places]]
                about = {"kind": "image", "model": model, "language": language, "a": condition, "b": "without_image"}
                yield from _compare(items, first, at, second, at, **about)


def _of_languages(items: Items, sides: Sides) -> Iterator[Row]:
    translated = {language: at[items.english[at] != NONE] for language, at in items.languages.items()}
    languages = {language: at for language, at in translated.items() if language != "en" and len(at)}
    pooled = {"local": np.sort(np.concatenate(list(languages.values())))} if len(languages) > 1 else {}
    for language, at in (pooled | languages).items():
        at_english, stratum = items.english[at], _stratum_of(items, at)
        for (model, condition), side in sides.items():
            recorded = (side.recorded[at] != NONE) & (side.recorded[at_english] != NONE)
            about = {"kind": "language", "model": model, "condition": condition, "language": language}
            about |= {"a": language, "b": "en"} | stratum
            as_recorded = kappa(side.recorded[at][recorded], side.recorded[at_english][recorded])
            yield from _compare(items, side, at, side, at_english, kappa_as_recorded=as_recorded, **about)


def _stratum_of(items: Items, places: Array) -> dict[str, str]:
    """Return the stratum that a language's items have to themselves, as Portuguese has Brazil."""
    for name, groups in items.strata.items():
        for group in groups if len(groups) > 1 else ():
            if len(group.items) >= len(places) and np.isin(places, group.items).all():
                return {"slice": name, "slice_value": group.value}
    return {}


def gap_rows(items: Items, sides: Sides, strata: Collection[str] | None) -> list[Row]:
    """Return the gaps in these strata, or in all if None. `p_adjusted` is Holm's within each stratum, over all sides."""
    rows = []
    for stratum in (name for name in items.strata if strata is None or name in strata):
        groups = [(group.value, group.items) for group in items.strata[stratum]]
        everyone = np.concatenate([at for _, at in groups])
        pairs = (
            combinations(groups, 2)
            if len(groups) <= _MOST_GROUPS_PAIRED
            else ((group, ("all others", everyone[~np.isin(everyone, group[1])])) for group in groups)
        )
        family = [
            {"model": model, "condition": condition, "stratum": stratum} | gap
            for pair in pairs
            for (model, condition), side in sides.items()
            if (gap := _gap(items, side, pair))
        ]
        _adjust(family)
        rows += family
    return rows


def _gap(items: Items, side: Side, pair: tuple[tuple[str, Array], tuple[str, Array]]) -> Row | None:
    groups = [(name, at[side.counted[at]]) for name, at in pair]
    if not all(len(at) for _, at in groups):
        return None
    scored = [(float(np.nansum(side.value[at])) / len(at), name, at) for name, at in groups]
    (score_a, a, at_a), (score_b, b, at_b) = sorted(scored, key=lambda group: -group[0])
    found = group_difference(side.value[at_a], side.value[at_b], items.cluster[at_a], items.cluster[at_b])
    about = {"group_a": a, "group_b": b, "score_a": score_a, "score_b": score_b, "n_a": len(at_a), "n_b": len(at_b)}
    return about | found._asdict()


def item_stats(items: Items, scores: Mapping[str, pa.Table], plain: Mapping[str, str]) -> pa.Table:
    """Return a row for each item, in their order. Each model counts once: with the image, where it replied with it."""
    scores = dict(sorted(scores.items())) or {"": SCORE_ROWS.empty_table().select(SIDE_COLUMNS)}
    selves = Counter(plain.get(model, model) for model in scores)
    # A model under several protocols repeats its own mistakes, so they share one vote.
    shares = pa.table({"model": range(len(scores)), "share": [1 / selves[plain.get(one, one)] for one in scores]})
    columns = query(_STATS, scores=stacked(scores), items=items.table, shares=shares)
    schema = schema_of(ITEM_STATS, ["benchmark", "item_id"])
    return pa.table([pa.array(columns[field.name], field.type, from_pandas=True) for field in schema], schema=schema)
