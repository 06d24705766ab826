"""The tables of what reviewers decided."""

from medqa_pipeline.core.tables.columns import BENCHMARK, CI, CONDITION, ITEM_ID, MODEL, table

CORRECTIONS = table(
    "corrections",
    "a reviewer's verdict on a key or a reply",
    BENCHMARK,
    ITEM_ID,
    ("about", "VARCHAR", "`key` or `reply`."),
    ("verdict", "VARCHAR", "`keep`, `change` or `exclude`; for a reply `correct`, `incorrect` or `no_answer`."),
    ("answer_corrected", "VARCHAR", "The new key. Where several are right, ` | ` stands between them."),
    ("reply", "VARCHAR", "The reply, as the workbook shows it."),
    ("note", "VARCHAR", "The reviewer's note."),
    ("status", "VARCHAR", "`applied`, or why it is not: `question_changed` or `no_such_reply`."),
    ("place", "VARCHAR", "Its sheet and row."),
    ("file", "VARCHAR", "The workbook's name."),
    ("file_sha256", "VARCHAR", "Its hash, and its name under `inputs/sha256/`."),
)
CORRECTED_SCORES = table(
    "corrected_scores",
    "a score of the main draw that a correction decides",
    BENCHMARK,
    MODEL,
    CONDITION,
    ITEM_ID,
    ("outcome", "VARCHAR", "What counts in `accuracy_corrected`. NULL if the question is excluded."),
    ("reason", "VARCHAR", "`verdict` on the reply, a corrected `key`, or `excluded`."),
)
AGREEMENT = table(
    "agreement",
    "how a grader agrees with reviewers on whether a reply is correct",
    BENCHMARK,
    ("grader", "VARCHAR", "`rules` or `judge`."),
    ("n", "BIGINT", "The reviewed replies that it graded. One that several models gave counts once."),
    ("agreement", "DOUBLE", "The share on which it agrees."),
    *CI,
    ("missed", "BIGINT", "The replies that reviewers credit, and it does not."),
    ("overcredited", "BIGINT", "Those that it credits, and they do not."),
)
