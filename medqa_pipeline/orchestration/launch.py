"""Running a job from Python or the terminal, in the shared instance."""

import shutil
import warnings
from collections.abc import Iterable
from contextlib import closing, suppress
from typing import Any
from uuid import uuid4

import dagster as dg
import orjson
from sqlalchemy.exc import OperationalError

from medqa_pipeline.config.settings import Config
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import MedqaError
from medqa_pipeline.orchestration.connections import reusing_engines
from medqa_pipeline.orchestration.describing import key
from medqa_pipeline.orchestration.instance import open_instance
from medqa_pipeline.orchestration.jobs import build_definitions
from medqa_pipeline.orchestration.liveness import LAUNCHER_TAG, alive, fail_dead_runs
from medqa_pipeline.orchestration.resources import run_config
from medqa_pipeline.orchestration.sensors import is_unpublished
from medqa_pipeline.storage.history import History
from medqa_pipeline.storage.paths import DataFolder

# Errors are reported from the history once the run has ended. The run's log in the UI keeps everything.
_QUIET: dict[str, Any] = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def launch(config: Config, job: str, keys: Iterable[str], **scope: Any) -> tuple[str, list[str]]:
    """Returns the run's id and what failed in it. Raises KeyboardInterrupt if it was interrupted."""
    data, tags = DataFolder.at(config.data_dir), {LAUNCHER_TAG: uuid4().hex}
    with warnings.catch_warnings():
        for category in (dg.BetaWarning, dg.PreviewWarning):
            warnings.simplefilter("ignore", category)
        definitions = build_definitions(config)
        try:
            with (
                open_instance(config) as instance,
                reusing_engines(instance),
                closing(History(data)) as history,
                alive(data, tags[LAUNCHER_TAG]),
            ):

                def execute(job: str, assets: list[dg.AssetKey] | None, **scope: Any) -> Any:
                    settings = run_config(**scope) | _QUIET
                    if config.executor == "celery" and job != "publish":
                        return _on_cluster(
                            config, job, instance, run_config=settings, asset_selection=assets, tags=tags
                        )
                    resolved = definitions.resolve_job_def(job)
                    return resolved.execute_in_process(
                        settings, instance, raise_on_error=False, asset_selection=assets, tags=tags
                    )

                fail_dead_runs(instance, data, history)
                result = None
                with suppress(dg.DagsterExecutionInterruptedError, KeyboardInterrupt):
                    result = execute(job, list(map(key, keys)), **scope)
                for run in instance.get_runs(dg.RunsFilter(tags=tags)):
                    history.refresh()
                    if is_unpublished(history, run):
                        execute("publish", None, after=run.run_id)
                history.refresh()
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        except OperationalError as fault:
            free = shutil.disk_usage(data.root).free
            raise MedqaError(
                f"Dagster cannot record the run ({fault.orig}); {free:,} bytes are free in {data.root}\n"
                "  Free some space, then run again: what was stored is kept."
            ) from None
    events = result.all_events if result else []
    failures = (event.event_specific_data for event in events if event.is_step_failure or event.is_job_failure)
    crashes = [error for failure in failures if (error := getattr(failure, "error", None))]
    if result is None or any("Interrupt" in (error.cls_name or "") for error in crashes):
        raise KeyboardInterrupt
    problems = history.problems(result.run_id)
    # What no step of ours recorded is in Dagster's own events.
    if not result.success and all(problem.startswith("run: ") for problem in problems):
        problems = [(error.cause or error).message.strip() for error in crashes[:1]] or [
            "the run failed; see `medqa ui`"
        ]
    return result.run_id, problems


def job_of(settings: str, job: str) -> dg.JobDefinition:
    """How a worker gets the job: the configuration travels with each step, models from the command line included."""
    return build_definitions(Config.model_validate_json(settings)).resolve_job_def(job)


def _on_cluster(config: Config, job: str, instance: dg.DagsterInstance, **arguments: Any) -> Any:
    from medqa_pipeline.orchestration.cluster import broker

    broker(config)
    written = orjson.dumps(config.as_written() | {"data_dir": config.data_dir}).decode()
    recipe = dg.build_reconstructable_job(__name__, "job_of", reconstructable_kwargs={"settings": written, "job": job})
    with progress.task("Running on the cluster"):
        return dg.execute_job(recipe, instance, **arguments)
