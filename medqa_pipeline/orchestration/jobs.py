"""The jobs and the nightly schedule."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

import dagster as dg

from medqa_pipeline.benchmarks import benchmark_for
from medqa_pipeline.config import Config
from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.orchestration.assets import build_assets
from medqa_pipeline.orchestration.attempts import Scope
from medqa_pipeline.orchestration.describing import key
from medqa_pipeline.steps import names
from medqa_pipeline.steps.selection import last_selection
from medqa_pipeline.storage.history import History
from medqa_pipeline.storage.paths import DataFolder

# A tick that is this late was missed: the scheduler has only just been started.
_MISSED_AFTER = timedelta(minutes=15)
PUBLISHING = [key(names.METRICS), key(names.REPORT)]


def build_definitions(config: Config) -> dg.Definitions:
    for name, settings in config.benchmarks.items():
        benchmark_for(name, settings)
    executor = dg.in_process_executor
    if config.executor == "celery":
        from medqa_pipeline.orchestration.cluster import cluster_executor

        executor = cluster_executor(config)
    nightly = dg.define_asset_job(
        "nightly",
        config=run_config(nightly=True),
        description="Completes the last selection, asks its panel again, judges drift and publishes.",
    )
    jobs = [
        dg.define_asset_job("evaluate", description="Asks for every reply that is missing, and publishes."),
        dg.define_asset_job("publish", PUBLISHING, description="Publishes what is stored, and asks nothing."),
        nightly,
    ]
    return dg.Definitions(
        assets=build_assets(config),
        jobs=jobs,
        schedules=[_schedule(config)],
        resources={"scope": Scope.configure_at_launch()},
        executor=executor,
    )


def run_config(**scope: int | str | bool | None) -> dict[str, dict[str, object]]:
    return {"resources": {"scope": {"config": {name: value for name, value in scope.items() if value is not None}}}}


def assets_for(config: Config, pairs: Collection[tuple[str, str]], benchmarks: Collection[str]) -> list[dg.AssetKey]:
    """The assets of these benchmarks, with the replies of these (benchmark, model) pairs only."""
    steps = ("snapshot", "items", "images", "scores", "drift")
    chosen = {names.of_benchmark(benchmark, step) for benchmark in benchmarks for step in steps}
    chosen |= {names.of_replies(*pair) for pair in pairs}
    chosen |= {names.of_corpus(corpus) for _, model in pairs if (corpus := config.models[model].corpus)}
    return [*map(key, sorted(chosen)), *PUBLISHING]


def assets_of_night(config: Config) -> list[dg.AssetKey]:
    """Only what the user has run, so that a night never starts a download or a model of its own accord."""
    history = History(DataFolder.at(config.data_dir))
    pairs = [(b, m) for b in config.benchmarks for m in config.models_of(b) if last_selection(history, b, m)]
    return assets_for(config, pairs, {benchmark for benchmark, _ in pairs})


def _schedule(config: Config) -> dg.ScheduleDefinition:
    def tick(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        due = context.scheduled_execution_time
        if datetime.now(UTC) - due > _MISSED_AFTER:
            return dg.SkipReason("This night was missed. Asking now would file today's replies under its date.")
        return dg.RunRequest(
            run_config=run_config(nightly=True, label=f"{due:%F}"), asset_selection=assets_of_night(config)
        )

    settings = config.nightly
    try:
        return dg.ScheduleDefinition(
            name="every_night",
            job_name="nightly",
            cron_schedule=settings.cron,
            execution_timezone=settings.timezone,
            execution_fn=tick,
            default_status=dg.DefaultScheduleStatus.RUNNING if settings.enabled else dg.DefaultScheduleStatus.STOPPED,
        )
    except dg.DagsterInvalidDefinitionError:
        raise ConfigError(
            f'nightly.cron: {settings.cron!r} is no cron expression\n  Write one such as "0 2 * * *".'
        ) from None
