"""The resource `scope`: what a run is to do, and its hold on the data folder."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any
from weakref import WeakSet
from zoneinfo import ZoneInfo

import dagster as dg

from medqa_pipeline.config.settings import Config
from medqa_pipeline.config.values import night_label
from medqa_pipeline.stages.nodes import Node, nodes_of, nodes_of_night
from medqa_pipeline.storage.events import RunStarted
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.run import Run

OPEN_RUNS: WeakSet[Run] = WeakSet()
"""For a Celery worker, which is told to stop from outside its step."""


@dataclass
class Launch:
    """A sequel publishes for a run that ended without doing so, and counts in the history as a part of that run."""

    config: Config
    run: Run
    is_sequel: bool

    @cached_property
    def nodes(self) -> dict[str, Node]:
        """All that this run may touch, whatever was selected."""
        nodes = (
            nodes_of_night(self.config, self.run.history, self.run.run_id) if self.run.label else nodes_of(self.config)
        )
        return {node.key: node for node in nodes}


def label_at(config: Config, time: datetime) -> str:
    return f"{time.astimezone(ZoneInfo(config.nightly.timezone)):%F}"


def run_config(**scope: Any) -> dict[str, Any]:
    return {"resources": {"scope": {"config": {name: value for name, value in scope.items() if value is not None}}}}


def scope_resource(config: Config) -> dg.ResourceDefinition:
    def optional(kind: Any, description: str) -> dg.Field:
        return dg.Field(dg.Noneable(kind), is_required=False, description=description)

    schema = {
        "limit": optional(int, "Ask a seeded sample of this many items of each benchmark."),
        "nightly": optional(bool, "Ask the panel again, and judge drift."),
        "label": optional(str, "The night's name. Default: the date."),
        "after": optional(str, "The id of the run to publish for."),
    }

    @dg.resource(config_schema=schema, description="What a run asks.")
    def scope(context: dg.InitResourceContext) -> Iterator[Launch]:
        chosen = context.resource_config
        run_id = chosen.get("after") or (context.run.run_id if context.run else "")
        with closing(Run(DataFolder.at(config.data_dir), run_id, chosen.get("limit"))) as run:
            if started := run.history.latest(RunStarted, run_id=run_id):
                run.label = started.label
            else:
                if chosen.get("nightly"):
                    run.label = night_label(chosen.get("label") or label_at(config, datetime.now(UTC)))
                run.history.add(RunStarted(run_id=run_id, label=run.label, limit=run.limit))
            OPEN_RUNS.add(run)
            yield Launch(config, run, bool(chosen.get("after")))

    return scope
