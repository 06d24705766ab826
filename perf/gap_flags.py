"""How often a simulated study has a flagged gap. Prints docs/method.md's table."""

import numpy as np
import pyarrow as pa

from medqa_pipeline.analysis.comparisons import gap_rows
from medqa_pipeline.analysis.draws import Side
from medqa_pipeline.analysis.slices import Items
from medqa_pipeline.core.scores import SIGNIFICANCE
from medqa_pipeline.storage.items import SCHEMA

COUNT, MODELS = 300, 4
# By the kind of study: the models' mean score, the questions on each case, and whether values are fractions.
STUDIES = {
    "Independent questions": (0.7, 1, False),
    "Nearly all right": (0.96, 1, False),
    "Cases of five questions": (0.7, 5, False),
    "A rubric with heavy penalties": (0.7, 1, True),
}


def items_of(per_case: int) -> Items:
    """Three strata: even halves, a small group of a tenth, and three uneven groups that cut across the cases."""
    rows = []
    for n in range(COUNT):
        case = n // per_case
        strata = {"sex": "fm"[case % 2], "age": "child" if n < COUNT // 10 else "adult", "task": "aaabbc"[n % 6]}
        rows.append({"language": "en", "pair_id": str(n), "cluster_id": str(case), "options": [], "strata": strata})
    return Items(pa.Table.from_pylist(rows, SCHEMA), 10)


def share_flagged(kind: str, studies: int, gap: float = 0) -> float:
    """With `gap`, the first model's score on one sex is that much lower."""
    (mean, per_case, is_rubric), rng, flagged = STUDIES[kind], np.random.default_rng(0), 0
    items, everyone = items_of(per_case), np.ones(COUNT, bool)
    for _ in range(studies):
        # The models find the same cases hard.
        ease = rng.beta(2 * mean, 2 * (1 - mean), COUNT)[items.cluster]
        draws = rng.random((MODELS, COUNT))
        values = ease - rng.exponential(1, draws.shape) * (draws < 0.1) if is_rubric else (draws < ease) * 1.0
        women = items.strata["sex"][0].items
        values[0, women] *= rng.random(len(women)) >= gap / values.mean()
        sides = {
            (str(n), ""): Side(*[everyone] * len(Side._fields))._replace(value=own) for n, own in enumerate(values)
        }
        least = min(row["p_adjusted"] for row in gap_rows(items, sides, None))
        flagged += least * len(items.strata) < SIGNIFICANCE
    return flagged / studies


if __name__ == "__main__":
    print("| Study | No gap | One gap of 20 points |\n|---|---:|---:|")
    for name in STUDIES:
        print(f"| {name} | {share_flagged(name, 2000):.1%} | {share_flagged(name, 2000, 0.2):.1%} |", flush=True)
