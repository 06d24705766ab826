"""The table of images."""

from medqa_pipeline.core.tables.columns import (
    BENCHMARK,
    table,
)

IMAGES = table(
    "images",
    "an image that items need",
    BENCHMARK,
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
    ("dicom_window", "VARCHAR", "How a DICOM file is drawn: `CENTRE/WIDTH`, `table`, `range` or `colour`."),
    ("questions", "BIGINT", "How many items need it."),
)
