"""The resource `scope`: what a run of assets is to do, and its hold on the data folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal
from weakref import WeakSet

import dagster as dg
from pydantic import Field

from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.errors import MedqaError, UnreachableError
from medqa_pipeline.orchestration.display import key, run_tags
from medqa_pipeline.orchestration.graph import Asset, Source, assets_of
from medqa_pipeline.orchestration.instance import RUN_TAG, hold
from medqa_pipeline.pipeline.study import Study, open_study
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.events import RunStarted
from medqa_pipeline.storage.files import locked
from medqa_pipeline.storage.run import Run

OPEN_RUNS: WeakSet[Run] = WeakSet()
"""The runs of this process, for whoever must stop them from another thread."""


@dataclass
class OpenRun:
    """`selected` are the assets that Dagster's run plans to materialize."""

    study: Study
    selected: list[Asset]
    is_announced: bool = False


class Scope(dg.ConfigurableResource[OpenRun]):
    """What a run of assets asks. To choose benchmarks and models, select their assets, or use the job `trial`."""

    configuration: dg.ResourceDependency[Any]
    limit: int | None = Field(None, ge=1, description="Ask a seeded sample of this many items of each benchmark.")
    mode: Literal["ask", "collect", "publish"] = Field(
        "ask", description="`collect` only collects batches that have ended, and `publish` only uses what is stored."
    )

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[OpenRun]:
        config: Config = self.configuration
        launched, instance = context.run, context.instance
        assert launched
        assert instance
        # A run that a job or a command has launched counts in the history as a part of that one.
        run_id, only_checks = launched.tags.get(RUN_TAG, launched.run_id), is_of_checks(launched)
        with open_study(config, "" if only_checks else run_id, self.limit, mode=self.mode) as study:
            run, selected = study.run, planned_in(launched, assets_of(config))
            OPEN_RUNS.add(run)
            if RUN_TAG not in launched.tags and config.executor != "celery":
                hold(run.data, run_id)
            # On a cluster every step opens the resource, and only the first does this.
            with locked(run.data.lock("run-start")):
                if not (marker := run.data.lock(f"started/{launched.run_id}")).exists() and not only_checks:
                    _start(study, instance, launched, selected)
                    marker.parent.mkdir(exist_ok=True)
                    marker.touch()
            run.history.refresh()
            if started := run.history.run(run_id).started:
                run.label = started.label
            yield OpenRun(study, selected)


def scope_resource(config: Config) -> Any:
    return Scope.configure_at_launch(configuration=dg.ResourceDefinition.hardcoded_resource(config))


def run_config(**scope: object) -> dict[str, Any]:
    return {"resources": {"scope": {"config": {name: value for name, value in scope.items() if value is not None}}}}


def is_of_checks(launched: dg.DagsterRun) -> bool:
    return bool(launched.asset_check_selection) and not launched.asset_selection


def planned_in(launched: dg.DagsterRun, assets: list[Asset]) -> list[Asset]:
    """Return the assets that a run has planned.

    Dagster states no selection for a whole job, or for a run of checks alone.
    """
    chosen = launched.asset_selection
    return [] if is_of_checks(launched) else [asset for asset in assets if not chosen or key(asset.key) in chosen]


def _start(study: Study, instance: dg.DagsterInstance, launched: dg.DagsterRun, selected: list[Asset]) -> None:
    run = study.run
    if RUN_TAG not in launched.tags:
        study.follow_configuration()
        run.history.add(RunStarted(run_id=run.run_id, label=None, limit=run.limit))
        instance.add_run_tags(launched.run_id, run_tags(selected))
    # Dagster notes a source's last observed version as a step begins, so the sources are looked at first.
    for asset in selected:
        if asset.source and (changed := observe_change(study, instance, asset.source)):
            instance.report_runless_asset_event(changed)


def observe(study: Study, source: Source) -> dg.AssetObservation | None:
    """Observe a source as it is now. A fault is a version too, but an outage tells nothing."""
    try:
        version, state = source.version(study), "read"
    except UnreachableError:
        return None
    except (MedqaError, OSError) as error:
        version, state = digest_of(str(error)), str(error)
    return dg.AssetObservation(key(source.key), metadata={"state": state}, tags={"dagster/data_version": version})


def last_observation(instance: dg.DagsterInstance, source: Source) -> dg.EventLogRecord | None:
    return next(iter(instance.fetch_observations(key(source.key), limit=1).records), None)


def observe_change(study: Study, instance: dg.DagsterInstance, source: Source) -> dg.AssetObservation | None:
    """Return the source's observation, if it differs from the last that Dagster has."""
    now, last = observe(study, source), last_observation(instance, source)
    then = last.asset_observation if last else None
    return now if now and (then is None or then.data_version != now.data_version) else None
