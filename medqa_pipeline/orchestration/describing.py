"""What the UI shows of an asset before it is materialized: its key, its columns and where they come from."""

import re
from typing import Any

import dagster as dg

from medqa_pipeline.core import tables
from medqa_pipeline.core.tables.columns import Table
from medqa_pipeline.steps import names
from medqa_pipeline.steps.run import pipeline_version
from medqa_pipeline.storage.digests import digest_of

_FROM_REPLY = {
    "choice": ["options"],
    "answer_read": ["question"],
    "outcome": ["options", "answer"],
    "token_f1": ["answer"],
    "rule": [],
    "passage": [],
    "reply": [],
}
_FROM_SCORES = {
    "value": ["outcome", "choice", "token_f1"],
    "ci_low": ["outcome"],
    "ci_high": ["outcome"],
    "n": ["outcome"],
    "coverage": ["outcome"],
    "model": ["model"],
    "condition": ["condition"],
    "draw": ["draw"],
    "language": ["language"],
}


def key(name: str) -> dg.AssetKey:
    return dg.AssetKey(name.split("/"))


def group(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_") or identifier(name)


def identifier(name: str) -> str:
    """A name that Dagster takes for an op or an input."""
    plain = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
    return f"{'' if plain[:1].isalpha() else 'n'}{plain}_{digest_of(name)[:4]}"


def version(*settings: Any) -> str:
    """Settings count as code, so that an asset shows as stale when they change."""
    return f"{pipeline_version()}-{digest_of(settings)[:6]}"


def columns(table: Table, only: list[str] | None = None, **sources: list[tuple[str, str]]) -> dict[str, Any]:
    """`sources` gives, for a column, the assets and columns that it is made from."""
    shown = [dg.TableColumn(c.name, c.type, c.description) for c in table.columns if only is None or c.name in only]
    described: dict[str, Any] = {"dagster/column_schema": dg.TableSchema(shown)}
    if sources:
        made_from = {name: [dg.TableColumnDep(key(asset), c) for asset, c in deps] for name, deps in sources.items()}
        described["dagster/column_lineage"] = dg.TableColumnLineage(made_from)
    return described


def of_items(benchmark: str) -> dict[str, Any]:
    return columns(tables.TABLES["items"], source_file=[(names.of_benchmark(benchmark, "snapshot"), "path")])


def of_images(benchmark: str) -> dict[str, Any]:
    items = names.of_benchmark(benchmark, "items")
    return columns(tables.TABLES["images"], sha256=[(items, "images")], questions=[(items, "images")])


def of_replies(benchmark: str) -> dict[str, Any]:
    items, images = names.of_benchmark(benchmark, "items"), names.of_benchmark(benchmark, "images")
    shown = ["condition", "draw", "request_sha256", "reply", "reasoning", "served_model", "sent_images", "error"]
    asked = [(items, "question"), (items, "options"), (images, "sha256"), (images, "recipe")]
    return columns(
        tables.TABLES["scores"], shown, request_sha256=asked, reply=asked, sent_images=[(images, "prepared_sha256")]
    )


def of_scores(benchmark: str, models: list[str]) -> dict[str, Any]:
    items = names.of_benchmark(benchmark, "items")
    replies = [(names.of_replies(benchmark, model), "reply") for model in models]
    sources = {name: [*replies, *((items, column) for column in own)] for name, own in _FROM_REPLY.items()}
    return columns(
        tables.TABLES["scores"], None, item_id=[(items, "item_id")], language=[(items, "language")], **sources
    )


def of_drift(benchmark: str) -> dict[str, Any]:
    scores = names.of_benchmark(benchmark, "scores")
    return columns(
        tables.TABLES["drift"], verdict=[(scores, column) for column in ("choice", "outcome", "served_model")]
    )


def of_metrics(benchmarks: list[str]) -> dict[str, Any]:
    scores = [names.of_benchmark(benchmark, "scores") for benchmark in benchmarks]
    sources = {name: [(asset, column) for asset in scores for column in own] for name, own in _FROM_SCORES.items()}
    return columns(tables.TABLES["metrics"], None, **sources)
