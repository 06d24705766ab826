"""Paired comparisons, each on the items that both sides answered."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medqa_pipeline.analysis.outcomes import NONE, Items, codes_in, encode, groups
from medqa_pipeline.analysis.statistics import Array, holm, kappa, paired_difference
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.scores import REPLIED, Outcome
from medqa_pipeline.storage.database import Row

COLUMNS = ("condition", "draw", "rotation", "outcome", "choice", "recorded_choice")


@dataclass(frozen=True)
class _Side:
    """One model under one condition, by the item's place."""

    replied: Array
    correct: Array
    choice: Array
    recorded: Array


def comparison_rows(items: Items, scores: Mapping[str, pa.Table]) -> list[Row]:
    sides = dict(_sides(scores))
    rows = [*_of_models(items, sides), *_of_images(items, sides), *_of_languages(items, sides)]
    families = defaultdict(list)
    for row in rows:
        families[row["kind"], row["language"] in ("all", "local")].append(row)
    for family in families.values():
        for row, adjusted in zip(family, holm([row["p_value"] for row in family]), strict=True):
            row["p_adjusted"] = adjusted
    return rows


def _sides(scores: Mapping[str, pa.Table]) -> Iterator[tuple[tuple[str, str], _Side]]:
    choices = pa.array(
        sorted({c for table in scores.values() for c in pc.unique(table["choice"]).to_pylist() if c}), pa.string()
    )
    for model, table in sorted(scores.items()):
        main = table.filter((pc.field("draw") == MAIN_DRAW) & (pc.field("rotation") == 0))
        conditions, names = encode(main["condition"])
        for code, places in groups(conditions):
            rows = main.take(places)
            replied = np.asarray(pc.is_in(rows["outcome"], pa.array(list(REPLIED))))
            correct = np.asarray(pc.equal(rows["outcome"], Outcome.CORRECT.value))
            recorded, _ = encode(rows["recorded_choice"])
            yield (model, names[code]), _Side(replied, correct, codes_in(rows["choice"], choices), recorded)


def _compare(items: Items, a: _Side, at_a: Array, b: _Side, at_b: Array, /, **about: Any) -> Iterator[Row]:
    both = a.replied[at_a] & b.replied[at_b]
    if not both.any():
        return
    at_a, at_b = at_a[both], at_b[both]
    right_a, right_b = a.correct[at_a], b.correct[at_b]
    with_options = items.option_count[at_a] > 0
    yield {
        "slice": "all",
        "slice_value": "all",
        **about,
        **paired_difference(right_a, right_b, items.cluster[at_a])._asdict(),
        "accuracy_a": np.count_nonzero(right_a) / len(at_a),
        "accuracy_b": np.count_nonzero(right_b) / len(at_a),
        "kappa": kappa(a.choice[at_a][with_options], b.choice[at_b][with_options]),
        "n": len(at_a),
    }


def _by_language(items: Items, places: Array) -> Iterator[tuple[str, Array]]:
    yield "all", places
    if len(items.languages) > 1:
        yield from ((items.languages[code], places[own]) for code, own in groups(items.language[places]))


def _of_models(items: Items, sides: dict[tuple[str, str], _Side]) -> Iterator[Row]:
    languages = list(_by_language(items, np.arange(len(items.language))))
    for ((a, condition), first), ((b, other), second) in combinations(sides.items(), 2):
        for language, at in languages if condition == other else ():
            about = {"kind": "model", "model": a, "condition": condition, "language": language, "a": a, "b": b}
            yield from _compare(items, first, at, second, at, **about)


def _of_images(items: Items, sides: dict[tuple[str, str], _Side]) -> Iterator[Row]:
    for (model, condition), first in sides.items():
        if condition == "with_image" and (second := sides.get((model, "without_image"))):
            for language, at in _by_language(items, np.flatnonzero(items.has_image)):
                about = {"kind": "image", "model": model, "language": language, "a": condition, "b": "without_image"}
                yield from _compare(items, first, at, second, at, **about)


def _of_languages(items: Items, sides: dict[tuple[str, str], _Side]) -> Iterator[Row]:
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
