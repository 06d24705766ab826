"""The assets: one for each node of the graph. One that fails raises, and what is stored is published by a run after it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import groupby
from typing import Any

import dagster as dg

from medqa_pipeline.asking.outgoing import Shard
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.steps import StepResult
from medqa_pipeline.orchestration.describing import check_specs, described, identifier, key
from medqa_pipeline.orchestration.steps import Context, events, is_selected, launch_of, materialize, raise_failures
from medqa_pipeline.stages import graph
from medqa_pipeline.stages.nodes import Node, nodes_of

_SCOPE: dict[str, Any] = {"required_resource_keys": {"scope"}}


def build_assets(config: Config) -> Iterator[dg.AssetsDefinition]:
    nodes = nodes_of(config)
    of_models = [node for node in nodes if node.benchmark and node.model]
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


def _queue(config: Config, node: Node) -> dict[str, str]:
    model = config.benchmarks[node.benchmark].judge if node.stage is graph.JUDGEMENTS else node.model
    queue = config.models[model].queue if model else None
    return {"dagster-celery/queue": queue} if queue and node.benchmark else {}


def _together(config: Config, name: str, nodes: list[Node]) -> dg.AssetsDefinition:
    """One op, with a thread for each model: a process for each would cost more to start than many a run takes."""

    @dg.multi_asset(
        name=identifier(name),
        specs=[
            dg.AssetSpec(
                key(node.key), deps=[key(up.key) for up in node.upstream], skippable=True, **described(config, node)
            )
            for node in nodes
        ],
        check_specs=[spec for node in nodes for spec in check_specs(node)],
        can_subset=any(node.stage.recheck for node in nodes) or nodes[0].stage is graph.JUDGEMENTS,
        op_tags=_queue(config, nodes[0]),
        **_SCOPE,
    )
    def compute(context: dg.AssetExecutionContext) -> Iterator[Any]:
        results = _at_once(context, [node for node in nodes if is_selected(context, node) is not None])
        for node in nodes:
            if node.key in results:
                yield from events(context, node, results[node.key])
        raise_failures(results)

    return compute


def _at_once(context: Context, nodes: list[Node]) -> dict[str, StepResult]:
    models = dict.fromkeys(node.model for node in nodes)
    if not any(models):
        return materialize(context, nodes)
    with ThreadPoolExecutor(len(models)) as pool:
        try:
            done = [
                pool.submit(materialize, context, [node for node in nodes if node.model == model]) for model in models
            ]
            wait(done)
        except BaseException:
            launch_of(context).run.interrupted.set()
            raise
    return {name: result for one in done for name, result in one.result().items()}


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
        results = materialize(context, [node], steps)
        for result in results.values():
            yield from events(context, node, result)
        raise_failures(results)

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
            raise_failures(materialize(context, [node], steps, **given))

        return run_steps

    def compose(**upstream: Any) -> Any:
        own = identifier(node.key)
        planned = step(f"plan_{own}", slice(-2), list(upstream))(**upstream)
        asked = [
            step(f"ask_{own}_{n}", slice(-2, -1), ["plan"], shard=Shard(n, shards))(planned) for n in range(shards)
        ]
        return _last_op(node, slice(-1, None), **tags)(asked)._asdict()

    return _graph_asset(config, node, compose)
