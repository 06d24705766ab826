"""Running a job from Python or the terminal, in the shared instance."""

import warnings
from collections.abc import Iterable
from typing import Any

import dagster as dg
import orjson

from medqa_pipeline.config.settings import Config
from medqa_pipeline.core import progress
from medqa_pipeline.orchestration.describing import key
from medqa_pipeline.orchestration.instance import open_instance
from medqa_pipeline.orchestration.jobs import build_definitions
from medqa_pipeline.orchestration.resources import run_config
from medqa_pipeline.storage.history import History
from medqa_pipeline.storage.paths import DataFolder

# Errors are reported from the history once the run has ended. The run's log in the UI keeps everything.
_QUIET: dict[str, Any] = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def launch(config: Config, job: str, keys: Iterable[str], **scope: Any) -> tuple[str, list[str]]:
    """Returns the run's id and what failed in it. Raises KeyboardInterrupt if it was interrupted."""
    with warnings.catch_warnings():
        for category in (dg.BetaWarning, dg.PreviewWarning):
            warnings.simplefilter("ignore", category)
        definitions, settings = build_definitions(config), run_config(**scope) | _QUIET
        assets = list(map(key, keys))
        with open_instance(config) as instance:
            try:
                if config.executor == "celery" and job != "publish":
                    result = _on_cluster(config, job, assets, settings, instance)
                else:
                    result = definitions.resolve_job_def(job).execute_in_process(
                        settings, instance, raise_on_error=False, asset_selection=assets
                    )
                if not result.success and job != "publish":
                    after = run_config(after=result.run_id) | _QUIET
                    definitions.resolve_job_def("publish").execute_in_process(after, instance, raise_on_error=False)
            except dg.DagsterExecutionInterruptedError:
                raise KeyboardInterrupt from None
    crashes = [
        error
        for event in result.all_events
        if (event.is_step_failure or event.is_job_failure)
        and (error := getattr(event.event_specific_data, "error", None))
    ]
    if any("Interrupt" in (error.cls_name or "") for error in crashes):
        raise KeyboardInterrupt
    problems = History(DataFolder.at(config.data_dir)).problems(result.run_id)
    if not problems and not result.success:
        problems = [(error.cause or error).message.strip() for error in crashes[:1]] or [
            "the run failed; see `medqa ui`"
        ]
    return result.run_id, problems


def job_of(settings: str, job: str) -> dg.JobDefinition:
    """How a worker gets the job: the configuration travels with each step, models from the command line included."""
    return build_definitions(Config.model_validate_json(settings)).resolve_job_def(job)


def _on_cluster(
    config: Config, job: str, assets: list[dg.AssetKey], settings: dict[str, Any], instance: dg.DagsterInstance
) -> Any:
    from medqa_pipeline.orchestration.cluster import broker

    broker(config)
    written = orjson.dumps(config.as_written() | {"data_dir": config.data_dir}).decode()
    recipe = dg.build_reconstructable_job(__name__, "job_of", reconstructable_kwargs={"settings": written, "job": job})
    with progress.task("Running on the cluster"):
        return dg.execute_job(recipe, instance, settings, asset_selection=assets)
