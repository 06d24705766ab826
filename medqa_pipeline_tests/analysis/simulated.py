"""Items and scores as the figures get them, for models whose behaviour is known."""

from functools import cache

import numpy as np
import pyarrow as pa

from medqa_pipeline.analysis.metrics import metric_rows
from medqa_pipeline.analysis.slices import Items
from medqa_pipeline.core.scores import Reporting, sample_draws
from medqa_pipeline.storage import items
from medqa_pipeline.storage.parquet import SCORE_ROWS

FAILED, DECLINED, UNDECIDED = "failed", "no_answer", "undecided"


def table_of(schema, count, columns):
    return pa.table([pa.array(columns.get(f.name, pa.nulls(count, f.type)), f.type) for f in schema], schema.names)


def items_of(keys, **columns):
    ids = [str(n) for n in range(len(keys))]
    same = {"language": "en", "options": list("wxyz"), "image_required": True, "strata": []}
    usual = {"answer": list(keys), "pair_id": ids, "cluster_id": ids} | {n: [v] * len(ids) for n, v in same.items()}
    return Items(table_of(items.SCHEMA, len(ids), usual | columns), 20)


@cache
def plain_items(keys):
    return items_of(keys)


def scores_of(keys, *draws, condition="without_image", **columns):
    """Each draw holds a letter for each item, or an outcome such as FAILED."""
    said, keys = np.concatenate([list(draw) for draw in draws]), np.tile(list(keys), len(draws))
    count, is_letter = len(said) // len(draws), np.char.str_len(said) == 1
    usual = {
        "item": np.tile(np.arange(count), len(draws)),
        "condition": [condition] * len(said),
        "draw": np.repeat(sample_draws(len(draws)), count),
        "rotation": np.zeros(len(said), int),
        "language": ["en"] * len(said),
        "choice": np.where(is_letter, said, None),
        "outcome": np.where(is_letter, np.where(said == keys, "correct", "incorrect"), said),
        "value": np.where(is_letter | (said == DECLINED), (said == keys) * 1.0, None),
    }
    return table_of(SCORE_ROWS, len(said), usual | columns)


def figures_of(keys, *draws, samples=None, items=None, reporting=None, by=("all", "all"), **columns):
    scores = scores_of(keys, *draws, **columns)
    found = metric_rows(items or plain_items(keys), scores, reporting or Reporting(), samples or len(draws))
    wanted = ("main", "all", *by)
    return {r["metric"]: r for r in found if (r["draw"], r["language"], r["slice"], r["slice_value"]) == wanted}


def covers(figure, truth):
    return figure["ci_low"] <= truth <= figure["ci_high"]
