"""Internal. The published tables, each described once. Their SQL, their assets' schemas and docs/tables.md follow."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    description: str


@dataclass(frozen=True)
class Table:
    name: str
    row: str
    columns: tuple[Column, ...]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]


def _table(name: str, row: str, *columns: tuple[str, str, str]) -> Table:
    return Table(name, row, tuple(Column(*column) for column in columns))


_BENCHMARK = ("benchmark", "VARCHAR", "The benchmark's name in the configuration.")
_MODEL = ("model", "VARCHAR", "The model's name in the configuration.")
_CONDITION = ("condition", "VARCHAR", "`with_image` or `without_image`.")
_DRAW = ("draw", "VARCHAR", "Which asking: `main`, a night's label, or a repeat such as `main+1`.")
_ITEM_ID = ("item_id", "VARCHAR", "Stable, and unique within the benchmark.")
_LANGUAGE = ("language", "VARCHAR", "An ISO 639-1 code.")
_SLICE = ("slice", "VARCHAR", "A stratum's name, or `all`.")
_SLICE_VALUE = ("slice_value", "VARCHAR", "The stratum's value, or `all`.")
_CI = (("ci_low", "DOUBLE", "The 95% interval's lower end."), ("ci_high", "DOUBLE", "Its upper end."))
_REQUEST = ("request_sha256", "VARCHAR", "The request's hash, under which the archive holds the reply.")

ITEMS = _table(
    "items",
    "a question in one language",
    _BENCHMARK,
    _ITEM_ID,
    _LANGUAGE,
    ("question", "VARCHAR", "The text."),
    ("options", "VARCHAR[]", "In letter order; empty for an open or numeric question."),
    ("answer", "VARCHAR", "The key: letters, sorted and comma-joined, or text."),
    ("answer_numeric", "DOUBLE", "A numeric question's key."),
    ("answer_unit", "VARCHAR", "Its unit."),
    ("tolerance", "DOUBLE", "Its absolute tolerance."),
    ("image_required", "BOOLEAN", "Whether the question has a picture."),
    ("image_sha256", "VARCHAR", "Its first image's hash."),
    ("images", "VARCHAR[]", "All its images' hashes."),
    ("pair_id", "VARCHAR", "Shared by the translations of a question."),
    ("cluster_id", "VARCHAR", "Shared by items that are linked by a translation or an image."),
    ("strata", "MAP(VARCHAR, VARCHAR)", "What it is reported by, as in `strata['country']`."),
    ("source_id", "VARCHAR", "Its id in the source."),
    ("source_file", "VARCHAR", "The snapshot's file that holds it."),
    ("source_row", "BIGINT", "Its line in a text file, else its place among the file's records."),
)
SCORES = _table(
    "scores",
    "an item put to a model",
    _BENCHMARK,
    _MODEL,
    _CONDITION,
    _DRAW,
    _ITEM_ID,
    _LANGUAGE,
    ("reply", "VARCHAR", "What the model said, whole."),
    ("choice", "VARCHAR", "The option's letter (sorted and comma-joined for several), or NULL."),
    ("outcome", "VARCHAR", "One of the eight outcomes in [the method](method.md)."),
    _REQUEST,
    ("answer_read", "VARCHAR", "What an open or numeric reply was read as."),
    ("token_f1", "DOUBLE", "An open answer's token F1."),
    ("rule", "VARCHAR", "The reading rule that decided."),
    ("passage", "VARCHAR", "The part of the reply that decided."),
    ("circular_outcome", "VARCHAR", "Under `circular`: `correct` if every rotation is, else the first other outcome."),
    ("judge", "VARCHAR", "The judge, if one decided this reply."),
    ("judged_outcome", "VARCHAR", "The outcome by the judge's verdict. `outcome` never depends on a judge."),
    ("judge_reply", "VARCHAR", "What the judge said."),
    ("judge_request_sha256", "VARCHAR", "The hash of the request to the judge."),
    ("recorded_choice", "VARCHAR", "Recorded replies: the source's own choice, verbatim."),
    ("recorded_at", "VARCHAR", "Recorded replies: the file and row."),
    ("likelihoods", "DOUBLE[]", "Each option's log-likelihood, if they were scored."),
    ("reasoning", "VARCHAR", "Reasoning that came apart from the answer."),
    ("served_model", "VARCHAR", "The name that the server gave."),
    ("input_tokens", "BIGINT", "As the server counted them, cached ones included."),
    ("output_tokens", "BIGINT", "Reasoning included."),
    ("cost", "DOUBLE", "At today's configured prices. Items with one request share it: sum `usage` instead."),
    ("latency", "DOUBLE", "Seconds that the successful attempt took; for a local model, since its batch began."),
    ("sent_images", "VARCHAR[]", "The hashes of the images as they were sent."),
    ("error", "VARCHAR", "Why there is no reply."),
    ("asked_at", "VARCHAR", "When the reply came (ISO 8601, UTC)."),
    ("run_id", "VARCHAR", "The run that asked."),
)
ROTATIONS = _table(
    "rotations",
    "an item put to a model with its options rotated",
    _BENCHMARK,
    _MODEL,
    _CONDITION,
    _ITEM_ID,
    ("rotation", "BIGINT", "How many places the options moved up."),
    ("reply", "VARCHAR", "What the model said."),
    ("choice", "VARCHAR", "The chosen option, by its letter before rotation."),
    ("outcome", "VARCHAR", "As in `scores`."),
    _REQUEST,
)
METRICS = _table(
    "metrics",
    "a figure",
    _BENCHMARK,
    _MODEL,
    _CONDITION,
    _DRAW,
    ("language", "VARCHAR", "An ISO 639-1 code, or `all`."),
    _SLICE,
    _SLICE_VALUE,
    ("metric", "VARCHAR", "One of the metrics in [the method](method.md)."),
    ("value", "DOUBLE", "Shares run from 0 to 1. NULL if there is nothing to compute it from."),
    *_CI,
    ("n", "BIGINT", "The items that it is computed on."),
    ("coverage", "DOUBLE", "The share of the slice's items that have a reply."),
)
COMPARISONS = _table(
    "comparisons",
    "a paired difference in accuracy",
    _BENCHMARK,
    ("kind", "VARCHAR", "`model`, `image` or `language`."),
    ("model", "VARCHAR", "The model; for the kind `model`, the same as `a`."),
    ("condition", "VARCHAR", "The condition; NULL for the kind `image`."),
    ("language", "VARCHAR", "A code or `all`; for the kind `language`, the same as `a`."),
    _SLICE,
    _SLICE_VALUE,
    ("a", "VARCHAR", "The first side: a model, `with_image`, a language, or `local` for all but English."),
    ("b", "VARCHAR", "The second: a model, `without_image` or `en`."),
    ("accuracy_a", "DOUBLE", "The first side's accuracy on the items that both answered."),
    ("accuracy_b", "DOUBLE", "The second's."),
    ("difference", "DOUBLE", "`accuracy_a - accuracy_b`."),
    *_CI,
    ("test", "VARCHAR", "`mcnemar` or `clustered`."),
    ("p_value", "DOUBLE", "Two-sided."),
    ("p_adjusted", "DOUBLE", "Holm's, over the benchmark's comparisons of this kind, pooled and unpooled apart."),
    ("kappa", "DOUBLE", "Cohen's, between the two sides' choices."),
    ("kappa_as_recorded", "DOUBLE", "Recorded replies: the same on the source's own choices, failures included."),
    ("n", "BIGINT", "The pairs."),
)
AUDIT = _table(
    "audit",
    "a recorded reply that we read differently from its source",
    _BENCHMARK,
    _MODEL,
    _CONDITION,
    _ITEM_ID,
    _LANGUAGE,
    ("reply", "VARCHAR", "What the model said."),
    ("recorded_choice", "VARCHAR", "The source's choice, verbatim."),
    ("choice", "VARCHAR", "Ours."),
    ("answer", "VARCHAR", "The key."),
    ("recorded_correct", "BOOLEAN", "Whether the source counted it right."),
    ("outcome", "VARCHAR", "Our outcome."),
    ("rule", "VARCHAR", "The rule that decided ours."),
    ("passage", "VARCHAR", "The part of the reply that did."),
    ("recorded_at", "VARCHAR", "The file and row."),
)
DRIFT = _table(
    "drift",
    "a night's verdict",
    _BENCHMARK,
    _MODEL,
    ("draw", "VARCHAR", "The night's label."),
    ("verdict", "VARCHAR", "`stable`, `drifted` or `inconclusive`."),
    ("evidence", "VARCHAR", "The reason, in words."),
    ("baseline", "VARCHAR", "The draw that it was compared with."),
    ("n", "BIGINT", "Requests answered both in the baseline and that night."),
    ("coverage", "DOUBLE", "Their share of the panel's requests."),
    ("changed", "DOUBLE", "The share of answers that differ from the baseline's."),
    ("noise", "DOUBLE", "The share that differs between two repeated draws."),
    ("p_changed", "DOUBLE", "One-sided: whether `changed` exceeds `noise`."),
    ("accuracy", "DOUBLE", "That night's, on the panel."),
    ("accuracy_baseline", "DOUBLE", "The baseline's, on the same requests."),
    ("p_accuracy", "DOUBLE", "Exact McNemar."),
    ("unanswered", "DOUBLE", "That night's share of `no_answer`, `truncated` and `blocked`."),
    ("unanswered_baseline", "DOUBLE", "The baseline's."),
    ("p_unanswered", "DOUBLE", "Exact McNemar."),
    ("served_model", "VARCHAR", "The names that the server gave that night."),
    ("served_model_baseline", "VARCHAR", "Those in the baseline."),
    ("scorer_version", "VARCHAR", "The scorer that read both draws."),
    ("run_id", "VARCHAR", "The run that judged."),
    ("judged_at", "VARCHAR", "When (ISO 8601, UTC)."),
)
USAGE = _table(
    "usage",
    "what a model's published replies took, each request counted once",
    _BENCHMARK,
    _MODEL,
    _DRAW,
    ("role", "VARCHAR", "`answer`, or `judge` for the judging of this model's replies."),
    ("requests", "BIGINT", "Distinct requests with a reply."),
    ("input_tokens", "BIGINT", "Their input tokens."),
    ("output_tokens", "BIGINT", "Their output tokens."),
    ("cost", "DOUBLE", "At today's configured prices; NULL without them."),
    ("latency_median", "DOUBLE", "Seconds."),
    ("latency_p95", "DOUBLE", "Seconds."),
)
CHECKS = _table(
    "checks",
    "the latest result of a hash check or an expectation",
    _BENCHMARK,
    ("model", "VARCHAR", "The model, for a check on its replies."),
    ("suite", "VARCHAR", "`snapshot`, `rows`, `items`, `images` or `replies`."),
    ("name", "VARCHAR", "The check."),
    ("severity", "VARCHAR", "A failed `error` blocks; a failed `warning` does not."),
    ("passed", "BOOLEAN", "Whether it held."),
    ("message", "VARCHAR", "What was expected, what was found, and the remedy."),
    ("count", "BIGINT", "How many rows offend."),
    ("rows", "VARCHAR[]", "The first 200 of them."),
)
BENCHMARKS = _table(
    "benchmarks",
    "a benchmark",
    _BENCHMARK,
    ("status", "VARCHAR", "`ok`, or `blocked`: any rows are then those of its last good snapshot."),
    ("error", "VARCHAR", "Why it is blocked."),
    ("source", "VARCHAR", "Where the published rows came from."),
    ("revision", "VARCHAR", "The Hub's commit."),
    ("snapshot_sha256", "VARCHAR", "The digest of the snapshot's list of files."),
    ("items", "BIGINT", "How many items it has."),
    ("private", "BOOLEAN", "Whether the report leaves out its questions, replies and images."),
    ("invented", "BOOLEAN", "Whether it is the demo's model-written sample."),
)
MODELS = _table(
    "models",
    "a model on a benchmark",
    _BENCHMARK,
    _MODEL,
    ("provider", "VARCHAR", "Its provider."),
    ("settings", "VARCHAR", "Its settings, as JSON."),
    ("revision", "VARCHAR", "A local model's weights."),
    ("prompt", "VARCHAR", "The prompt's name, or `custom`."),
    ("template", "VARCHAR", "The prompt's wording."),
    ("scorer_version", "VARCHAR", "A digest of the scoring code."),
)
FILES = _table(
    "files",
    "a file of a snapshot",
    _BENCHMARK,
    ("path", "VARCHAR", "Its path in the snapshot."),
    ("sha256", "VARCHAR", "Its hash, and its name under `inputs/sha256/`."),
)
IMAGES = _table(
    "images",
    "an image that items need",
    _BENCHMARK,
    ("sha256", "VARCHAR", "The original's hash."),
    ("status", "VARCHAR", "`ready`, `missing` or `unreadable`."),
    ("error", "VARCHAR", "Why it is unreadable."),
    ("format", "VARCHAR", "From its bytes, not its name."),
    ("width", "BIGINT", "Pixels."),
    ("height", "BIGINT", "Pixels."),
    ("bytes", "BIGINT", "The original's size."),
    ("faults", "VARCHAR", "Why the original is not fit to send."),
    ("recipe", "VARCHAR", "How it is prepared under the default limits, or `original`."),
    ("prepared_sha256", "VARCHAR", "The hash of what that recipe gives."),
    ("questions", "BIGINT", "How many items need it."),
)
LINEAGE = _table(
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
RUNS = _table(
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

TABLES = {
    table.name: table
    for table in (
        *(ITEMS, SCORES, METRICS, COMPARISONS, DRIFT, AUDIT, ROTATIONS, USAGE),
        *(CHECKS, BENCHMARKS, MODELS, FILES, IMAGES, LINEAGE, RUNS),
    )
}
