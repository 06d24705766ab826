"""Rewrite the reference sections of the manual from the code that defines them: `make docs`."""

import json
from pathlib import Path

from medqa_pipeline.config import settings
from medqa_pipeline.core.tables import TABLES

DOCS = Path(__file__).resolve().parents[1] / "docs"
MARKER = "<!-- The rest of this page is written by `make docs`. -->\n"
_SECTIONS = {
    "Top level": settings.Config,
    "`[benchmarks.NAME]`": settings.BenchmarkSettings,
    "`[models.NAME]`": settings.ModelSettings,
    "`[nightly]`": settings.NightlySettings,
    "`[report]`": settings.ReportSettings,
    "`[cluster]`": settings.ClusterSettings,
}


def _section(title: str, lead: str, head: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *rows)]
    return "\n".join([f"\n## {title}\n", *([f"{lead}\n"] if lead else []), *lines, ""])


def _default(value: object) -> str:
    return f"`{json.dumps(value)}`" if isinstance(value, bool | int | float | str) and value != "" else ""


def settings_reference() -> str:
    return "".join(
        _section(
            title,
            "",
            ["Setting", "Default", "Meaning"],
            [
                [f"`{name}`", _default(f.default), f.description]
                for name, f in kind.model_fields.items()
                if f.description
            ],
        )
        for title, kind in _SECTIONS.items()
    )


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
