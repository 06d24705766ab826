"""The resource `scope`: what a run is to do, and its hold on the data folder."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any
from weakref import WeakSet

import dagster as dg

from medqa_pipeline.config.settings import Config
from medqa_pipeline.config.values import night_label
from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.orchestration.connections import reusing_engines
from medqa_pipeline.orchestration.liveness import alive
from medqa_pipeline.orchestration.schedule import label_at
from medqa_pipeline.stages import graph
from medqa_pipeline.stages.nodes import Node, nodes_of, nodes_of_night
from medqa_pipeline.storage import decisions
from medqa_pipeline.storage.events import RunStarted
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.run import Run

OPEN_RUNS: WeakSet[Run] = WeakSet()
"""For a Celery worker, which is told to stop from outside its step."""


@dataclass
class Launch:
    """`chosen` is what the launchpad set."""

    config: Config
    run: Run
    chosen: dict[str, Any]
    is_announced: bool = False

    @cached_property
    def nodes(self) -> dict[str, Node]:
        """All that this run may touch, whatever was selected."""
        config, chosen = self.config, self.chosen
        benchmarks = chosen.get("benchmarks") or config.benchmarks
        pairs = [(b, m) for b in benchmarks for m in config.models_of(b) if m in (chosen.get("models") or [m])]
        if self.run.label and not self.run.collect_only:
            nodes = nodes_of_night(config, self.run.history, self.run.run_id)
        elif chosen.get("accept"):
            nodes = nodes_of(config, [], [name for name in benchmarks if self.run.history.verdicts(benchmark=name)])
        else:
            nodes = nodes_of(config, pairs, () if chosen.get("models") else benchmarks)
        if chosen.get("dry_run"):
            nodes = [node for node in nodes if graph.STAGES.index(node.stage) <= graph.STAGES.index(graph.REPLIES)]
        return {node.key: node for node in nodes}


def run_config(**scope: Any) -> dict[str, Any]:
    return {"resources": {"scope": {"config": {name: value for name, value in scope.items() if value is not None}}}}


def scope_resource(config: Config) -> dg.ResourceDefinition:
    def scope(context: dg.InitResourceContext) -> Iterator[Launch]:
        assert context.run and context.instance
        chosen, data = context.resource_config, DataFolder.at(config.data_dir)
        # A run that publishes for another counts in the history as a part of that one.
        run = Run(
            data, chosen.get("after") or context.run.run_id, chosen.get("limit"), None, bool(chosen.get("collect"))
        )
        with closing(run), alive(data, context.run.run_id), reusing_engines(context.instance):
            started = run.history.latest(RunStarted, run_id=run.run_id) or _start(config, run, chosen, context.run)
            run.label = started.label
            OPEN_RUNS.add(run)
            yield Launch(config, run, chosen)

    return dg.ResourceDefinition(scope, dict).configured(_checked, _schema(config), "What a run asks.")


def _start(config: Config, run: Run, chosen: dict[str, Any], launched: dg.DagsterRun) -> RunStarted:
    label = None
    if chosen.get("nightly"):
        resumed = run.history.latest(RunStarted, run_id=launched.root_run_id)
        label = chosen.get("label") or (resumed.label if resumed else None) or label_at(config, datetime.now(UTC))
    if chosen.get("accept"):
        decisions.accept(run.history, chosen.get("benchmarks") or (), chosen.get("models") or (), chosen.get("label"))
    started = RunStarted(run_id=run.run_id, label=label, limit=run.limit)
    only_checks = launched.asset_check_selection and not launched.asset_selection
    if not (chosen.get("dry_run") or only_checks):
        run.history.add(started)
    return started


def _schema(config: Config) -> dict[str, dg.Field]:
    def optional(kind: Any, description: str) -> dg.Field:
        return dg.Field(dg.Noneable(kind), is_required=False, description=description)

    def some(kind: str, names: list[str]) -> dg.Field:
        return optional([dg.Enum(kind, list(map(dg.EnumValue, names)))], "Only these. Default: all.")

    return {
        "benchmarks": some("Benchmark", list(config.benchmarks)),
        "models": some("Model", list(config.models)),
        "limit": optional(int, "Ask a seeded sample of this many items of each benchmark: at least 1."),
        "dry_run": optional(bool, "Say in the log what would be asked and what it would cost, and ask nothing."),
        "nightly": optional(bool, "Ask the panel again, and judge drift."),
        "accept": optional(bool, "Make a night the baseline: the one labelled, or each whose drift stands."),
        "label": optional(str, "The night's name. Default: the date."),
        "after": optional(str, "Set by a sensor: the run to publish for."),
        "collect": optional(bool, "Set by a sensor: collect the batches that have ended, and ask nothing new."),
    }


def _checked(chosen: dict[str, Any]) -> dict[str, Any]:
    """Dagster calls this as a run is launched, so what the command line refuses never becomes a run."""
    try:
        _check(chosen)
    except ConfigError as error:
        # Any error but one of its own, Dagster would show below a traceback.
        raise dg.DagsterInvalidInvocationError(str(error)) from None
    return chosen


def _check(chosen: dict[str, Any]) -> None:
    if (limit := chosen.get("limit")) is not None and limit < 1:
        raise ConfigError("the limit must be at least 1")
    if chosen.get("label") is not None:
        night_label(chosen["label"])
    own = [name for name in ("limit", "benchmarks", "models", "dry_run") if chosen.get(name)]
    if own and chosen.get("nightly") and not chosen.get("collect"):
        raise ConfigError(
            f"a night takes no `{own[0]}`: it asks what was last run\n  Remove it, or use the job `trial`."
        )
