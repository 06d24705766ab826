"""Rewrite the reference sections of the manual from the code that defines them: `make docs`."""

import json
from collections import defaultdict
from pathlib import Path

from pydantic.fields import FieldInfo

from medqa_pipeline.config import settings
from medqa_pipeline.config.benchmarks import ExamSettings
from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.core.tables import TABLES

DOCS = Path(__file__).resolve().parents[1] / "docs"
MARKER = "<!-- The rest of this page is written by `make docs`. -->\n"
_SECTIONS = {
    "Top level": settings.Config,
    "`[benchmarks.NAME]`": settings.BenchmarkSettings,
    "`[benchmarks.NAME.exam]`": ExamSettings,
    "`[models.NAME]`": ModelSettings,
    "`[models.NAME]`, by provider": None,
    "`[gates.NAME]`": settings.GateSettings,
    "`[nightly]`": settings.NightlySettings,
    "`[report]`": settings.ReportSettings,
    "`[cluster]`": settings.ClusterSettings,
}


def _section(title: str, lead: str, head: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *rows)]
    return "\n".join([f"\n## {title}\n", *([f"{lead}\n"] if lead else []), *lines, ""])


def _default(value: object) -> str:
    return f"`{json.dumps(value)}`" if isinstance(value, bool | int | float | str) and value != "" else ""


def _settings(title: str, fields: dict[str, FieldInfo]) -> str:
    rows = [[f"`{name}`", _default(f.default), f.description] for name, f in fields.items() if f.description]
    return _section(title, "", ["Setting", "Default", "Meaning"], rows)


def _by_provider() -> str:
    """Each further setting of a model once, among those that the same providers take."""
    takers, groups = defaultdict(list), defaultdict(dict)
    for provider, kind in settings.MODEL_SETTINGS.items():
        for name, field in kind.model_fields.items():
            if name not in ModelSettings.model_fields:
                takers[name, field.description, _default(field.default)].append((f"`{provider}`", field))
    for (name, *_), own in takers.items():
        groups[", ".join(provider for provider, _ in own)][name] = own[0][1]
    return "".join(_settings(f"Models of {providers}", fields) for providers, fields in groups.items())


def settings_reference() -> str:
    return "".join(_settings(title, kind.model_fields) if kind else _by_provider() for title, kind in _SECTIONS.items())


def tables_reference() -> str:
    return "".join(
        _section(
            f"`{table.name}`",
            f"One row is {table.row}.",
            ["Column", "Type", "Meaning"],
            [[f"`{column.name}`", f"`{column.type}`", column.description] for column in table.columns],
        )
        for table in TABLES.values()
    )


def pages() -> dict[Path, str]:
    """Each page as it should be."""
    references = {DOCS / "configuration.md": settings_reference(), DOCS / "tables.md": tables_reference()}
    return {path: path.read_text("utf-8").partition(MARKER)[0] + MARKER + text for path, text in references.items()}


if __name__ == "__main__":
    for page, content in pages().items():
        page.write_text(content, "utf-8")
