"""Where a benchmark came from, and how each model was asked."""

import json
from dataclasses import dataclass

from medqa_pipeline.report.places import is_path
from medqa_pipeline.report.published import Published
from medqa_pipeline.storage.database import Row

# Not the server's address, file paths or extra request fields: the report is made to be passed on.
_SETTINGS = ("model", "method", "temperature", "max_tokens", "dtype", "seed", "max_image_side")
_OF_PROTOCOLS = ("shots", "samples", "control")
_TITLES = {"template": "A question with options", "template_open": "An open question"}
_WORDINGS_USED = """
SELECT DISTINCT if(len(options) > 0, 'template', 'template_open') AS wording FROM items WHERE {own} ORDER BY 1
"""


def public_source(benchmark: Published) -> str | None:
    source: str | None = benchmark.about["source"]
    return source if source and not is_path(source) else None


def workbooks(benchmark: Published) -> list[str]:
    """The hashes of the reviewers' files."""
    found = benchmark.rows("SELECT DISTINCT file_sha256 FROM corrections WHERE {own} ORDER BY 1")
    return [row["file_sha256"] for row in found]


@dataclass(frozen=True)
class Asked:
    """How a model was asked. `sent` holds the wording by its title, or None where that is left out as private."""

    model: str
    provider: str
    settings: str
    revision: str | None
    prompt: str | None
    control: str | None
    scorer_version: str
    sent: dict[str, str | None]


def models_asked(benchmark: Published, models: list[str]) -> list[Asked]:
    columns = [row["wording"] for row in benchmark.rows(_WORDINGS_USED)]
    found = benchmark.rows("FROM models WHERE {own} ORDER BY model")
    return [_asked(row, columns, benchmark.withheld) for row in found if row["model"] in models]


def _asked(row: Row, wordings: list[str], withheld: bool) -> Asked:
    settings = json.loads(row["settings"])
    # A user's own words may hold worked examples from the benchmark.
    sent = {"System message": None if withheld else settings["system"]} if settings.get("system") else {}
    for column in filter(row.get, wordings):
        sent[_TITLES[column]] = None if withheld and row["prompt"] == "custom" else row[column]
    if row["provider"] == "python":
        settings.pop("model", None)
    shown = (name for name in _SETTINGS + _OF_PROTOCOLS if name in settings and not is_path(str(settings[name])))
    return Asked(
        **{name: row[name] for name in ("model", "provider", "revision", "prompt", "control", "scorer_version")},
        settings=", ".join(f"{name} = {settings[name]}" for name in shown),
        sent=sent,
    )
