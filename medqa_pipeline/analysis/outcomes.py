"""Many scored rows as arrays, in the form that metrics and comparisons are computed on."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medqa_pipeline.analysis.statistics import Array
from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.core.scores import REPLIED, Outcome

CODES = {outcome: code for code, outcome in enumerate(Outcome)}
NONE = -1
ITEM_COLUMNS = ("language", "options", "answer", "pair_id", "cluster_id", "image_required", "strata")
SCORE_COLUMNS = (
    *("item", "condition", "draw", "rotation", "outcome", "choice", "token_f1"),
    *("circular_outcome", "judged_outcome", "awaits_judge", "recorded_choice", "likelihoods"),
)


def encode(column: Any) -> tuple[Array, list[str]]:
    """A column of text as codes and the texts that they stand for. Null is NONE."""
    names = pc.unique(column).drop_null().sort()
    return codes_in(column, names), names.to_pylist()


def codes_in(column: Any, names: Any) -> Array:
    """Each value's place among `names`, or NONE."""
    return np.asarray(pc.index_in(column, value_set=names).fill_null(NONE))


def groups(codes: Array) -> Iterator[tuple[int, Array]]:
    """Each code but NONE, with the places that have it."""
    order = np.argsort(codes, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        if len(places) and codes[places[0]] != NONE:
            yield int(codes[places[0]]), places


class Items:
    """What scoring needs of a benchmark's items, by their place."""

    def __init__(self, table: pa.Table, most_values: int) -> None:
        self.language, self.languages = encode(table["language"])
        self.pair, self.cluster = (
            np.asarray(table[name].combine_chunks().dictionary_encode().indices) for name in ("pair_id", "cluster_id")
        )
        self.options, self.answer = table["options"], table["answer"]
        self.option_count = np.asarray(pc.list_value_length(self.options))
        self.has_image = np.asarray(table["image_required"])
        strata = table["strata"].combine_chunks()
        self.strata: dict[str, tuple[Array, list[str]]] = {}
        for name in pc.unique(strata.keys).to_pylist():
            codes, values = encode(pc.map_lookup(strata, name, "first"))
            if len(values) <= most_values and name != "all":
                self.strata[name] = codes, values


@dataclass(frozen=True)
class Outcomes:
    """Parallel arrays. Letters are places in LETTERS; a key or choice of several letters has a higher code."""

    item: Array
    outcome: Array
    cluster: Array
    option_count: Array
    key: Array
    choice: Array
    token_f1: Array
    circular: Array
    judged: Array
    awaits_judge: Array
    recorded_correct: Array
    likeliest: Array
    likeliest_by_length: Array
    exam: Array

    def take(self, places: Array) -> "Outcomes":
        return Outcomes(*(getattr(self, field.name)[places] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.item)

    @cached_property
    def replied(self) -> Array:
        return np.asarray(self.outcome < len(REPLIED))

    @cached_property
    def correct(self) -> Array:
        return np.asarray(self.outcome == CODES[Outcome.CORRECT])


def outcomes_of(items: Items, scores: pa.Table) -> Outcomes:
    item, outcomes = np.asarray(scores["item"]), pa.array(list(CODES))
    counts, keys = items.option_count[item], items.answer.take(item)
    several = pc.unique(pa.chunked_array([*keys.filter(counts > 0).chunks, *scores["choice"].chunks], pa.string()))
    letters = pa.array([*LETTERS, *sorted(name for name in several.to_pylist() if name and len(name) > 1)])
    exam = items.strata["exam"][0] if "exam" in items.strata else np.zeros_like(items.language)
    recorded = np.asarray(pc.equal(scores["recorded_choice"], keys).cast(pa.int8()).fill_null(NONE))
    likeliest, by_length = _likeliest(items, scores)
    return Outcomes(
        item=item,
        outcome=codes_in(scores["outcome"], outcomes),
        cluster=items.cluster[item],
        option_count=counts,
        key=np.where(counts > 0, codes_in(keys, letters), NONE),
        choice=codes_in(scores["choice"], letters),
        token_f1=np.asarray(scores["token_f1"].fill_null(np.nan)),
        circular=codes_in(scores["circular_outcome"], outcomes),
        judged=codes_in(scores["judged_outcome"], outcomes),
        awaits_judge=np.asarray(scores["awaits_judge"].fill_null(False)),
        recorded_correct=recorded,
        likeliest=likeliest,
        likeliest_by_length=by_length,
        exam=(exam * len(items.languages) + items.language)[item],
    )


def _likeliest(items: Items, scores: pa.Table) -> tuple[Array, Array]:
    """The option with the highest likelihood, as it is and for each character."""
    plain, by_length = np.full(scores.num_rows, NONE), np.full(scores.num_rows, NONE)
    places = np.flatnonzero(np.asarray(pc.is_valid(scores["likelihoods"])))
    options = items.options.take(scores["item"].take(places)).to_pylist()
    for n, values, texts in zip(places, scores["likelihoods"].take(places).to_pylist(), options, strict=True):
        finite = np.array([-np.inf if value is None else value for value in values])
        plain[n], by_length[n] = finite.argmax(), (finite / [len(text) for text in texts]).argmax()
    return plain, by_length
