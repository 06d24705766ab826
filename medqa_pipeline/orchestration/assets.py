"""The assets as Dagster runs them: grouped into ops, each of which yields what succeeded and then raises for the rest."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, cast

import dagster as dg

from medqa_pipeline.asking.estimate import Estimate
from medqa_pipeline.asking.outgoing import Shard
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import MedqaError
from medqa_pipeline.core.steps import StepResult
from medqa_pipeline.core.text import for_terminal
from medqa_pipeline.orchestration import display
from medqa_pipeline.orchestration.display import RunLog, identifier, key, metadata
from medqa_pipeline.orchestration.graph import Asset, Kind, Source, assets_of
from medqa_pipeline.orchestration.resources import OpenRun, observe, scope_resource
from medqa_pipeline.pipeline.requests import collect_batches
from medqa_pipeline.pipeline.steps import attempt, run_step
from medqa_pipeline.pipeline.study import Study, open_study
from medqa_pipeline.storage.events import StepEnded

ASSET_JOB = "materialize"
Context = dg.AssetExecutionContext | dg.OpExecutionContext
_SECONDS_BETWEEN_LOOKS = 2


def asset_definitions(config: Config) -> dg.Definitions:
    """Return the assets, their sources, and the one job that materializes any selection of them."""
    assets, ops = assets_of(config), dict[str, list[Asset]]()
    in_shards = [one for one in assets if config.executor == "celery" and _is_asked(config, one)]
    for asset in assets:
        if asset not in in_shards:
            ops.setdefault(_op_of(config, asset), []).append(asset)
    definitions = [_together(config, name, own) for name, own in ops.items()]
    definitions += [_in_shards(config, asset) for asset in in_shards]
    if sourced := [(asset, asset.source) for asset in assets if asset.source]:
        definitions.append(_sources(config, sourced))
    executor = dg.in_process_executor
    if config.executor == "celery":
        from medqa_pipeline.orchestration.cluster import cluster_executor

        executor = cluster_executor(config)
    job = dg.define_asset_job(
        ASSET_JOB, description="Materializes the assets that are selected, as **Materialize** does."
    )
    return dg.Definitions(definitions, jobs=[job], resources={"scope": scope_resource(config)}, executor=executor)


def _is_asked(config: Config, asset: Asset) -> bool:
    return asset.kind is Kind.REPLIES and config.models[asset.model].is_asked


def _answerer(config: Config, asset: Asset) -> str:
    """Return the model that the asset sends requests to, if any."""
    return str(config.benchmarks[asset.benchmark].judge) if asset.kind is Kind.JUDGEMENTS else asset.model


def _op_of(config: Config, asset: Asset) -> str:
    """Return the name of an asset's op.

    A benchmark's models share an op, since a process for each would cost more than many a run. Those with a corpus,
    examples or local weights have their own, so that a fault there stops no other.
    """
    if not asset.model or config.executor == "celery":
        return asset.key
    if asset.kind is Kind.JUDGEMENTS:
        return f"{asset.benchmark}/judgements"
    own = config.models[asset.model]
    apart = [own.weights and own.base_model(asset.model) + own.weights, own.retrieves_from, own.shots and "examples"]
    return "/".join([asset.benchmark, "replies", *(str(one) for one in apart if one)])


def _priority(config: Config, asset: Asset) -> int:
    """Return an op's priority.

    Every benchmark is read first, so that the run can say what it will cost. Then each set of weights answers on all
    benchmarks before the next is loaded. Judges' weights come last.
    """
    if not asset.model:
        return 0
    judges = {benchmark.judge for benchmark in config.benchmarks.values()}
    loaded = dict.fromkeys(own.weights for name, own in reversed(config.models.items()) if name in judges)
    loaded = dict.fromkeys([*loaded, *(own.weights for own in reversed(config.models.values()))])
    weights = config.models[_answerer(config, asset)].weights
    return -1 if weights is None else -1 - len(loaded) + list(loaded).index(weights)


def _tags(config: Config, asset: Asset) -> dict[str, str]:
    if config.executor != "celery":
        return {"dagster/priority": str(_priority(config, asset))}
    queue = config.models[_answerer(config, asset)].queue if asset.model else None
    return {"dagster-celery/queue": queue} if queue else {}


def _together(config: Config, name: str, assets: list[Asset]) -> dg.AssetsDefinition:
    def spec(asset: Asset) -> dg.AssetSpec:
        deps = [*([asset.source.key] if asset.source else []), *asset.upstream]
        return dg.AssetSpec(
            key(asset.key), deps=list(map(key, deps)), skippable=True, **display.described(config, asset)
        )

    @dg.multi_asset(
        name=identifier(name),
        specs=list(map(spec, assets)),
        check_specs=[check for asset in assets for check in display.check_specs(asset)],
        can_subset=assets[0].kind is not Kind.REPORT,
        op_tags=_tags(config, assets[0]),
        required_resource_keys={"scope"},
    )
    def make(context: dg.AssetExecutionContext) -> Iterator[Any]:
        chosen = [asset for asset in assets if key(asset.key) in context.selected_asset_keys]
        checked = {check.asset_key for check in context.selected_asset_check_keys}
        yield from _materialize(
            context, chosen, [one for one in assets if key(one.key) in checked and one not in chosen]
        )

    return make


def _in_shards(config: Config, asset: Asset) -> dg.AssetsDefinition:
    """Define a model's replies as several ops, with the asking split among workers."""
    shards, own = config.models[asset.model].shards or config.cluster.shards, identifier(asset.key)
    shared: dict[str, Any] = {"tags": _tags(config, asset), "required_resource_keys": {"scope"}}

    def step(name: str, inputs: list[str], work: Callable[[Study], object]) -> dg.OpDefinition:
        @dg.op(name=name, ins={one: dg.In(dg.Nothing) for one in inputs}, out=dg.Out(dg.Nothing), **shared)
        def part(context: dg.OpExecutionContext) -> None:
            opened: OpenRun = context.resources.scope
            run = opened.study.run
            with progress.shown_on(RunLog(context.log)):
                if name.startswith("plan"):
                    _announce(opened, [asset])
                error = attempt(run, lambda: StepResult(version=str(work(opened.study.anew())))).error
            if error:
                run.history.add(StepEnded(run_id=run.run_id, asset=asset.key, error=error))
                raise dg.Failure(for_terminal(f"{asset.key}: {error}"), allow_retries=False)

        return part

    def ask(shard: Shard, study: Study) -> object:
        return study.requests(asset.benchmark, asset.model).ask(shard)

    outs = ["result", *(spec.get_python_identifier() for spec in display.check_specs(asset))]

    @dg.op(
        name=f"make_{own}",
        ins={"asked": dg.In(dg.Nothing)},
        out={one: dg.Out(dg.Nothing, is_required=False) for one in outs},
        **shared,
    )
    def finish(context: dg.OpExecutionContext) -> Iterator[Any]:
        last = replace(asset, make=lambda study: study.requests(asset.benchmark, asset.model).finish())
        context.resources.scope.is_announced = True
        yield from _materialize(context, [last], [])

    def compose(**upstream: Any) -> Any:
        begin = step(f"plan_{own}", list(upstream), lambda study: study.requests(asset.benchmark, asset.model).begin())
        planned = begin(**upstream)
        return finish(
            [step(f"ask_{own}_{n}", ["plan"], partial(ask, Shard(n, shards)))(planned) for n in range(shards)]
        )._asdict()

    compose.__name__ = own
    ins = {identifier(one): dg.AssetIn(key(one), dagster_type=dg.Nothing) for one in asset.upstream}
    checks = display.check_specs(asset)
    return dg.graph_asset(key=key(asset.key), ins=ins, check_specs=checks, **display.described(config, asset))(compose)


def _sources(config: Config, sourced: list[tuple[Asset, Source]]) -> dg.AssetsDefinition:
    def sources(context: dg.AssetExecutionContext) -> Iterator[dg.ObserveResult]:
        with open_study(config) as study:
            for _, source in sourced:
                if key(source.key) in context.selected_asset_keys and (seen := observe(study, source)):
                    version = dg.DataVersion(str(seen.data_version))
                    yield dg.ObserveResult(asset_key=seen.asset_key, metadata=seen.metadata, data_version=version)

    specs = [display.source_spec(asset, source) for asset, source in sourced]
    return cast(dg.AssetsDefinition, dg.multi_observable_source_asset(specs=specs, can_subset=True)(sources))


def _materialize(context: Context, assets: list[Asset], only_checked: list[Asset]) -> Iterator[Any]:
    """Make the assets, and yield their events. Then raise, if any of them failed."""
    opened: OpenRun = context.resources.scope
    study, run = opened.study, opened.study.run
    with progress.shown_on(RunLog(context.log)):
        judges_here = study.config.executor != "celery" and any(one.kind is Kind.JUDGEMENTS for one in assets)
        if judges_here or any(_is_asked(study.config, asset) for asset in assets):
            _announce(opened, opened.selected)
        results = _at_once(context, study, assets)
        for asset in only_checked:
            if asset.check:
                results[asset] = replace(attempt(run, partial(asset.check, study.anew())), version="")
    for asset, result in results.items():
        if result.version:
            version, shown = dg.DataVersion(result.version), metadata(study, asset, result)
            tags = display.version_tag(asset, result.version)
            if isinstance(context, dg.OpExecutionContext):
                yield dg.Output(None, data_version=version, metadata=shown, tags=tags)
            else:
                yield dg.MaterializeResult(asset_key=key(asset.key), data_version=version, metadata=shown, tags=tags)
        elif result.facts and asset in assets:
            context.log_event(dg.AssetObservation(key(asset.key), metadata=metadata(study, asset, result)))
        for checked in display.check_results(asset, result):
            if dg.AssetCheckKey(key(asset.key), str(checked.check_name)) in context.selected_asset_check_keys:
                yield checked
    errors = [
        f"{asset.key}: {result.error}" for asset, result in results.items() if result.error and not result.version
    ]
    if run.asks and any(asset.kind is Kind.REPORT for asset in assets):
        # A drift, or a model that cannot be scored, stops no later step. It turns the last one red instead.
        errors = run.history.run(run.run_id).problems
    if errors:
        raise dg.Failure(for_terminal("\n".join(errors)), allow_retries=False)


def _at_once(context: Context, study: Study, assets: list[Asset]) -> dict[Asset, StepResult]:
    """Make the assets, with a thread for each model, so that this thread can notice that the run is to stop."""
    run = study.run

    def make(asset: Asset) -> StepResult:
        result = run_step(run, asset.key, partial(asset.make, study.anew()))
        if run.interrupted.is_set() and result.error:
            progress.detail(f"{asset.key}: {result.error}")
        return result

    if run.interrupted.is_set():
        raise dg.DagsterExecutionInterruptedError
    if not any(asset.model for asset in assets):
        return {asset: make(asset) for asset in assets}
    with ThreadPoolExecutor(len(assets)) as pool:
        try:
            pending = {asset: pool.submit(make, asset) for asset in assets}
            while wait(pending.values(), _SECONDS_BETWEEN_LOOKS).not_done:
                # Dagster cannot signal a run that a job or a command has launched; it only changes its status.
                launched = context.instance.get_run_by_id(context.run.run_id)
                if launched and launched.status is not dg.DagsterRunStatus.STARTED:
                    raise dg.DagsterExecutionInterruptedError
        except BaseException:
            run.interrupted.set()
            progress.notice("Stopping: nothing more is sent, and the replies on their way are waited for.")
            raise
    return {asset: made.result() for asset, made in pending.items()}


def _announce(opened: OpenRun, assets: list[Asset]) -> None:
    """Say, before the first request, how many there will be and about what they cost."""
    study = opened.study.anew()
    if opened.is_announced or not study.run.asks:
        return
    opened.is_announced, estimates = True, list[Estimate]()
    collect_batches(study.run, study.config)
    asked = [(asset.benchmark, asset.model) for asset in assets if _is_asked(study.config, asset)]
    judged = [(asset.benchmark, asset.model) for asset in assets if asset.kind is Kind.JUDGEMENTS]
    for pair in dict.fromkeys(asked + judged):
        # The model's own step meets the same fault, and is the one to report it.
        with suppress(MedqaError, OSError):
            requests = study.requests(*pair) if pair in asked else None
            if requests:
                # A night's requests are known once its panel is drawn.
                (requests.begin if study.run.label else requests.catch_up)()
            estimates += study.estimates(*pair, requests)
    is_paid = any(study.config.models[one.judge or one.model].generates for one in estimates if one.to_make)
    (progress.notice if is_paid else progress.detail)(display.announcement("This run makes", estimates))
