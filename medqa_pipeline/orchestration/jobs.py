"""The jobs, the nightly schedule, and the sensor that publishes what a run left unpublished."""

from datetime import UTC, datetime, timedelta

import dagster as dg

from medqa_pipeline.benchmarks import benchmark_for
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.orchestration.assets import build_assets
from medqa_pipeline.orchestration.describing import key
from medqa_pipeline.orchestration.resources import label_at, run_config, scope_resource
from medqa_pipeline.stages.nodes import nodes_of, nodes_of_night
from medqa_pipeline.storage.history import History
from medqa_pipeline.storage.paths import DataFolder

# A tick that is this late was missed: the scheduler has only just been started.
_MISSED_AFTER = timedelta(minutes=15)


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
    # It needs no worker, so that it can follow a run that lost them all.
    publish = dg.define_asset_job(
        "publish",
        [key(node.key) for node in nodes_of(config, [])],
        description="Publishes what is stored, and asks nothing.",
        executor_def=dg.in_process_executor,
    )
    evaluate = dg.define_asset_job("evaluate", description="Asks for every reply that is missing, and publishes.")
    return dg.Definitions(
        assets=list(build_assets(config)),
        jobs=[evaluate, publish, nightly],
        schedules=[_schedule(config)],
        sensors=[_publish_the_rest],
        resources={"scope": scope_resource(config)},
        executor=executor,
    )


@dg.run_failure_sensor(name="publish_the_rest", default_status=dg.DefaultSensorStatus.RUNNING)
def _publish_the_rest(context: dg.RunFailureSensorContext) -> dg.RunRequest:
    return dg.RunRequest(job_name="publish", run_config=run_config(after=context.dagster_run.run_id))


def _schedule(config: Config) -> dg.ScheduleDefinition:
    def tick(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        due = context.scheduled_execution_time
        if datetime.now(UTC) - due > _MISSED_AFTER:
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
