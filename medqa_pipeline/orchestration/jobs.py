"""The jobs and the nightly schedule. A job is one op, which launches a run of just the assets that it needs."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import dagster as dg

from medqa_pipeline.config.settings import Config
from medqa_pipeline.config.values import night_label
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import ConfigError, MedqaError
from medqa_pipeline.core.text import for_terminal
from medqa_pipeline.orchestration import launch
from medqa_pipeline.orchestration.assets import asset_definitions
from medqa_pipeline.orchestration.display import RunLog, announcement
from medqa_pipeline.orchestration.instance import hold
from medqa_pipeline.orchestration.notify import notify
from medqa_pipeline.orchestration.resources import run_config
from medqa_pipeline.orchestration.sensors import build_sensors
from medqa_pipeline.pipeline import nights
from medqa_pipeline.pipeline.study import open_study
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.paths import DataFolder

_TRIAL_ITEMS = 20
# A tick that is this late was missed: the scheduler has only just been started.
_MISSED_AFTER = timedelta(minutes=15)


@dataclass(frozen=True)
class Launchpad:
    """What a job's launchpad sets."""

    benchmarks: list[str] | None = None
    models: list[str] | None = None
    limit: int | None = None
    dry_run: bool | None = None
    label: str | None = None
    after: str | None = None


Work = Callable[[Config, Launchpad, dg.DagsterRun], list[str]]
"""Does a job's work, and returns what failed."""


def build_definitions(config: Config) -> dg.Definitions:
    benchmarks = list(config.benchmarks)
    models = list(dict.fromkeys(model for name in benchmarks for model in config.models_of(name)))
    named = {name: own for name, own in {"benchmarks": benchmarks, "models": models}.items() if own}
    asking = ["benchmarks", "models", "limit", "dry_run"]
    jobs = [
        _job(config, "evaluate", _evaluate, asking, "Asks for every reply that is missing, and publishes."),
        _job(
            config,
            "trial",
            _evaluate,
            asking,
            "Asks a sample of some benchmarks, or only says what that would cost.",
            named | {"limit": _TRIAL_ITEMS, "dry_run": False},
        ),
        _job(
            config,
            "nightly",
            _night,
            ["label"],
            "Completes the last selection, asks its panel again, judges drift and publishes.",
        ),
        _job(
            config,
            "accept",
            _accept,
            ["benchmarks", "models", "label"],
            "Makes each drift that stands the new baseline.",
            named,
        ),
        _job(config, "publish", _publish, ["after"], "Publishes what is stored, and asks nothing."),
        _job(config, "collect", _collect, [], "Collects the batches that have ended, and publishes."),
    ]
    own = dg.Definitions(jobs=jobs, schedules=[_schedule(config)], sensors=build_sensors(config))
    return dg.Definitions.merge(asset_definitions(config), own)


def _evaluate(config: Config, chosen: Launchpad, run: dg.DagsterRun) -> list[str]:
    benchmarks = chosen.benchmarks or list(config.benchmarks)
    pairs = [(b, m) for b in benchmarks for m in config.models_of(b) if m in (chosen.models or [m])]
    if not chosen.dry_run:
        return launch.evaluate(config, pairs, [] if chosen.models else benchmarks, chosen.limit, run.run_id).problems
    with open_study(config, limit=chosen.limit) as study:
        study.follow_configuration()
        forecast = study.forecast(pairs)
    progress.notice(announcement("This run would make", forecast.estimates))
    return forecast.problems


def _night(config: Config, chosen: Launchpad, run: dg.DagsterRun) -> list[str]:
    with open_study(config) as study:
        resumed = study.history.run(run.root_run_id or "").started
    label = chosen.label or (resumed.label if resumed else None) or config.nightly.label_at(datetime.now(UTC))
    return launch.night(config, label, run.run_id).problems


def _accept(config: Config, chosen: Launchpad, run: dg.DagsterRun) -> list[str]:
    with open_study(config) as study:
        study.follow_configuration()
        try:
            accepted = nights.accept(study.history, chosen.benchmarks or (), chosen.models or (), chosen.label)
        except ConfigError as nothing:
            if chosen.label:
                raise
            progress.notice(str(nothing))
            return []
        for night in accepted:
            progress.notice(nights.describe_acceptance(config, study.history, night))
    return launch.publish(config, {night.benchmark for night in accepted}, run.run_id).problems


def _publish(config: Config, chosen: Launchpad, run: dg.DagsterRun) -> list[str]:
    if chosen.after:
        launch.complete(config, chosen.after)
        return []
    return launch.publish(config, run_id=run.run_id).problems


def _collect(config: Config, chosen: Launchpad, run: dg.DagsterRun) -> list[str]:
    return launch.collect(config, run.run_id).problems


def _job(
    config: Config, name: str, work: Work, fields: list[str], description: str, preset: dict[str, Any] | None = None
) -> dg.JobDefinition:
    @dg.op(name=f"run_{name}", required_resource_keys={"scope"})
    def run(context: dg.OpExecutionContext) -> None:
        hold(DataFolder.at(config.data_dir), context.run.run_id)
        try:
            with progress.shown_on(RunLog(context.log)):
                problems = work(config, context.resources.scope, context.run)
        except MedqaError as error:
            problems = [str(error)]
        except KeyboardInterrupt:
            raise dg.DagsterExecutionInterruptedError from None
        if problems:
            raise dg.Failure(for_terminal("\n".join(problems)), allow_retries=False)

    schema = {field: own for field, own in _launchpad_schema(config).items() if field in fields}
    scope = dg.ResourceDefinition(lambda context: Launchpad(**context.resource_config), dict).configured(
        _checked, schema
    )

    @dg.job(
        name=name,
        description=description,
        resource_defs={"scope": scope, "io_manager": dg.mem_io_manager},
        config=run_config(**preset or {}),
        executor_def=dg.in_process_executor,
    )
    def job() -> None:
        run()

    return job


def _launchpad_schema(config: Config) -> dict[str, dg.Field]:
    def optional(kind: Any, description: str) -> dg.Field:
        return dg.Field(dg.Noneable(kind), is_required=False, description=description)

    def some(kind: str, names: list[str]) -> dg.Field:
        # Dagster knows a type by its name alone, for as long as the process lives.
        return optional(
            [dg.Enum(f"{kind}_{digest_of(names)[:6]}", list(map(dg.EnumValue, names)))], "Only these. Default: all."
        )

    return {
        "benchmarks": some("Benchmark", list(config.benchmarks)),
        "models": some("Model", list(config.models)),
        "limit": optional(int, "Ask a seeded sample of this many items of each benchmark: at least 1."),
        "dry_run": optional(bool, "Say in the log what would be asked and what it would cost, and ask nothing."),
        "label": optional(str, "The night's name. Default: the date, or for `accept` each drift that stands."),
        "after": optional(str, "Set by a sensor: the run to publish for."),
    }


def _checked(written: dict[str, Any]) -> dict[str, Any]:
    """Validate a run's configuration as it is launched, so that what the command line refuses never becomes a run."""
    chosen = Launchpad(**written)
    try:
        if chosen.limit is not None and chosen.limit < 1:
            raise ConfigError("the limit must be at least 1")
        if chosen.label is not None:
            night_label(chosen.label)
        for name, names in (("benchmarks", chosen.benchmarks), ("models", chosen.models)):
            if names == []:
                raise ConfigError(f"`{name}` is empty, so there is nothing to do\n  Name some, or remove it for all.")
    except ConfigError as error:
        # Any error but one of its own, Dagster would show below a traceback.
        raise dg.DagsterInvalidInvocationError(str(error)) from None
    return written


def _schedule(config: Config) -> dg.ScheduleDefinition:
    settings = config.nightly

    def tick(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        due = context.scheduled_execution_time
        if datetime.now(UTC) - due > _MISSED_AFTER:
            with open_study(config) as study:
                labels = {run.started.label for run in study.history.runs.values() if run.started and run.started.label}
            if labels and settings.label_at(due) not in labels:
                notify(settings.webhook_env, settings.label_at(due), ["it was missed: the scheduler was not running"])
            return dg.SkipReason("This night was missed. Asking now would file today's replies under its date.")
        return dg.RunRequest(run_config=run_config(label=settings.label_at(due)))

    launch.refuse_bad_cron(config)
    return dg.ScheduleDefinition(
        name="every_night",
        job_name="nightly",
        cron_schedule=settings.cron,
        execution_timezone=settings.timezone,
        execution_fn=tick,
        default_status=dg.DefaultScheduleStatus.RUNNING if settings.enabled else dg.DefaultScheduleStatus.STOPPED,
    )
