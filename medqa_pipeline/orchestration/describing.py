"""What the UI shows of an asset before it is materialized: its key, its columns and where they come from."""

import re
from typing import Any

import dagster as dg

from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.tables import TABLES
from medqa_pipeline.stages import graph
from medqa_pipeline.stages.nodes import Node
from medqa_pipeline.storage.digests import code_version, digest_of
from medqa_pipeline.storage.manifests import key_of

# For each stage's columns, the columns of earlier stages that they are made from.
_ASKED = ("items.context", "items.question", "items.options", "images.sha256", "images.recipe")
_OUTCOME = ("scores.outcome",)
_MADE_FROM: dict[str, dict[str, tuple[str, ...]]] = {
    "items": {"source_file": ("snapshot.path",)},
    "images": {"sha256": ("items.images",), "questions": ("items.images",)},
    "replies": {"request_sha256": _ASKED, "reply": _ASKED, "sent_images": ("images.prepared_sha256",)},
    "scores": {
        "item_id": ("items.item_id",),
        "language": ("items.language",),
        **dict.fromkeys(("reply", "rule", "passage"), ("replies.reply",)),
        "choice": ("replies.reply", "items.options"),
        "answer_read": ("replies.reply", "items.question"),
        "outcome": ("replies.reply", "items.options", "items.answer"),
        "token_f1": ("replies.reply", "items.answer"),
    },
    "drift": {"verdict": ("scores.choice", "scores.outcome", "scores.served_model")},
    "metrics": {
        "value": ("scores.outcome", "scores.choice", "scores.token_f1"),
        **dict.fromkeys(("ci_low", "ci_high", "n", "coverage"), _OUTCOME),
        **{name: (f"scores.{name}",) for name in ("model", "condition", "draw", "language")},
    },
}
_OF_REPLIES = ("condition", "draw", "request_sha256", "reply", "reasoning", "served_model", "sent_images", "error")


def key(name: str) -> dg.AssetKey:
    return dg.AssetKey(name.split("/"))


def group(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_") or identifier(name)


def identifier(name: str) -> str:
    """A name that Dagster takes for an op or an input."""
    plain = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
    return f"{'' if plain[:1].isalpha() else 'n'}{plain}_{digest_of(name)[:4]}"


def described(config: Config, node: Node) -> dict[str, Any]:
    """Settings count as code, so that an asset shows as stale when they change."""
    settings: list[Any] = [config.report] if node.stage is graph.REPORT else []
    if node.benchmark:
        benchmark = config.benchmarks[node.benchmark]
        settings = [benchmark, config.models[node.model]] if node.model else [benchmark.for_reading()]
    return {
        "description": node.stage.description,
        "group_name": group(node.benchmark) if node.benchmark else "corpora" if node.model else "results",
        "code_version": f"{code_version()}-{key_of(settings)[:6]}",
        "metadata": _columns(node) if node.stage.table else {},
        "kinds": {"duckdb"} if node.stage is graph.METRICS else None,
    }


def check_specs(node: Node) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(name, asset=key(node.key), description=holds) for name, holds in node.stage.checks.values()
    ]


def _columns(node: Node) -> dict[str, Any]:
    columns = [c for c in TABLES[str(node.stage.table)].columns if not node.model or c.name in _OF_REPLIES]
    made_from = {
        column: [
            dg.TableColumnDep(key(up.key), name)
            for stage, name in (source.split(".") for source in sources)
            for up in node.upstream
            if up.stage.name == stage
        ]
        for column, sources in _MADE_FROM.get(node.stage.name, {}).items()
    }
    schema = dg.TableSchema([dg.TableColumn(c.name, c.type, c.description) for c in columns])
    return {"dagster/column_schema": schema} | (
        {"dagster/column_lineage": dg.TableColumnLineage(made_from)} if made_from else {}
    )
