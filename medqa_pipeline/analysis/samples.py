"""Repeated draws of one model: which rows belong together, and how many of them agree."""

import numpy as np
import pyarrow as pa

from medqa_pipeline.analysis.codes import NONE, answers_of, codes_in, encode, has_outcome
from medqa_pipeline.analysis.statistics import Array
from medqa_pipeline.core.reporting import sample_draws
from medqa_pipeline.core.scores import REPLIED

VOTE_COLUMNS = ("item", "condition", "draw", "rotation", "outcome", "choice", "answer_read")


def question_codes(scores: pa.Table) -> Array:
    """A code for each item under each condition."""
    conditions, names = encode(scores["condition"])
    return np.asarray(scores["item"]).astype(np.int64) * len(names) + conditions


def sample_places(scores: pa.Table, samples: int) -> Array:
    """A line for each item under each condition: the places of its draws' rows, `main` first. NONE if one is absent."""
    draws = codes_in(scores["draw"], pa.array(sample_draws(samples)))
    sampled = np.flatnonzero((draws != NONE) & (np.asarray(scores["rotation"]) == 0))
    questions, lines = np.unique(question_codes(scores)[sampled], return_inverse=True)
    places = np.full((len(questions), samples), NONE)
    places[lines, draws[sampled]] = sampled
    return places


def votes(scores: pa.Table, places: Array) -> Array:
    """For each of `places`, how many draws of its line gave its answer. 0 where it gave none."""
    codes, names = encode(answers_of(scores))
    answers = np.where(places == NONE, NONE, codes[places])
    ballots = np.arange(len(places))[:, None] * (len(names) + 1) + answers
    _, inverse, counts = np.unique(ballots.ravel(), return_inverse=True, return_counts=True)
    return np.where(answers == NONE, 0, counts[inverse].reshape(places.shape))


def vote_shares(scores: pa.Table, samples: int) -> Array:
    """For each row, the share of the draws that gave its answer. NaN without an answer, or while a draw lacks a reply."""
    places = sample_places(scores, samples)
    replied = has_outcome(scores, REPLIED)
    places = places[((places != NONE) & replied[places]).all(axis=1)]
    agreeing, shares = votes(scores, places), np.full(scores.num_rows, np.nan)
    shares[places] = np.where(agreeing > 0, agreeing / samples, np.nan)
    return shares
