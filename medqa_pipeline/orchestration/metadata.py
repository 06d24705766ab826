"""What the UI shows of a materialization. It renders Markdown, so that is what tables are written in."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import dagster as dg

from medqa_pipeline.core.errors import MedqaError
from medqa_pipeline.core.steps import StepResult
from medqa_pipeline.core.text import for_markdown
from medqa_pipeline.orchestration import columns
from medqa_pipeline.orchestration.files_server import link
from medqa_pipeline.orchestration.graph import Asset, Kind
from medqa_pipeline.pipeline.study import Study
from medqa_pipeline.report.pictures import picture
from medqa_pipeline.results.export import as_markdown, leaderboard_document, summary_document
from medqa_pipeline.results.leaderboard import Leaderboard, leaderboard
from medqa_pipeline.storage.database import open_published


def metadata(study: Study, asset: Asset, result: StepResult) -> dict[str, Any]:
    data, facts = study.run.data, dict(result.facts)
    if asset.kind is Kind.METRICS:
        with open_published(data.database) as connection:
            facts = {"leaderboard": _leaderboard(leaderboard(connection))} | facts
    shown = {name: value for name, fact in facts.items() if (value := _shown(name, fact)) is not None}
    if asset.kind is Kind.REPORT:
        shown = link("open the report", data, data.report) | shown
    if asset.kind is Kind.SNAPSHOT:
        shown |= link("all files and hashes", data, data.inputs / "snapshots" / f"{result.version}.json")
    if asset.kind is Kind.ITEMS:
        shown |= {
            "dagster/row_count": facts["items"],
            "dagster/column_lineage": columns.of_items(asset, facts.get("columns", {})),
        }
        for check in (check for check in result.checks if check.name == "changes" and check.rows):
            shown["changed items"] = _table(["item", "change"], (row.rpartition(": ")[::2] for row in check.rows))
    if asset.kind in (Kind.ITEMS, Kind.SCORES, Kind.METRICS):
        head = ["benchmark", "column", "is made from", "which come from the source's columns"]
        shown["column lineage"] = _table(head, _column_lineage(study.anew(), asset))
    return shown


def _shown(name: str, fact: Any) -> Any:
    if name in ("preview", "verdicts"):
        return _table(list(fact[0]), (row.values() for row in fact)) if fact else None
    if name == "key_kinds":
        return None
    if name == "digests":
        return _table(["file", "SHA-256"], fact.items())
    if name == "samples":
        pictures = [f"![{file.name[:12]}]({small.url})" for file in fact if (small := picture(file, most_bytes=5000))]
        return dg.MetadataValue.md(" ".join(pictures)) if pictures else None
    return dg.MetadataValue.json(fact) if isinstance(fact, dict | list) else fact


def _leaderboard(results: Leaderboard) -> dg.MarkdownMetadataValue:
    summary = summary_document(results) if len(results.boards) > 1 else []
    return dg.MetadataValue.md(as_markdown([*summary, *leaderboard_document(results)]))


def _column_lineage(study: Study, asset: Asset) -> Iterable[list[str]]:
    for name in [asset.benchmark] if asset.benchmark else study.config.benchmarks:
        with suppress(MedqaError):
            roles = study.data(name).items.source_columns if study.data(name).is_ready else {}
            yield from ([name, *row] for row in columns.traced(asset.kind.name.lower(), roles))


def _table(head: Sequence[str], rows: Iterable[Iterable[Any]]) -> dg.MarkdownMetadataValue:
    def cell(value: Any) -> str:
        return for_markdown((" / ".join(value) if isinstance(value, list) else str(value))[:300])

    lines = [head, ["---"] * len(head), *([cell(value) for value in row] for row in rows)]
    return dg.MetadataValue.md("\n".join(f"| {' | '.join(line)} |" for line in lines))
