"""Launching runs, for the commands and the jobs alike. A run plans only the assets that it will touch."""

import shutil
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple
from uuid import uuid4

import dagster as dg
import orjson
from sqlalchemy.exc import OperationalError

from medqa_pipeline.config.settings import Config
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import ConfigError, MedqaError
from medqa_pipeline.orchestration.assets import ASSET_JOB, asset_definitions
from medqa_pipeline.orchestration.display import VERSION_TAG, key, run_tags, version_tag
from medqa_pipeline.orchestration.graph import PUBLICATION, RESULTS, Asset, Kind, assets_of, needed_for
from medqa_pipeline.orchestration.instance import RUN, RUN_TAG, alive, fail_dead_runs, open_instance
from medqa_pipeline.orchestration.notify import Unpassed, close_run
from medqa_pipeline.orchestration.resources import last_observation, planned_in, run_config
from medqa_pipeline.pipeline.nights import Pair, select_pairs
from medqa_pipeline.pipeline.steps import is_current
from medqa_pipeline.pipeline.study import Study, open_study
from medqa_pipeline.storage.events import RunStarted, StepEnded
from medqa_pipeline.storage.run import Mode

# Errors are reported from the history once the run has ended. The run's log in the UI keeps everything.
_QUIET: dict[str, Any] = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
Choice = Callable[[Study, list[Asset]], list[Asset]]


class Outcome(NamedTuple):
    """A gate with too few replies is among the `problems`."""

    run_id: str
    problems: list[str]
    failed_gates: list[str]


# Each of these raises KeyboardInterrupt if its run is interrupted. A job passes the `run_id` of its own run.


def evaluate(config: Config, pairs: list[Pair], benchmarks: list[str], limit: int | None, run_id: str = "") -> Outcome:
    """Ask for the missing replies of these pairs, and publish. `benchmarks` are read even if they have no pair."""
    return _launch(config, run_id, lambda _, assets: needed_for(assets, pairs, benchmarks), "ask", limit)


def night(config: Config, label: str, run_id: str = "") -> Outcome:
    def choose(study: Study, assets: list[Asset]) -> list[Asset]:
        if not (pairs := select_pairs(config, study.history)):
            error = "the night has nothing to ask: none of the configured models has been run here\n  Run them once."
            study.history.add(StepEnded(run_id=study.run.run_id, asset=RUN, error=error))
        return needed_for(assets, pairs, [])

    return _launch(config, run_id, choose, "ask", label=label)


def collect(config: Config, run_id: str = "") -> Outcome:
    """Collect the batches that have ended, have their replies judged, and publish."""

    def choose(study: Study, assets: list[Asset]) -> list[Asset]:
        ready = [asset for asset in assets if asset.kind is Kind.REPLIES and study.data(asset.benchmark).is_ready]
        pairs = [(one.benchmark, one.model) for one in ready if study.evaluation(one.benchmark, one.model).is_waiting]
        return [
            asset for asset in needed_for(assets, pairs, []) if asset.model or asset.kind in (*RESULTS, *PUBLICATION)
        ]

    return _launch(config, run_id, choose, "collect")


def publish(config: Config, drift_of: Collection[str] = (), run_id: str = "", gated: bool = False) -> Outcome:
    """Publish what is stored, with the asset `drift` of these benchmarks. If `gated`, every gate decides the outcome."""

    def choose(_: Study, assets: list[Asset]) -> list[Asset]:
        return [a for a in assets if a.kind in PUBLICATION or (a.kind is Kind.DRIFT and a.benchmark in drift_of)]

    pairs = [(benchmark, gate.model) for benchmark in config.benchmarks for gate in config.gates.values() if gated]
    return _launch(config, run_id, choose, "publish", gated=pairs)


def complete(config: Config, run_id: str) -> None:
    """Do what a run that has ended left undone."""
    with _launcher(config, run_id, "publish") as launcher:
        launcher.complete()


def refuse_bad_cron(config: Config) -> None:
    """Raise ConfigError for an invalid `nightly.cron`. Only Dagster can tell, so reading the configuration does not."""
    try:
        dg.ScheduleDefinition(job_name=ASSET_JOB, cron_schedule=config.nightly.cron)
    except dg.DagsterInvalidDefinitionError:
        raise ConfigError(
            f'nightly.cron: {config.nightly.cron!r} is no cron expression\n  Write one such as "0 2 * * *".'
        ) from None


def _launch(
    config: Config,
    run_id: str,
    choose: Choice,
    mode: Mode,
    limit: int | None = None,
    label: str | None = None,
    gated: Collection[Pair] = (),
) -> Outcome:
    """Run the chosen assets. The outcome has the gates of the chosen pairs, and of those in `gated`."""
    refuse_bad_cron(config)
    with _launcher(config, run_id or str(uuid4()), mode, limit, label) as launcher:
        study, instance, run = launcher.study, launcher.instance, launcher.study.run
        study.follow_configuration()
        for dead in fail_dead_runs(instance, run.data, run.history):
            close_run(config, run.history, dead)
        run.history.add(RunStarted(run_id=run.run_id, label=label, limit=limit))
        try:
            wanted = choose(study, launcher.assets)
            if run_id:
                instance.add_run_tags(run_id, run_tags(wanted))
            launcher.execute(launcher.out_of_date(wanted), mode, run_tags(wanted), is_first=not run_id)
        except KeyboardInterrupt:
            launcher.complete(is_cut_short=True)
            raise
        gates = launcher.complete(pairs=[*gated, *((asset.benchmark, asset.model) for asset in wanted)])
        return Outcome(run.run_id, [*run.history.run(run.run_id).problems, *gates.inconclusive], gates.failed)


@contextmanager
def _launcher(
    config: Config, run_id: str, mode: Mode, limit: int | None = None, label: str | None = None
) -> Iterator["_Launcher"]:
    with warnings.catch_warnings(), open_study(config, run_id, limit, label, mode) as study:
        for category in (dg.BetaWarning, dg.PreviewWarning):
            warnings.simplefilter("ignore", category)
        data = study.run.data
        try:
            with alive(data, run_id), open_instance(config) as instance:
                yield _Launcher(study, instance)
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        except OperationalError as fault:
            raise MedqaError(
                f"Dagster cannot record the run ({fault.orig}); {shutil.disk_usage(data.root).free:,} bytes are free in "
                f"{data.root}\n  Free some space, then run again: what was stored is kept."
            ) from None


class _Launcher:
    """Runs assets in Dagster for one run of the history. That takes a second run of Dagster's if a step fails."""

    def __init__(self, study: Study, instance: dg.DagsterInstance) -> None:
        self.study, self.instance, self.assets = study, instance, assets_of(study.config)
        self._config, self._run = study.config, study.run

    def out_of_date(self, wanted: list[Asset]) -> list[Asset]:
        """Return the assets that have work to do, or whose last event in Dagster no longer says what is stored."""
        records = self.instance.get_asset_records([key(asset.key) for asset in self.assets])
        entries = {record.asset_entry.asset_key.to_user_string(): record.asset_entry for record in records}
        made = {name: entry.last_materialization_record for name, entry in entries.items()}

        def is_shown(asset: Asset) -> bool:
            """Return whether its last step is its last event, and came after those of all that it is made from."""
            record, step = made.get(asset.key), self._run.history.last_step(asset.key)
            if not (
                record and record.asset_materialization and step and entries[asset.key].last_run_id == record.run_id
            ):
                return False
            observed = last_observation(self.instance, asset.source) if asset.source else None
            if any(one and one.storage_id > record.storage_id for one in (*map(made.get, asset.upstream), observed)):
                return False
            return (record.asset_materialization.tags or {}).get(VERSION_TAG) == version_tag(asset, step.version)[
                VERSION_TAG
            ]

        def is_done(asset: Asset) -> bool:
            return is_shown(asset) and is_current(self._run, asset.key, partial(asset.version_if_current, self.study))

        stale: dict[str, Asset] = {}
        for asset in wanted:
            if asset.kind in PUBLICATION or not stale.keys().isdisjoint(asset.upstream) or not is_done(asset):
                stale[asset.key] = asset
        return list(stale.values())

    def execute(self, assets: list[Asset], mode: Mode, tags: dict[str, str], is_first: bool = False) -> None:
        """Run these assets. With `is_first`, Dagster's run gets the id that the history has."""
        config, run = self._config, self._run
        arguments: dict[str, Any] = {
            "run_config": run_config(limit=run.limit, mode=mode) | _QUIET,
            "instance": self.instance,
            "asset_selection": [key(asset.key) for asset in assets],
            "tags": tags | {RUN_TAG: run.run_id} | ({"night": run.label} if run.label else {}),
        }
        progress.detail(f"Materializing {len(assets):,} assets, in a run with the tag {RUN_TAG}={run.run_id}.")
        # What only publishes needs no worker, so that it can follow a run that lost them all.
        if config.executor == "celery" and (mode == "ask" or any(one.kind is Kind.JUDGEMENTS for one in assets)):
            result = _on_cluster(config, **arguments)
        else:
            job = asset_definitions(config).resolve_job_def(ASSET_JOB)
            result = job.execute_in_process(raise_on_error=False, run_id=run.run_id if is_first else None, **arguments)
        failures = (one.event_specific_data for one in result.all_events if one.is_step_failure or one.is_job_failure)
        crashes = [error for failure in failures if (error := getattr(failure, "error", None))]
        if any("Interrupt" in (error.cls_name or "") for error in crashes) or any(
            event.event_type is dg.DagsterEventType.RUN_CANCELED for event in result.all_events
        ):
            raise KeyboardInterrupt
        run.history.refresh()
        if not result.success and not run.history.run(run.run_id).problems:
            # What no step of ours recorded is in Dagster's own events.
            cause = next(((error.cause or error).message.strip() for error in crashes), "it failed; see `medqa ui`")
            run.history.add(StepEnded(run_id=run.run_id, asset=RUN, error=cause))

    def complete(self, is_cut_short: bool = False, pairs: Collection[Pair] = ()) -> Unpassed:
        """Judge, score and publish whatever a failure or a narrow selection kept the run from. Then call the webhook."""
        history, run_id = self._run.history, self._run.run_id
        history.refresh()
        launched = self._dagster_runs()
        is_cut_short |= RUN in history.run(run_id).steps or any(
            run.status is dg.DagsterRunStatus.CANCELED for run in launched
        )
        if (is_cut_short or any(run.is_failure for run in launched)) and not history.run(run_id).problems:
            history.add(StepEnded(run_id=run_id, asset=RUN, error="it was cut short\n  Run again to go on."))
        planned = {
            asset.key
            for run in launched
            if run.job_name in (ASSET_JOB, "__ASSET_JOB")
            for asset in planned_in(run, self.assets)
        }
        # A step of the sequel may fail too, and keep the later ones from running.
        tried: list[list[Asset]] = []
        while (undone := self._undone(planned, judges=not (is_cut_short or tried))) and undone not in tried:
            self.execute(undone, "publish", run_tags(undone) | {"after": run_id})
            planned |= {asset.key for asset in undone}
            tried.append(undone)
        return close_run(self._config, history, run_id, pairs)

    def _dagster_runs(self) -> list[dg.DagsterRun]:
        filters = dg.RunsFilter(run_ids=[self._run.run_id]), dg.RunsFilter(tags={RUN_TAG: self._run.run_id})
        return [record.dagster_run for one in filters for record in self.instance.get_run_records(one)]

    def _undone(self, planned: set[str], judges: bool) -> list[Asset]:
        """Return the assets that the run's work has left out of date, and that can be made without asking a model."""
        own, study = self._run.history.run(self._run.run_id), self.study.anew()
        asked = {asset.benchmark for asset in self.assets if asset.model and asset.key in own.steps}
        undone: dict[str, Asset] = {}
        for asset in self.assets:
            step = own.steps.get(asset.key)
            if asset.kind in PUBLICATION:
                can_follow = asset.kind is Kind.METRICS or own.published
                is_due = bool(undone) or (step is None and can_follow)
            elif step:
                # A step that caught up on this asset did its work, and Dagster has no event of it yet.
                is_due = not step.error and (asset.key not in planned or not undone.keys().isdisjoint(asset.upstream))
            elif asset.kind in RESULTS:
                is_due = (asset.key in planned or asset.benchmark in asked) and study.data(asset.benchmark).is_ready
            else:
                has_replies = (
                    asset.kind is Kind.JUDGEMENTS and study.evaluation(asset.benchmark, asset.model).history.asked
                )
                is_due = bool(judges and has_replies and asset.key in planned and study.data(asset.benchmark).is_ready)
            if is_due:
                undone[asset.key] = asset
        return list(undone.values())


def job_of(settings: str) -> dg.JobDefinition:
    """Rebuild the job on a worker. The configuration travels with each step, models from the command line included."""
    return asset_definitions(Config.model_validate_json(settings)).resolve_job_def(ASSET_JOB)


def _on_cluster(config: Config, **arguments: Any) -> Any:
    from medqa_pipeline.orchestration.cluster import broker

    broker(config)
    written = orjson.dumps(config.as_written() | {"data_dir": config.data_dir}).decode()
    recipe = dg.build_reconstructable_job(__name__, "job_of", reconstructable_kwargs={"settings": written})
    with progress.task("Running on the cluster"):
        return dg.execute_job(recipe, **arguments)
