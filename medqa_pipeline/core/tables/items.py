"""The tables that say what was asked about."""

from medqa_pipeline.core.tables.columns import (
    BENCHMARK,
    ITEM_ID,
    LANGUAGE,
    table,
)

ITEMS = table(
    "items",
    "a question in one language",
    BENCHMARK,
    ITEM_ID,
    LANGUAGE,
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
    ("context", "VARCHAR", "The vignette, abstract or note that is sent with the question, if there is one."),
    ("answer_accepted", "VARCHAR[]", "Further answers that an open question accepts."),
    ("answer_lower", "DOUBLE", "The least value that a numeric question accepts, if its source states one."),
    ("answer_upper", "DOUBLE", "The greatest."),
    ("answer_date", "VARCHAR", "A key that is a date, as YYYY-MM-DD."),
)
CHECKS = table(
    "checks",
    "the latest result of a hash check or an expectation",
    BENCHMARK,
    ("model", "VARCHAR", "The model, for a check on its replies."),
    ("suite", "VARCHAR", "`snapshot`, `rows`, `items`, `images` or `replies`."),
    ("name", "VARCHAR", "The check."),
    ("severity", "VARCHAR", "A failed `error` blocks; a failed `warning` does not."),
    ("passed", "BOOLEAN", "Whether it held."),
    ("message", "VARCHAR", "What was expected, what was found, and the remedy."),
    ("count", "BIGINT", "How many rows offend."),
    ("rows", "VARCHAR[]", "The first 200 of them."),
)
BENCHMARKS = table(
    "benchmarks",
    "a benchmark",
    BENCHMARK,
    ("status", "VARCHAR", "`ok`, or `blocked`: any rows are then those of its last good snapshot."),
    ("error", "VARCHAR", "Why it is blocked."),
    ("source", "VARCHAR", "Where the published rows came from."),
    ("revision", "VARCHAR", "The Hub's commit."),
    ("snapshot_sha256", "VARCHAR", "The digest of the snapshot's list of files."),
    ("items", "BIGINT", "How many items it has."),
    ("private", "BOOLEAN", "Whether the report leaves out its questions, replies and images."),
    ("invented", "BOOLEAN", "Whether it is the demo's model-written sample."),
)
FILES = table(
    "files",
    "a file of a snapshot",
    BENCHMARK,
    ("path", "VARCHAR", "Its path in the snapshot."),
    ("sha256", "VARCHAR", "Its hash, and its name under `inputs/sha256/`."),
)
