"""Where a benchmark came from, and how each model was asked."""

import json

from medqa_pipeline.report.places import is_path
from medqa_pipeline.report.published import Published
from medqa_pipeline.storage.database import Row

# Not the server's address, file paths or extra request fields: the report is made to be passed on.
_SETTINGS = ("model", "method", "temperature", "max_tokens", "dtype", "seed", "max_image_side")
_OF_PROTOCOLS = ("shots", "samples", "control")


def public_source(benchmark: Published) -> str | None:
    source: str | None = benchmark.about["source"]
    return source if source and not is_path(source) else None


def workbooks(benchmark: Published) -> list[str]:
    """The hashes of the reviewers' files."""
    found = benchmark.rows("SELECT DISTINCT file_sha256 FROM corrections WHERE {own} ORDER BY 1")
    return [row["file_sha256"] for row in found]


def models_asked(benchmark: Published, models: list[str]) -> list[Row]:
    found = benchmark.rows("FROM models WHERE {own} ORDER BY model")
    return [_described(row, benchmark.withheld) for row in found if row["model"] in models]


def _described(row: Row, withheld: bool) -> Row:
    settings = {name: value for name, value in json.loads(row["settings"]).items() if not is_path(str(value))}
    if row["provider"] == "python":
        settings.pop("model", None)
    return row | {
        "settings": ", ".join(f"{name} = {settings[name]}" for name in _SETTINGS + _OF_PROTOCOLS if name in settings),
        # A user's own wording may hold worked examples from the benchmark.
        "template": None if withheld and row["prompt"] == "custom" else row["template"],
    }
