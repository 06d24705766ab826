"""What happens unasked while the UI is up. None of it asks a model anything new."""

import time
from collections.abc import Iterator
from contextlib import closing

import dagster as dg
import orjson

from medqa_pipeline.asking.batches import has_ended
from medqa_pipeline.config.settings import Config
from medqa_pipeline.config.values import HUB_PREFIX
from medqa_pipeline.core.errors import MedqaError
from medqa_pipeline.core.text import for_terminal
from medqa_pipeline.orchestration.describing import key
from medqa_pipeline.orchestration.events import observation
from medqa_pipeline.orchestration.liveness import LAUNCHER_TAG, fail_dead_runs, is_alive
from medqa_pipeline.orchestration.resources import run_config
from medqa_pipeline.stages import graph
from medqa_pipeline.stages.nodes import Node, nodes_of
from medqa_pipeline.storage.batches import open_batches
from medqa_pipeline.storage.events import Published, RunStarted, StepEnded
from medqa_pipeline.storage.history import History
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.run import Run

_RECENT_RUNS = 50
_HUB_SECONDS = 3600


def is_unpublished(history: History, run: dg.DagsterRun) -> bool:
    """Whether a run that has ended did work that the tables do not show. A dry run, or checks alone, did none."""
    steps = history.all(StepEnded, run_id=run.run_id)
    tried = history.latest(Published, run_id=run.run_id) or (run.job_name == "publish" and run.is_failure)
    return bool(history.latest(RunStarted, run_id=run.run_id) and (steps or not run.is_success) and not tried)


def _is_on_hub(config: Config, node: Node) -> bool:
    return node.stage is graph.SNAPSHOT and (config.benchmarks[node.benchmark].source or HUB_PREFIX).startswith(
        HUB_PREFIX
    )


def build_sensors(config: Config) -> list[dg.SensorDefinition]:
    data, running = DataFolder.at(config.data_dir), dg.DefaultSensorStatus.RUNNING

    @dg.sensor(job_name="publish", minimum_interval_seconds=10, default_status=running)
    def publish_the_rest(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest]:
        """Publishes what is stored after a run that failed, was terminated, died or stopped short of `metrics`."""
        with closing(History(data)) as history:
            fail_dead_runs(context.instance, data, history)
            runs = context.instance.get_runs(limit=_RECENT_RUNS)
            history.refresh()
        for run in runs:
            in_terminal = is_alive(data, run.tags.get(LAUNCHER_TAG, ""))
            is_of_first_release = is_alive(data, run.run_id) is None
            if run.is_finished and not in_terminal and not is_of_first_release and is_unpublished(history, run):
                yield dg.RunRequest(run.run_id, run_config(after=run.run_id))

    @dg.sensor(minimum_interval_seconds=20, default_status=running)
    def observe_sources(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Marks what was made from a source as out of date once that changes. The Hub is asked once an hour."""
        asked_hub, observed = orjson.loads(context.cursor or "{}"), []
        with closing(Run(data)) as run:
            for node in (node for node in nodes_of(config) if node.source):
                source = context.instance.get_latest_data_version_record(key(str(node.source)))
                if not source:
                    continue
                if _is_on_hub(config, node):
                    if time.time() - asked_hub.get(node.key, 0) < _HUB_SECONDS:
                        continue
                    asked_hub[node.key] = time.time()
                now, then = observation(config, run, node, looks=True), source.asset_observation
                if now and (then is None or now.data_version != then.data_version):
                    observed.append(now)
        return dg.SensorResult(asset_events=observed, cursor=orjson.dumps(asked_hub).decode())

    @dg.sensor(job_name="evaluate", minimum_interval_seconds=60, default_status=running)
    def collect_batches(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest]:
        """Collects and publishes the batches that their vendors have finished."""
        for batch in open_batches(data):
            try:
                if not has_ended(data, batch, config.models.values()):
                    continue
            except MedqaError as error:
                context.log.warning(for_terminal(str(error)))
                continue
            # If collecting fails, it is tried again in the next hour.
            run_key = f"{batch.token}-{time.time() // 3600:.0f}"
            if batch.benchmark in config.benchmarks and batch.model in config.models:
                pair = {"benchmarks": [batch.benchmark], "models": [batch.model]}
                night = {"nightly": bool(batch.label), "label": batch.label}
                yield dg.RunRequest(run_key, run_config(collect=True, limit=batch.limit, **night, **pair))
            else:
                publishing = [key(stage.key()) for stage in (graph.METRICS, graph.REPORT)]
                yield dg.RunRequest(run_key, run_config(collect=True), asset_selection=publishing)

    return [publish_the_rest, observe_sources, collect_batches]
