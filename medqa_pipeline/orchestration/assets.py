"""The assets: one for each node of the graph. One that fails raises, and what is stored is published by a run after it."""

from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from typing import Any, cast

import dagster as dg

from medqa_pipeline.asking.outgoing import Shard
from medqa_pipeline.config.settings import Config
from medqa_pipeline.orchestration.describing import check_specs, described, identifier, key, source_spec
from medqa_pipeline.orchestration.events import observation
from medqa_pipeline.orchestration.steps import compute
from medqa_pipeline.stages import graph
from medqa_pipeline.stages.nodes import Node, nodes_of
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.run import Run

_SCOPE: dict[str, Any] = {"required_resource_keys": {"scope"}}


def build_assets(config: Config) -> Iterator[dg.AssetsDefinition]:
    nodes = nodes_of(config)
    of_models = [node for node in nodes if node.benchmark and node.model]
    if sourced := [node for node in nodes if node.source]:
        yield _sources(config, sourced)
    for node in nodes:
        if node.stage in (graph.SCORES, graph.METRICS):
            yield _joining(config, node)
        elif not (node.benchmark and node.model):
            yield _together(config, node.key, [node])
        elif config.executor == "celery":
            yield _in_shards(config, node) if node.stage is graph.REPLIES else _together(config, node.key, [node])
    if config.executor != "celery":

        def needs(node: Node) -> tuple[str, str]:
            """A corpus that fails must stop only the models that have it."""
            return node.benchmark, config.models[node.model].retrieves_from or ""

        for (benchmark, corpus), group in groupby(sorted(of_models, key=needs), needs):
            yield _together(config, f"{benchmark}/replies{'/' * bool(corpus)}{corpus}", list(group))


def _sources(config: Config, nodes: list[Node]) -> dg.AssetsDefinition:
    def sources(context: dg.AssetExecutionContext) -> Iterator[dg.ObserveResult]:
        with closing(Run(DataFolder.at(config.data_dir))) as run:
            for node in nodes:
                if key(str(node.source)) in context.selected_asset_keys and (
                    seen := observation(config, run, node, looks=True)
                ):
                    yield dg.ObserveResult(
                        asset_key=seen.asset_key,
                        metadata=seen.metadata,
                        data_version=dg.DataVersion(str(seen.data_version)),
                    )

    observed = dg.multi_observable_source_asset(specs=list(map(source_spec, nodes)), can_subset=True)
    return cast(dg.AssetsDefinition, observed(sources))


def _queue(config: Config, node: Node) -> dict[str, str]:
    model = config.benchmarks[node.benchmark].judge if node.stage is graph.JUDGEMENTS else node.model
    queue = config.models[model].queue if model else None
    return {"dagster-celery/queue": queue} if queue and node.benchmark else {}


def _together(config: Config, name: str, nodes: list[Node]) -> dg.AssetsDefinition:
    """One op for all these nodes."""

    def spec(node: Node) -> dg.AssetSpec:
        deps = [key(name) for name in (node.source, *(up.key for up in node.upstream)) if name]
        return dg.AssetSpec(key(node.key), deps=deps, skippable=True, **described(config, node))

    # Every benchmark is read before any model is asked, so that the run can say what it will cost in all.
    last = {"dagster/priority": -1} if nodes[0].benchmark and nodes[0].model else {}

    @dg.multi_asset(
        name=identifier(name),
        specs=list(map(spec, nodes)),
        check_specs=[check for node in nodes for check in check_specs(node)],
        can_subset=any(node.stage.recheck for node in nodes),
        op_tags=_queue(config, nodes[0]) if config.executor == "celery" else last,
        **_SCOPE,
    )
    def make(context: dg.AssetExecutionContext) -> Iterator[Any]:
        yield from compute(context, nodes)

    return make


def _last_op(node: Node, steps: slice = slice(None), **tags: Any) -> dg.OpDefinition:
    """The op that ends a graph-backed asset. It runs if any of its inputs was made."""
    outs = ["result", *(spec.get_python_identifier() for spec in check_specs(node))]

    @dg.op(
        name=f"make_{identifier(node.key)}",
        ins={"upstream": dg.In(dg.Nothing)},
        out={name: dg.Out(dg.Nothing, is_required=False) for name in outs},
        **_SCOPE | tags,
    )
    def make(context: dg.OpExecutionContext) -> Iterator[Any]:
        yield from compute(context, [node], steps)

    return make


def _graph_asset(config: Config, node: Node, compose: Any) -> dg.AssetsDefinition:
    compose.__name__ = identifier(node.key)
    ins = {identifier(up.key): dg.AssetIn(key(up.key), dagster_type=dg.Nothing) for up in node.upstream}
    return dg.graph_asset(key=key(node.key), ins=ins, check_specs=check_specs(node), **described(config, node))(compose)


def _joining(config: Config, node: Node) -> dg.AssetsDefinition:
    """An asset that is still made when a night or a trial leaves some of its upstream out."""
    return _graph_asset(config, node, lambda **upstream: _last_op(node)(list(upstream.values())))


def _in_shards(config: Config, node: Node) -> dg.AssetsDefinition:
    """The stage's steps as ops of their own, with the asking split among workers."""
    shards = config.models[node.model].shards or config.cluster.shards
    tags: dict[str, Any] = {"tags": _queue(config, node)}

    def step(name: str, steps: slice, inputs: list[str], **given: Any) -> dg.OpDefinition:
        @dg.op(name=name, ins={own: dg.In(dg.Nothing) for own in inputs}, out=dg.Out(dg.Nothing), **_SCOPE | tags)
        def run_steps(context: dg.OpExecutionContext) -> None:
            list(compute(context, [node], steps, **given))

        return run_steps

    def compose(**upstream: Any) -> Any:
        own = identifier(node.key)
        planned = step(f"plan_{own}", slice(-2), list(upstream))(**upstream)
        asked = [
            step(f"ask_{own}_{n}", slice(-2, -1), ["plan"], shard=Shard(n, shards))(planned) for n in range(shards)
        ]
        return _last_op(node, slice(-1, None), **tags)(asked)._asdict()

    return _graph_asset(config, node, compose)
