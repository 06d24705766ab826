"""What the models, taken together, say of each item and of its key."""

from collections import Counter
from collections.abc import Mapping

import pyarrow as pa

from medqa_pipeline.analysis.draws import MAIN_DRAWS, SIDE_COLUMNS, stacked
from medqa_pipeline.analysis.slices import Items, query
from medqa_pipeline.core.tables.figures import ITEM_STATS
from medqa_pipeline.storage.schemas import SCORE_ROWS, schema_of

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


def item_stats(items: Items, scores: Mapping[str, pa.Table], plain: Mapping[str, str]) -> pa.Table:
    """A row for each item, in their order. A model is heard once: with the image, where it replied with it."""
    scores = dict(sorted(scores.items())) or {"": SCORE_ROWS.empty_table().select(SIDE_COLUMNS)}
    selves = Counter(plain.get(model, model) for model in scores)
    # A model under several protocols repeats its own mistakes, so they share one vote.
    shares = pa.table({"model": range(len(scores)), "share": [1 / selves[plain.get(one, one)] for one in scores]})
    columns = query(_STATS, scores=stacked(scores), items=items.table, shares=shares)
    schema = schema_of(ITEM_STATS, ["benchmark", "item_id"])
    return pa.table([pa.array(columns[field.name], field.type, from_pandas=True) for field in schema], schema=schema)
