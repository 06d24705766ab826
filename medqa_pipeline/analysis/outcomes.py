"""Many scored rows as arrays, in the form that metrics and comparisons are computed on."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medqa_pipeline.analysis.codes import ANSWERED, NONE, codes_in, encode, in_bands
from medqa_pipeline.analysis.samples import question_codes, sample_places, votes
from medqa_pipeline.analysis.statistics import Array
from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.core.scores import REPLIED, Outcome

CODES = {outcome: code for code, outcome in enumerate(Outcome)}
ITEM_COLUMNS = ("language", "options", "answer", "pair_id", "cluster_id", "image_required", "strata")
SCORE_COLUMNS = (
    *("item", "condition", "draw", "rotation", "outcome", "value", "choice", "answer_read"),
    *("exact_match", "token_f1", "token_recall", "confidence"),
    *("circular_outcome", "judged_outcome", "awaits_judge", "recorded_choice", "recorded_correct"),
    *("likelihoods", "letters_scored"),
)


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
            codes, values = in_bands(*encode(pc.map_lookup(strata, name, "first")))
            if len(values) <= most_values and name != "all":
                self.strata[name] = codes, values


@dataclass(frozen=True)
class Outcomes:
    """Parallel arrays. Letters are places in LETTERS; a key or choice of several letters has a higher code.

    On the main draw of a model with samples, `draws` has a line of all their outcomes, and `vote` the winner's.
    """

    item: Array
    outcome: Array
    value: Array
    cluster: Array
    option_count: Array
    key: Array
    choice: Array
    exact_match: Array
    token_f1: Array
    token_recall: Array
    confidence: Array
    draws: Array
    vote: Array
    rotated: Array
    circular: Array
    judged: Array
    awaits_judge: Array
    recorded_correct: Array
    likeliest: Array
    likeliest_by_length: Array

    def take(self, places: Array) -> "Outcomes":
        return Outcomes(*(getattr(self, field.name)[places] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.item)

    @cached_property
    def replied(self) -> Array:
        return np.asarray(self.outcome < len(REPLIED))

    @cached_property
    def answered(self) -> Array:
        return np.asarray(self.outcome < len(ANSWERED))

    @cached_property
    def correct(self) -> Array:
        return np.asarray(self.outcome == CODES[Outcome.CORRECT])


def outcomes_of(items: Items, scores: pa.Table, samples: int) -> Outcomes:
    item, outcomes = np.asarray(scores["item"]), pa.array(list(CODES))
    counts, keys = items.option_count[item], items.answer.take(item)
    several = pc.unique(pa.chunked_array([*keys.filter(counts > 0).chunks, *scores["choice"].chunks], pa.string()))
    letters = pa.array([*LETTERS, *sorted(name for name in several.to_pylist() if name and len(name) > 1)])
    recorded = pc.coalesce(scores["recorded_correct"], pc.equal(scores["recorded_choice"], keys))
    likeliest, by_length = _likeliest(items, scores)
    outcome, questions = codes_in(scores["outcome"], outcomes), question_codes(scores)
    draws, vote = _samples(scores, outcome, samples)
    return Outcomes(
        item=item,
        outcome=outcome,
        value=np.asarray(scores["value"].fill_null(np.nan)),
        cluster=items.cluster[item],
        option_count=counts,
        key=np.where(counts > 0, codes_in(keys, letters), NONE),
        choice=codes_in(scores["choice"], letters),
        exact_match=np.asarray(scores["exact_match"].fill_null(np.nan)),
        token_f1=np.asarray(scores["token_f1"].fill_null(np.nan)),
        token_recall=np.asarray(scores["token_recall"].fill_null(np.nan)),
        confidence=np.asarray(scores["confidence"].fill_null(np.nan)),
        draws=draws,
        vote=vote,
        rotated=np.isin(questions, questions[np.asarray(scores["rotation"]) > 0]),
        circular=codes_in(scores["circular_outcome"], outcomes),
        judged=codes_in(scores["judged_outcome"], outcomes),
        awaits_judge=np.asarray(scores["awaits_judge"].fill_null(False)),
        recorded_correct=np.asarray(recorded.cast(pa.int8()).fill_null(NONE)),
        likeliest=likeliest,
        likeliest_by_length=by_length,
    )


def _samples(scores: pa.Table, outcome: Array, samples: int) -> tuple[Array, Array]:
    """The commonest answer wins the vote, and of several the one that was drawn first."""
    draws, vote = np.full((len(outcome), samples), NONE, np.int8), np.full(len(outcome), NONE, np.int8)
    if samples > 1:
        places = sample_places(scores, samples)
        places = places[places[:, 0] != NONE]
        drawn = np.where(places == NONE, CODES[Outcome.NOT_ASKED], outcome[places])
        draws[places[:, 0]] = drawn
        vote[places[:, 0]] = drawn[np.arange(len(places)), votes(scores, places).argmax(axis=1)]
    return draws, vote


def _likeliest(items: Items, scores: pa.Table) -> tuple[Array, Array]:
    """The option with the highest likelihood, as it is and for each character."""
    plain, by_length = np.full(scores.num_rows, NONE), np.full(scores.num_rows, NONE)
    places = np.flatnonzero(np.asarray(pc.is_valid(scores["likelihoods"])))
    options = items.options.take(scores["item"].take(places)).to_pylist()
    of_letters = np.asarray(scores["letters_scored"].fill_null(False))
    for n, values, texts in zip(places, scores["likelihoods"].take(places).to_pylist(), options, strict=True):
        finite = np.array([-np.inf if value is None else value for value in values])
        lengths = [1 if of_letters[n] else len(text) for text in texts]
        plain[n], by_length[n] = finite.argmax(), (finite / lengths).argmax()
    return plain, by_length
