"""Items and scores as the figures get them, for models whose behaviour is known."""

import numpy as np
import pyarrow as pa

from medqa_pipeline.analysis.metrics import metric_rows
from medqa_pipeline.analysis.outcomes import Items
from medqa_pipeline.core.reporting import Reporting, sample_draws
from medqa_pipeline.storage.schemas import SCORE_ROWS

FAILED, DECLINED = "failed", "no_answer"


def items_of(keys):
    ids = [str(n) for n in range(len(keys))]
    columns = {"answer": list(keys), "pair_id": ids, "cluster_id": ids}
    same = {"language": "en", "options": list("wxyz"), "image_required": True}
    strata = pa.array([[]] * len(ids), pa.map_(pa.string(), pa.string()))
    return Items(pa.table(columns | {name: [value] * len(ids) for name, value in same.items()} | {"strata": strata}), 9)


def scores_of(keys, *draws, condition="without_image", **columns):
    """Each draw holds a letter for each item, or FAILED or DECLINED."""
    said, keys = np.concatenate([list(draw) for draw in draws]), np.tile(list(keys), len(draws))
    count, is_letter = len(said) // len(draws), np.char.str_len(said) == 1
    columns |= {
        "item": np.tile(np.arange(count), len(draws)),
        "condition": [condition] * len(said),
        "draw": np.repeat(sample_draws(len(draws)), count),
        "rotation": np.zeros(len(said), int),
        "choice": np.where(is_letter, said, None),
        "outcome": np.where(is_letter, np.where(said == keys, "correct", "incorrect"), said),
    }
    return pa.table(
        [pa.array(columns.get(f.name, pa.nulls(len(said), f.type)), f.type) for f in SCORE_ROWS], SCORE_ROWS.names
    )


def figures_of(keys, *draws, samples=None, **columns):
    found = metric_rows(items_of(keys), scores_of(keys, *draws, **columns), Reporting(), samples or len(draws))
    return {row["metric"]: row for row in found if (row["draw"], row["language"]) == ("main", "all")}


def covers(figure, truth):
    return figure["ci_low"] <= truth <= figure["ci_high"]
