"""The asset factory: the graph of one configuration.

An asset that fails yields a failed check and no materialization, and does not raise, since a raise would stop every
benchmark. The assets that join several others run if any of those did, and a last check turns the run red.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import dagster as dg

from medqa_pipeline.config import Config
from medqa_pipeline.core import tables
from medqa_pipeline.orchestration import describing
from medqa_pipeline.orchestration.attempts import attempt, run_of
from medqa_pipeline.orchestration.describing import identifier, key, version
from medqa_pipeline.orchestration.events import events, metadata
from medqa_pipeline.orchestration.replies import replies_assets
from medqa_pipeline.steps import names
from medqa_pipeline.steps.corpus import index_corpus
from medqa_pipeline.steps.download import download
from medqa_pipeline.steps.drift import drift
from medqa_pipeline.steps.load import load
from medqa_pipeline.steps.materialize import materialize
from medqa_pipeline.steps.notify import notify
from medqa_pipeline.steps.report import report
from medqa_pipeline.steps.result import StepResult
from medqa_pipeline.steps.results import publish_everything, score_benchmark
from medqa_pipeline.steps.run import Run

Step = Callable[[Run], StepResult]


def build_assets(config: Config) -> list[dg.AssetsDefinition]:
    corpora = sorted({model.corpus for model in config.models.values() if model.corpus})
    return [
        *(_corpus(config, corpus) for corpus in corpora),
        *(asset for benchmark in config.benchmarks for asset in _of_benchmark(config, benchmark)),
        _metrics(config),
        _report(config),
    ]


def _of_benchmark(config: Config, name: str) -> Iterator[dg.AssetsDefinition]:
    snapshot, items, images, scores, verdicts = (
        names.of_benchmark(name, step) for step in ("snapshot", "items", "images", "scores", "drift")
    )
    settings, models = config.benchmarks[name], list(config.models_of(name))
    shared: dict[str, Any] = {"group_name": describing.group(name), "code_version": version(settings.for_reading())}
    yield _single(
        config,
        snapshot,
        lambda run: download(run, name),
        {"snapshot": "hashes"},
        description="The benchmark's files at one revision. One row is a file and its SHA-256.",
        metadata=describing.columns(tables.TABLES["files"]),
        **shared,
    )
    yield _single(
        config,
        items,
        lambda run: load(run, name),
        {"rows": "row_expectations", "items": "item_expectations"},
        deps=[key(snapshot)],
        description="The validated questions. One row is a question in one language.",
        metadata=describing.of_items(name),
        **shared,
    )
    yield _single(
        config,
        images,
        lambda run: materialize(run, name),
        {"images": "images_usable"},
        deps=[key(items)],
        description="The images, stored by hash and decoded once. One row is an image that items need.",
        metadata=describing.of_images(name),
        **shared,
    )
    yield from replies_assets(config, name)
    yield _joining(
        config,
        scores,
        lambda run: score_benchmark(run, name),
        [items, images, *(names.of_replies(name, model) for model in models)],
        description="Every reply, read and graded. One row is an item put to a model, with its one outcome.",
        metadata=describing.of_scores(name, models),
        **shared,
    )
    yield _single(
        config,
        verdicts,
        lambda run: drift(run, name),
        {"drift": "no_drift"},
        deps=[key(scores)],
        description="Whether a model still answers as it did. One row is a night's verdict.",
        metadata=describing.of_drift(name),
        **shared,
    )


def _corpus(config: Config, corpus: str) -> dg.AssetsDefinition:
    return _single(
        config,
        names.of_corpus(corpus),
        lambda run: index_corpus(run, corpus),
        {"corpus": "indexed"},
        description="A search index of the corpus. One row is a passage.",
        group_name="corpora",
        code_version=version(),
    )


def _single(config: Config, name: str, step: Step, suites: Mapping[str, str], **described: Any) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=identifier(name),
        specs=[dg.AssetSpec(key(name), skippable=True, **described)],
        check_specs=[dg.AssetCheckSpec(check, asset=key(name)) for check in suites.values()],
        required_resource_keys={"scope"},
    )
    def compute(context: dg.AssetExecutionContext) -> Iterator[Any]:
        run = run_of(context, config)
        result = attempt(context, run, name, lambda: step(run))
        # A night that drifted still has its verdict.
        yield from events(key(name), result, suites, even_if_failed="drift" in suites)

    return compute


def _joining(
    config: Config, name: str, step: Step, upstream: list[str], last_resort: bool = False, **described: Any
) -> dg.AssetsDefinition:
    """An asset that runs if any upstream did. As the `last_resort` it always runs, and nothing can go on if it fails."""

    @dg.op(
        name=f"make_{identifier(name)}",
        ins={"upstream": dg.In(dg.Nothing)},
        out=dg.Out(dg.Nothing, is_required=False),
        required_resource_keys={"scope"},
    )
    def make(context: dg.OpExecutionContext) -> Iterator[dg.Output[None]]:
        run = run_of(context, config)
        result = attempt(context, run, name, lambda: step(run))
        if not result.error:
            yield dg.Output(None, data_version=dg.DataVersion(result.digest), metadata=metadata(result.facts))
        elif last_resort:
            _fail(run)

    @dg.op(name=f"before_{identifier(name)}", out=dg.Out(dg.Nothing))
    def always() -> None:
        """Stands among the upstreams, so that they are never all skipped."""

    def compose(**upstreams: Any) -> Any:
        return make([*upstreams.values(), *([always()] if last_resort else [])])

    compose.__name__ = identifier(name)
    ins = {identifier(asset): dg.AssetIn(key(asset), dagster_type=dg.Nothing) for asset in upstream}
    return dg.graph_asset(key=key(name), ins=ins, **described)(compose)


def _metrics(config: Config) -> dg.AssetsDefinition:
    return _joining(
        config,
        names.METRICS,
        publish_everything,
        [names.of_benchmark(benchmark, step) for benchmark in config.benchmarks for step in ("scores", "drift")],
        last_resort=True,
        description="The DuckDB file with all that is stored. One row of `metrics` is a figure, with its interval.",
        metadata=describing.of_metrics(list(config.benchmarks)),
        group_name="results",
        code_version=version(),
        kinds={"duckdb"},
    )


def _report(config: Config) -> dg.AssetsDefinition:
    @dg.asset(
        key=key(names.REPORT),
        deps=[key(names.METRICS)],
        description="One HTML file with the leaderboard, the comparisons and an item browser.",
        group_name="results",
        code_version=version(config.report.as_written()),
        check_specs=[dg.AssetCheckSpec("nothing_failed", asset=key(names.REPORT), blocking=True)],
        required_resource_keys={"scope"},
    )
    def compute(context: dg.AssetExecutionContext) -> Iterator[Any]:
        run = run_of(context, config)
        result = attempt(context, run, names.REPORT, lambda: report(run))
        if result.error:
            _fail(run)
        yield from events(key(names.REPORT), result, {})
        if problems := run.problems():
            notify(run, problems)
        yield dg.AssetCheckResult(passed=not problems, metadata={"problems": dg.MetadataValue.json(problems)})

    return compute


def _fail(run: Run) -> None:
    notify(run, run.problems())
    raise dg.Failure("\n".join(run.problems()))
