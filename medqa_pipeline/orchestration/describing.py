"""What the UI shows of an asset before it is materialized: its key, its columns and where they come from."""

import re
from typing import Any

import dagster as dg

from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.tables import TABLES
from medqa_pipeline.orchestration.columns import lineage
from medqa_pipeline.orchestration.files_server import link
from medqa_pipeline.stages import graph
from medqa_pipeline.stages.dry_run import PREPARATION
from medqa_pipeline.stages.nodes import Node
from medqa_pipeline.storage.digests import code_version, digest_of
from medqa_pipeline.storage.manifests import key_of
from medqa_pipeline.storage.paths import DataFolder

_OF_REPLIES = ("condition", "draw", "request_sha256", "reply", "reasoning", "served_model", "sent_images", "error")


def key(name: str) -> dg.AssetKey:
    return dg.AssetKey(name.split("/"))


def group(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_") or identifier(name)


def identifier(name: str) -> str:
    """A name that Dagster takes for an op or an input."""
    plain = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
    return f"{'' if plain[:1].isalpha() else 'n'}{plain}_{digest_of(name)[:4]}"


def code_version_of(config: Config, node: Node) -> str:
    """Settings count as code, so that an asset shows as stale when they change."""
    settings: list[Any] = [config.report] if node.stage is graph.REPORT else []
    if node.benchmark:
        benchmark = config.benchmarks[node.benchmark]
        asking = {name: value for name, value in benchmark.as_written().items() if name != "corrections"}
        settings = [benchmark.for_reading() if node.stage in PREPARATION else asking if node.model else benchmark]
        settings += [config.models.get(node.model), config.models.get(benchmark.judge or "")] if node.model else []
    return f"{code_version()}-{key_of(settings)[:6]}"


def _group_of(node: Node) -> str:
    return group(node.benchmark) if node.benchmark else "corpora" if node.model else "results"


def described(config: Config, node: Node) -> dict[str, Any]:
    data = DataFolder.at(config.data_dir)
    own = link("open the report", data, data.report) if node.stage is graph.REPORT else {}
    return {
        "description": node.stage.description,
        "group_name": _group_of(node),
        "code_version": code_version_of(config, node),
        "metadata": _columns(node) if node.stage.table else own,
        "kinds": {"duckdb"} if node.stage is graph.METRICS else None,
    }


def source_spec(node: Node) -> dg.AssetSpec:
    description = "Files outside the pipeline. While the UI is up they are watched, and a change shows downstream."
    return dg.AssetSpec(key(str(node.source)), description=description, group_name=_group_of(node), skippable=True)


def check_specs(node: Node) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(name, asset=key(node.key), description=holds) for name, holds in node.stage.checks.values()
    ]


def _columns(node: Node) -> dict[str, Any]:
    columns = [c for c in TABLES[str(node.stage.table)].columns if not node.model or c.name in _OF_REPLIES]
    made_from = lineage(node)
    schema = dg.TableSchema([dg.TableColumn(c.name, c.type, c.description) for c in columns])
    return {"dagster/column_schema": schema} | (
        {"dagster/column_lineage": dg.TableColumnLineage(made_from)} if made_from else {}
    )
