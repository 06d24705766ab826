"""The replies assets. On one machine a benchmark's models are asked at once; on a cluster, each in shards."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import dagster as dg

from medqa_pipeline.config import Config
from medqa_pipeline.orchestration import describing
from medqa_pipeline.orchestration.attempts import attempt, run_of
from medqa_pipeline.orchestration.describing import identifier, key, version
from medqa_pipeline.orchestration.events import check_results, events, metadata
from medqa_pipeline.steps import ask, names
from medqa_pipeline.steps.result import StepResult

_SUITES = {"replies": "answered"}


def replies_assets(config: Config, benchmark: str) -> list[dg.AssetsDefinition]:
    models = list(config.models_of(benchmark))
    if config.executor == "celery":
        return [_in_shards(config, benchmark, model) for model in models]
    return [_at_once(config, benchmark, models)] if models else []


def _described(config: Config, benchmark: str, model: str) -> dict[str, Any]:
    settings = config.models[model]
    return {
        "description": "What the model said, from the archive. One row is a request and its reply.",
        "metadata": describing.of_replies(benchmark),
        "group_name": describing.group(benchmark),
        "code_version": version(settings.as_written(), config.benchmarks[benchmark].as_written()),
    }


def _upstream(config: Config, benchmark: str, model: str) -> list[str]:
    corpus = config.models[model].corpus
    own = [names.of_benchmark(benchmark, step) for step in ("items", "images")]
    return own + ([names.of_corpus(corpus)] if corpus else [])


def _at_once(config: Config, benchmark: str, models: list[str]) -> dg.AssetsDefinition:
    """One op with a thread for each model: a process for each would cost more to start than many a run takes."""
    keys = {model: key(names.of_replies(benchmark, model)) for model in models}

    @dg.multi_asset(
        name=identifier(f"{benchmark}/replies"),
        specs=[
            dg.AssetSpec(
                keys[model],
                deps=[key(asset) for asset in _upstream(config, benchmark, model)],
                skippable=True,
                **_described(config, benchmark, model),
            )
            for model in models
        ],
        check_specs=[dg.AssetCheckSpec("answered", asset=keys[model]) for model in models],
        can_subset=True,
        required_resource_keys={"scope"},
    )
    def compute(context: dg.AssetExecutionContext) -> Iterator[Any]:
        run = run_of(context, config)
        checked = {check.asset_key for check in context.selected_asset_check_keys}

        def ask_one(model: str) -> StepResult:
            asset, about = names.of_replies(benchmark, model), {"benchmark": benchmark, "model": model}
            return attempt(context, run, asset, lambda: ask.ask(run, benchmark, model), **about)

        with ThreadPoolExecutor(len(models)) as pool:
            try:
                results = {m: pool.submit(ask_one, m) for m in models if keys[m] in context.selected_asset_keys}
                wait(results.values())
            except BaseException:
                run.interrupted.set()
                raise
        for model, result in results.items():
            yield from events(keys[model], result.result(), _SUITES if keys[model] in checked else {})

    return compute


def _in_shards(config: Config, benchmark: str, model: str) -> dg.AssetsDefinition:
    settings, asset = config.models[model], names.of_replies(benchmark, model)
    shards = 1 if settings.provider == "recorded" else settings.shards or config.cluster.shards
    check = dg.AssetCheckSpec("answered", asset=key(asset))
    about = {"benchmark": benchmark, "model": model}
    common: dict[str, Any] = {
        "required_resource_keys": {"scope"},
        "tags": {"dagster-celery/queue": settings.queue} if settings.queue else {},
    }
    upstream = {identifier(name): key(name) for name in _upstream(config, benchmark, model)}

    # Each op hands on why the model stopped, or an empty text.

    @dg.op(name=f"plan_{identifier(asset)}", ins={name: dg.In(dg.Nothing) for name in upstream}, **common)
    def plan(context: dg.OpExecutionContext) -> str:
        run = run_of(context, config)
        return attempt(context, run, asset, lambda: ask.begin(run, benchmark, model), **about).error or ""

    def shard(number: int) -> dg.OpDefinition:
        @dg.op(name=f"ask_{identifier(asset)}_{number}", **common)
        def ask_shard(context: dg.OpExecutionContext, stop: str) -> str:
            run = run_of(context, config)
            step = lambda: ask.ask_shard(run, benchmark, model, number, shards)  # noqa: E731
            return stop or attempt(context, run, asset, step, **about).error or ""

        return ask_shard

    outs = {"result": dg.Out(dg.Nothing, is_required=False), check.get_python_identifier(): dg.Out()}

    @dg.op(name=f"collect_{identifier(asset)}", out=outs, **common)
    def collect(context: dg.OpExecutionContext, stops: list[str]) -> Iterator[Any]:
        run, stop = run_of(context, config), next(filter(None, stops), None)
        result = attempt(context, run, asset, lambda: ask.finish(run, benchmark, model, stop), **about)
        if not result.error:
            yield dg.Output(None, data_version=dg.DataVersion(result.digest), metadata=metadata(result.facts))
        yield from check_results(key(asset), result, _SUITES)

    def compose(**upstreams: Any) -> Any:
        planned = plan(**upstreams)
        return dict(zip(outs, collect([shard(number)(planned) for number in range(shards)]), strict=True))

    compose.__name__ = identifier(asset)
    ins = {name: dg.AssetIn(asset_key, dagster_type=dg.Nothing) for name, asset_key in upstream.items()}
    return dg.graph_asset(key=key(asset), ins=ins, check_specs=[check], **_described(config, benchmark, model))(compose)
