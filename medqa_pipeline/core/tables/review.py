"""The tables of what reviewers and gates decided."""

from medqa_pipeline.core.tables.columns import BENCHMARK, CI, CONDITION, ITEM_ID, MODEL, table

CORRECTIONS = table(
    "corrections",
    "a reviewer's verdict on a key or a reply",
    BENCHMARK,
    ITEM_ID,
    ("about", "VARCHAR", "`key`, a `reply` in doubt, or a reply of the random `sample`."),
    (
        "verdict",
        "VARCHAR",
        "`keep`, `change` or `exclude`; for a reply `correct`, `incorrect` or `no_answer`; for a criterion `met` or `not_met`.",
    ),
    ("answer_corrected", "VARCHAR", "The new key. Where several are right, ` | ` stands between them."),
    ("reply", "VARCHAR", "The reply, as the workbook shows it."),
    ("criterion", "VARCHAR", "The criterion that it is about, as the workbook shows it."),
    ("note", "VARCHAR", "The reviewer's note."),
    (
        "status",
        "VARCHAR",
        "`applied`, or why it is not: `question_changed`, `no_such_reply`, `awaits_judge`, or `out_of_turn` after too many empty rows.",
    ),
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
    "how a grader agrees with reviewers on whether a reply is correct, or a criterion met",
    BENCHMARK,
    ("grader", "VARCHAR", "`rules` or `judge`."),
    ("sample", "VARCHAR", "`doubtful` for the queue of replies in doubt, or `random` for those of `review --sample`."),
    ("n", "BIGINT", "The reviewed replies, or criteria, that it decided. One that several models gave counts once."),
    ("agreement", "DOUBLE", "The share on which it agrees."),
    *CI,
    ("missed", "BIGINT", "Those that reviewers credit, and it does not."),
    ("overcredited", "BIGINT", "Those that it credits, and they do not."),
)
GATES = table(
    "gates",
    "a gate on one of its benchmarks",
    ("gate", "VARCHAR", "Its name in the configuration. It holds if all its rows have `passed`."),
    BENCHMARK,
    MODEL,
    ("passed", "BOOLEAN", "Whether the verdict is `passed`. Never NULL."),
    ("verdict", "VARCHAR", "`passed`, `failed`, or `inconclusive` if there are too few replies to tell."),
    ("evidence", "VARCHAR", "The reason, in fixed words, counts and configured names."),
    ("condition", "VARCHAR", "The fullest condition that the model was run in."),
    ("score", "DOUBLE", "The model's, on the selected questions that have a value."),
    ("score_low", "DOUBLE", "The lower end of its 95% interval, with each missing value counted against the model."),
    ("at_least", "DOUBLE", "The floor for `score_low`."),
    ("not_below", "VARCHAR", "The model that it is compared with."),
    ("difference", "DOUBLE", "Its score less that model's, on the questions where both have a value."),
    ("difference_low", "DOUBLE", "The lower end of the paired interval, with missing values counted likewise."),
    ("margin", "DOUBLE", "How far under 0 `difference_low` may lie."),
    ("n", "BIGINT", "The selected questions."),
    ("coverage", "DOUBLE", "The share of them for which the model has a value."),
)
