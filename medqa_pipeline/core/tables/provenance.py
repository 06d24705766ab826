"""The tables that say who was asked, when, and at what cost."""

from medqa_pipeline.core.tables.columns import BENCHMARK, DRAW, MODEL, table

USAGE = table(
    "usage",
    "what a model's published replies took, each request counted once",
    BENCHMARK,
    MODEL,
    DRAW,
    ("role", "VARCHAR", "`answer`, or `judge` for the judging of this model's replies."),
    ("requests", "BIGINT", "Distinct requests with a reply."),
    ("input_tokens", "BIGINT", "Their input tokens."),
    ("output_tokens", "BIGINT", "Their output tokens."),
    ("cost", "DOUBLE", "At today's configured prices; NULL without them."),
    ("latency_median", "DOUBLE", "Seconds."),
    ("latency_p95", "DOUBLE", "Seconds."),
)
MODELS = table(
    "models",
    "a model on a benchmark",
    BENCHMARK,
    MODEL,
    ("provider", "VARCHAR", "Its provider."),
    ("settings", "VARCHAR", "Its settings, as JSON."),
    ("revision", "VARCHAR", "A local model's weights."),
    ("prompt", "VARCHAR", "The prompt's name, or `custom`."),
    ("template", "VARCHAR", "The prompt's wording for a question with options."),
    ("template_open", "VARCHAR", "Its wording for a question without."),
    ("judge", "VARCHAR", "The judge of its replies, if there is one. Figures compare only under one judge and prompt."),
    ("judge_prompt", "VARCHAR", "`default`, or `custom-` and the start of the hash of `judge_prompt`."),
    ("scorer_version", "VARCHAR", "A digest of the scoring code."),
    ("base_model", "VARCHAR", "The section that it comes from: `model` without its `@PROTOCOL`."),
    ("protocol", "VARCHAR", "The protocol that it runs under; NULL for a section's plain self."),
    ("shots", "BIGINT", "The worked examples before each question."),
    ("samples", "BIGINT", "The draws of each request."),
    ("control", "VARCHAR", "Its control, if it has one."),
    ("display_name", "VARCHAR", "The section's `display_name`, if it has one."),
)
LINEAGE = table(
    "lineage",
    "an edge: an asset's version, and a version that it was made from",
    ("benchmark", "VARCHAR", "The benchmark that the edge belongs to."),
    ("asset", "VARCHAR", "The asset's key, as in the Dagster UI."),
    ("data_version", "VARCHAR", "Its digest."),
    ("upstream", "VARCHAR", "An asset or a source."),
    ("upstream_version", "VARCHAR", "Its digest or commit."),
    ("code_version", "VARCHAR", "A digest of the code that made the asset."),
    ("run_id", "VARCHAR", "The run that made it."),
)
RUNS = table(
    "runs",
    "a run",
    ("run_id", "VARCHAR", "Dagster's id of the run."),
    ("label", "VARCHAR", "The night's label, for a nightly run."),
    ("started_at", "VARCHAR", "When (ISO 8601, UTC)."),
    ("ended_at", "VARCHAR", "When its last step ended, or it began to publish."),
    ("status", "VARCHAR", "`succeeded`, `failed`, or `unfinished` if it has not published."),
    ("requests", "BIGINT", "The replies that it got."),
    ("errors", "VARCHAR[]", "What failed."),
)
