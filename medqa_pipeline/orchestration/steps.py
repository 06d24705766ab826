"""Running nodes inside an op, and turning their results into Dagster's events."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import replace

import dagster as dg

from medqa_pipeline.core import progress
from medqa_pipeline.core.checks import Check
from medqa_pipeline.core.steps import StepResult
from medqa_pipeline.core.text import for_terminal
from medqa_pipeline.orchestration.describing import key
from medqa_pipeline.orchestration.events import check_result, metadata
from medqa_pipeline.orchestration.notify import notify
from medqa_pipeline.orchestration.resources import Launch
from medqa_pipeline.stages import graph
from medqa_pipeline.stages.nodes import Node
from medqa_pipeline.storage.events import StepEnded

Context = dg.AssetExecutionContext | dg.OpExecutionContext


def launch_of(context: Context) -> Launch:
    launch: Launch = context.resources.scope
    return launch


class _Log(progress.Display):
    """Shows a step's notices in the run's log."""

    def __init__(self, context: Context) -> None:
        self._log, self._thread = context.log, threading.get_ident()

    def start(self, title: str, total: int | None) -> int:
        if total:
            self.notice(f"{title} ({total:,})")
        return 0

    def notice(self, text: str) -> None:
        if threading.get_ident() == self._thread:
            self._log.info(for_terminal(text))

    detail = notice


def is_selected(context: Context, node: Node) -> bool | None:
    """True if the asset is, False if only its checks are, and else None."""
    if key(node.key) in context.selected_asset_keys:
        return True
    return False if any(check.asset_key == key(node.key) for check in context.selected_asset_check_keys) else None


def materialize(
    context: Context, nodes: list[Node], steps: slice = slice(None), **given: object
) -> dict[str, StepResult]:
    """The results of those nodes that this run may touch, by key."""
    launch, results = launch_of(context), {}
    config, run = launch.config, launch.run
    with progress.shown_on(_Log(context)):
        for node in (node for node in nodes if node.key in launch.nodes and not run.interrupted.is_set()):
            if not is_selected(context, node):
                if steps.stop is None:
                    results[node.key] = node.attempt(config, run, None)
                continue
            if node.stage is graph.METRICS and launch.is_sequel and run.label:
                _end_night(launch, run.label)
            results[node.key] = result = node.attempt(config, run, steps, **given)
            if node.stage is graph.METRICS and result.digest:
                # It is published, so the report follows, and is the step that fails for what was lost.
                results[node.key] = replace(result, error=None)
            if node.stage is graph.REPORT:
                problems = "\n".join(run.history.problems(run.run_id))
                check = Check("run", "steps", "error", not problems, problems)
                results[node.key] = replace(
                    result, checks=[check], error=result.error if launch.is_sequel else problems
                )
    return results


def _end_night(launch: Launch, label: str) -> None:
    """One model's failure stops its benchmark's later steps, but the other models still get their verdicts."""
    run = launch.run
    ended = {step.asset: step.error for step in run.history.all(StepEnded, run_id=run.run_id)}
    for node in launch.nodes.values():
        if (
            node.stage is graph.DRIFT
            and node.key not in ended
            and ended.get(graph.IMAGES.key(node.benchmark), "") is None
        ):
            node.attempt(launch.config, run)
    notify(launch.config.nightly.webhook_env, label, run.history.problems(run.run_id))


def events(context: Context, node: Node, result: StepResult) -> Iterator[object]:
    """The materialization, if there was one, and the checks that were selected."""
    if result.digest:
        version, shown = dg.DataVersion(result.digest), metadata(result.facts)
        if isinstance(context, dg.OpExecutionContext):
            yield dg.Output(None, data_version=version, metadata=shown)
        else:
            yield dg.MaterializeResult(asset_key=key(node.key), data_version=version, metadata=shown)
    for suite, (name, _) in node.stage.checks.items():
        if dg.AssetCheckKey(key(node.key), name) in context.selected_asset_check_keys:
            yield check_result(key(node.key), name, suite, result)


def raise_failures(results: Mapping[str, StepResult]) -> None:
    if errors := [f"{name}: {result.error}" for name, result in results.items() if result.error]:
        raise dg.Failure(for_terminal("\n".join(errors)), allow_retries=False)
