"""The definitions: the assets, the jobs over them, the nightly schedule and the sensors."""

import dagster as dg

from medqa_pipeline.benchmarks import benchmark_for
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.orchestration.assets import build_assets
from medqa_pipeline.orchestration.describing import key
from medqa_pipeline.orchestration.resources import run_config, scope_resource
from medqa_pipeline.orchestration.schedule import is_missed, label_at
from medqa_pipeline.orchestration.sensors import build_sensors
from medqa_pipeline.stages import graph
from medqa_pipeline.stages.nodes import nodes_of, nodes_of_night
from medqa_pipeline.storage.history import History
from medqa_pipeline.storage.paths import DataFolder

_TRIAL_ITEMS = 20


def build_definitions(config: Config) -> dg.Definitions:
    for name, settings in config.benchmarks.items():
        benchmark_for(name, settings)
    executor = dg.in_process_executor
    if config.executor == "celery":
        from medqa_pipeline.orchestration.cluster import cluster_executor

        executor = cluster_executor(config)
    return dg.Definitions(
        assets=list(build_assets(config)),
        jobs=_jobs(config),
        schedules=[_schedule(config)],
        sensors=build_sensors(config),
        resources={"scope": scope_resource(config)},
        executor=executor,
    )


def _jobs(config: Config) -> list["dg.UnresolvedAssetJobDefinition"]:
    def from_stage(first: graph.Stage) -> list[dg.AssetKey]:
        return [key(node.key) for node in nodes_of(config) if node.stage in graph.STAGES[graph.STAGES.index(first) :]]

    benchmarks = list(config.benchmarks)
    models = list(dict.fromkeys(model for name in benchmarks for model in config.models_of(name)))
    return [
        dg.define_asset_job("evaluate", description="Asks for every reply that is missing, and publishes."),
        dg.define_asset_job(
            "trial",
            config=run_config(benchmarks=benchmarks, models=models, limit=_TRIAL_ITEMS, dry_run=False),
            description="Asks a sample of some benchmarks, or only says what that would cost.",
        ),
        dg.define_asset_job(
            "nightly",
            config=run_config(nightly=True),
            description="Completes the last selection, asks its panel again, judges drift and publishes.",
        ),
        # These two need no worker, so that publishing can follow a run that lost them all.
        dg.define_asset_job(
            "accept",
            from_stage(graph.DRIFT),
            config=run_config(accept=True, benchmarks=benchmarks, models=models),
            description="Makes each drift that stands the new baseline.",
            executor_def=dg.in_process_executor,
        ),
        dg.define_asset_job(
            "publish",
            from_stage(graph.METRICS),
            description="Publishes what is stored, and asks nothing.",
            executor_def=dg.in_process_executor,
        ),
    ]


def _schedule(config: Config) -> dg.ScheduleDefinition:
    def tick(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        due = context.scheduled_execution_time
        if is_missed(due):
            return dg.SkipReason("This night was missed. Asking now would file today's replies under its date.")
        nodes = nodes_of_night(config, History(DataFolder.at(config.data_dir)))
        chosen = run_config(nightly=True, label=label_at(config, due))
        return dg.RunRequest(run_config=chosen, asset_selection=[key(node.key) for node in nodes])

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
