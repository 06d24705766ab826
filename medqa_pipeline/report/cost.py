"""What the published replies took. Baselines cost nothing, and are left out."""

from medqa_pipeline.report.published import Published
from medqa_pipeline.storage.database import Row

_USAGE = """
SELECT model,
       CASE WHEN role = 'judge' THEN 'Judging' WHEN draw = 'main' THEN 'Answers' ELSE 'Nightly runs' END AS purpose,
       sum(requests) AS requests, sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens,
       sum(cost) AS cost, if(count(*) = 1, any_value(latency_median), NULL) AS latency
FROM usage JOIN models USING (benchmark, model)
WHERE {own} AND provider <> 'baseline'
GROUP BY model, purpose ORDER BY model, purpose
"""


def costs(benchmark: Published) -> list[Row]:
    return benchmark.rows(_USAGE)
