"""Turning what a step returns into Dagster's materializations, checks and metadata."""

from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg

from medqa_pipeline.core.checks import Check
from medqa_pipeline.core.steps import StepResult
from medqa_pipeline.core.text import for_markdown
from medqa_pipeline.report.thumbnails import thumbnail


def check_result(key: dg.AssetKey, name: str, suite: str, result: StepResult) -> dg.AssetCheckResult:
    checks = [check for check in result.checks if check.suite == suite]
    if result.error and not checks:
        checks = [Check(suite, "ran", "error", False, result.error)]
    failed = [check for check in checks if not check.passed]
    severe = not failed or any(check.blocks for check in failed)
    return dg.AssetCheckResult(
        asset_key=key,
        check_name=name,
        passed=not failed,
        severity=dg.AssetCheckSeverity.ERROR if severe else dg.AssetCheckSeverity.WARN,
        description=for_markdown(failed[0].message) if failed else None,
        metadata={"checks": len(checks), "failed": len(failed)}
        | {check.name: dg.MetadataValue.json({"message": check.message, "rows": check.rows}) for check in failed},
    )


def metadata(facts: Mapping[str, Any]) -> dict[str, Any]:
    shown = {}
    for name, value in facts.items():
        if name in ("preview", "leaderboard"):
            value = dg.MetadataValue.md(_table(value)) if value else None
        elif name == "samples":
            pictures = [f"![{file.name[:12]}]({url})" for file in value if (url := thumbnail(file, 160))]
            value = dg.MetadataValue.md(" ".join(pictures)) if pictures else None
        elif isinstance(value, dict):
            value = dg.MetadataValue.json(value)
        if value is not None:
            shown[name] = value
    return shown | ({"dagster/row_count": facts["items"]} if "items" in facts else {})


def _table(rows: Sequence[Mapping[str, Any]]) -> str:
    def cell(value: Any) -> str:
        return for_markdown((" / ".join(value) if isinstance(value, list) else str(value))[:200])

    lines = [list(rows[0]), ["---"] * len(rows[0]), *([cell(value) for value in row.values()] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
