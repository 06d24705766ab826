"""Paired comparisons, each on the items that both sides answered."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from medqa_pipeline.analysis.codes import NONE, groups
from medqa_pipeline.analysis.outcomes import Items
from medqa_pipeline.analysis.sides import Side, Sides
from medqa_pipeline.analysis.statistics import Array, holm, kappa, paired_difference
from medqa_pipeline.storage.database import Row


def comparison_rows(items: Items, sides: Sides, plain: Mapping[str, str]) -> list[Row]:
    """`plain` names the plain self of each model under a protocol."""
    rows = [*_of_models(items, sides), *_of_images(items, sides), *_of_languages(items, sides)]
    rows += _of_protocols(items, sides, plain)
    families = defaultdict(list)
    for row in rows:
        families[row["kind"], row["language"] in ("all", "local")].append(row)
    for family in families.values():
        for row, adjusted in zip(family, holm([row["p_value"] for row in family]), strict=True):
            row["p_adjusted"] = adjusted
    return rows


def _compare(items: Items, a: Side, at_a: Array, b: Side, at_b: Array, /, **about: Any) -> Iterator[Row]:
    both = a.replied[at_a] & b.replied[at_b]
    if not both.any():
        return
    at_a, at_b = at_a[both], at_b[both]
    right_a, right_b, clusters = a.correct[at_a], b.correct[at_b], items.cluster[at_a]
    answered_a, answered_b = a.answered[at_a], b.answered[at_b]
    answered, with_options = answered_a & answered_b, items.option_count[at_a] > 0
    difference = paired_difference(right_a, right_b, clusters)
    # Open answers in two languages differ in their words, whatever they mean.
    comparable = answered & (with_options | (at_a == at_b))
    row = {
        "slice": "all",
        "slice_value": "all",
        **about,
        **difference._asdict(),
        "score_a": _share(right_a),
        "score_b": _share(right_b),
        "accuracy_a": _share(right_a),
        "accuracy_b": _share(right_b),
        "kappa": kappa(a.choice[at_a][with_options], b.choice[at_b][with_options]),
        "n": len(at_a),
        "unanswered_a": _share(~answered_a),
        "unanswered_b": _share(~answered_b),
        "n_answered": int(np.count_nonzero(answered)),
        "accuracy_answered_a": _share(right_a[answered]),
        "accuracy_answered_b": _share(right_b[answered]),
        "moved": _share((a.answer[at_a] != b.answer[at_b])[comparable]),
    }
    if 0 < row["n_answered"] < row["n"]:
        difference = paired_difference(right_a[answered], right_b[answered], clusters[answered])
    if row["n_answered"]:
        row["ci_low_answered"], row["ci_high_answered"], row["p_answered"] = difference[1:4]
    yield row


def _share(values: Array) -> float | None:
    return np.count_nonzero(values) / len(values) if len(values) else None


def _by_language(items: Items, places: Array) -> Iterator[tuple[str, Array]]:
    yield "all", places
    if len(items.languages) > 1:
        yield from ((items.languages[code], places[own]) for code, own in groups(items.language[places]))


def _of_models(items: Items, sides: Sides) -> Iterator[Row]:
    languages = list(_by_language(items, np.arange(len(items.language))))
    for ((a, condition), first), ((b, other), second) in combinations(sides.items(), 2):
        for language, at in languages if condition == other else ():
            about = {"kind": "model", "model": a, "condition": condition, "language": language, "a": a, "b": b}
            yield from _compare(items, first, at, second, at, **about)


def _of_protocols(items: Items, sides: Sides, plain: Mapping[str, str]) -> Iterator[Row]:
    languages = list(_by_language(items, np.arange(len(items.language))))
    for (model, condition), first in sides.items():
        if model in plain and (second := sides.get((plain[model], condition))):
            about = {"kind": "protocol", "model": plain[model], "condition": condition, "a": model, "b": plain[model]}
            for language, at in languages:
                yield from _compare(items, first, at, second, at, language=language, **about)


def _of_images(items: Items, sides: Sides) -> Iterator[Row]:
    for (model, condition), first in sides.items():
        if condition == "with_image" and (second := sides.get((model, "without_image"))):
            for language, at in _by_language(items, np.flatnonzero(items.has_image)):
                about = {"kind": "image", "model": model, "language": language, "a": condition, "b": "without_image"}
                yield from _compare(items, first, at, second, at, **about)


def _of_languages(items: Items, sides: Sides) -> Iterator[Row]:
    if "en" not in items.languages:
        return
    is_english = items.language == items.languages.index("en")
    english = np.full(items.pair.max() + 1, NONE)
    english[items.pair[is_english]] = np.flatnonzero(is_english)
    local = np.flatnonzero(~is_english & (english[items.pair] != NONE))
    languages = [(items.languages[code], local[own]) for code, own in groups(items.language[local])]
    for language, at in [*([("local", local)] if len(languages) > 1 else []), *languages]:
        at_english = english[items.pair[at]]
        for (model, condition), side in sides.items():
            recorded = (side.recorded[at] != NONE) & (side.recorded[at_english] != NONE)
            about = {"kind": "language", "model": model, "condition": condition, "language": language}
            about |= {"a": language, "b": "en"} | _stratum_of(items, at)
            as_recorded = kappa(side.recorded[at][recorded], side.recorded[at_english][recorded])
            yield from _compare(items, side, at, side, at_english, kappa_as_recorded=as_recorded, **about)


def _stratum_of(items: Items, places: Array) -> dict[str, str]:
    """The stratum that a language's items have to themselves, as Portuguese has Brazil."""
    for name, (codes, values) in items.strata.items():
        own = np.unique(codes[places])
        if len(own) == 1 and own[0] != NONE and len(values) > 1:
            return {"slice": name, "slice_value": values[own[0]]}
    return {}
