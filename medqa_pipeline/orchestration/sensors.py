"""What happens unasked while the UI is up. None of it asks a model anything that a user's run has not selected."""

import time
from collections.abc import Iterator

import dagster as dg
import orjson

from medqa_pipeline.asking import batches
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.errors import MedqaError
from medqa_pipeline.core.text import for_terminal
from medqa_pipeline.orchestration.graph import assets_of
from medqa_pipeline.orchestration.instance import fail_dead_runs, has_ended
from medqa_pipeline.orchestration.notify import close_run, notify
from medqa_pipeline.orchestration.resources import last_observation, observe_change, run_config
from medqa_pipeline.pipeline.study import open_study
from medqa_pipeline.storage.batches import open_batches
from medqa_pipeline.storage.events import RunClosed
from medqa_pipeline.storage.history import History
from medqa_pipeline.storage.paths import DataFolder

_RECENT_RUNS = 10
_HUB_SECONDS = 3600


def build_sensors(config: Config) -> list[dg.SensorDefinition]:
    data, running = DataFolder.at(config.data_dir), dg.DefaultSensorStatus.RUNNING

    @dg.sensor(job_name="publish", minimum_interval_seconds=10, default_status=running)
    def publish_the_rest(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest]:
        """Publishes what is stored after a run that failed, was terminated, died or stopped short of `metrics`."""
        with open_study(config) as study:
            history = study.history
            fail_dead_runs(context.instance, data, history)
            unclosed = [
                run_id for run_id, run in history.runs.items() if run.started and not (run.closed or run.started.merged)
            ]
            ended = [run_id for run_id in unclosed if has_ended(data, run_id)]
            history.refresh()
            for run_id in (run_id for run_id in ended if not history.run(run_id).closed):
                if history.run(run_id).published:
                    close_run(config, history, run_id)
                else:
                    yield dg.RunRequest(run_id, run_config(after=run_id))
            _tell_of_nights_that_never_began(config, context.instance, history)

    @dg.sensor(minimum_interval_seconds=20, default_status=running)
    def observe_sources(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Marks what was made from a source as out of date once that changes. The Hub is asked once an hour."""
        asked_hub, observed = orjson.loads(context.cursor or "{}"), list[dg.AssetObservation]()
        with open_study(config) as study:
            for source in (asset.source for asset in assets_of(config) if asset.source):
                if last_observation(context.instance, source) is None:
                    continue
                if source.is_on_hub:
                    if abs(time.time() - asked_hub.get(source.key, 0)) < _HUB_SECONDS:
                        continue
                    asked_hub[source.key] = time.time()
                observed += filter(None, [observe_change(study, context.instance, source)])
        return dg.SensorResult(asset_events=observed, cursor=orjson.dumps(asked_hub).decode())

    @dg.sensor(job_name="collect", minimum_interval_seconds=60, default_status=running)
    def collect_batches(context: dg.SensorEvaluationContext) -> dg.RunRequest | None:
        """Collects and publishes the batches that their vendors have finished."""
        ended = []
        for batch in open_batches(data):
            try:
                ended += [batch.token] if batches.has_ended(data, batch, config.models.values()) else []
            except MedqaError as error:
                context.log.warning(for_terminal(str(error)))
        # If collecting fails, it is tried again in the next hour.
        return dg.RunRequest(f"{'-'.join(ended)[-200:]}-{time.time() // 3600:.0f}") if ended else None

    return [publish_the_rest, observe_sources, collect_batches]


def _tell_of_nights_that_never_began(config: Config, instance: dg.DagsterInstance, history: History) -> None:
    failed = dg.RunsFilter(job_name="nightly", statuses=[dg.DagsterRunStatus.FAILURE])
    for record in instance.get_run_records(failed, limit=_RECENT_RUNS):
        own = history.run(run_id := record.dagster_run.run_id)
        if not (own.started or own.closed):
            label = config.nightly.label_at(record.create_timestamp)
            notify(
                config.nightly.webhook_env, label, ["it failed before its first step; its run in `medqa ui` says why"]
            )
            history.add(RunClosed(run_id=run_id))
