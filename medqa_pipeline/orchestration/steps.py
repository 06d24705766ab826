"""Running nodes inside an op."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any

import dagster as dg

from medqa_pipeline.core import progress
from medqa_pipeline.core.checks import Check
from medqa_pipeline.core.steps import StepResult
from medqa_pipeline.core.text import for_terminal
from medqa_pipeline.orchestration.announcing import RunLog, announce
from medqa_pipeline.orchestration.describing import key
from medqa_pipeline.orchestration.events import Context, events_of, report_aside
from medqa_pipeline.orchestration.notify import notify
from medqa_pipeline.orchestration.resources import Launch
from medqa_pipeline.stages import graph
from medqa_pipeline.stages.dry_run import PREPARATION
from medqa_pipeline.stages.nodes import Node
from medqa_pipeline.storage.events import StepEnded


def compute(context: Context, nodes: list[Node], steps: slice = slice(None), **given: Any) -> Iterator[Any]:
    """Yield the events of those nodes that the run has selected and may touch. Then raise, if any of them failed."""
    launch: Launch = context.resources.scope
    nodes = [node for node in nodes if node.key in launch.nodes]
    wanted, checked = _selected(context, nodes), {check.asset_key for check in context.selected_asset_check_keys}
    with progress.shown_on(RunLog(context.log)):
        if wanted and context.run.parent_run_id:
            _prepare_again(context, launch, wanted[0])
        if steps.start is None and any(node.stage is graph.REPLIES for node in wanted):
            # On a cluster, other benchmarks may not have been read yet.
            announce(
                launch, wanted if launch.config.executor == "celery" else _selected(context, launch.nodes.values())
            )
        if launch.chosen.get("dry_run"):
            wanted, checked = [node for node in wanted if node.stage is not graph.REPLIES], set()
        results = _at_once(context, launch, wanted, steps, given)
        for node in nodes if steps.stop is None else ():
            if node not in wanted and key(node.key) in checked:
                results[node.key] = node.attempt(launch.config, launch.run, None)
            if node.key in results:
                yield from events_of(context, launch, node, results[node.key])
    if errors := [f"{name}: {result.error}" for name, result in results.items() if result.error]:
        raise dg.Failure(for_terminal("\n".join(errors)), allow_retries=False)


def _selected(context: Context, nodes: Iterable[Node]) -> list[Node]:
    """Dagster states no selection for a whole job, and only the checks for a run of checks alone."""
    assets, checks = context.run.asset_selection or (), context.run.asset_check_selection
    return [node for node in nodes if key(node.key) in assets or not (assets or checks)]


def _at_once(
    context: Context, launch: Launch, nodes: list[Node], steps: slice, given: dict[str, Any]
) -> dict[str, StepResult]:
    """Each model has a thread: a process for each would cost more to start than many a run takes."""

    def of_model(model: str) -> dict[str, StepResult]:
        own = (node for node in nodes if node.model == model and not launch.run.interrupted.is_set())
        return {node.key: _attempt(context, launch, node, steps, given) for node in own}

    models = dict.fromkeys(node.model for node in nodes)
    if not any(models):
        return of_model("")
    with ThreadPoolExecutor(len(models)) as pool:
        try:
            done = [pool.submit(of_model, model) for model in models]
            wait(done)
        except BaseException:
            launch.run.interrupted.set()
            progress.notice("Stopping: nothing more is sent, and the replies on their way are waited for.")
            raise
    return {name: result for one in done for name, result in one.result().items()}


def _attempt(context: Context, launch: Launch, node: Node, steps: slice, given: dict[str, Any]) -> StepResult:
    config, run, is_sequel = launch.config, launch.run, bool(launch.chosen.get("after"))
    if node.stage is graph.METRICS and is_sequel:
        _end_earlier_run(context, launch)
    result = node.attempt(config, run, steps, **given)
    if run.interrupted.is_set() and result.error:
        progress.detail(f"{node.key}: {result.error}")
    if node.stage is graph.METRICS and result.digest:
        # It is published, so the report follows, and is the step that fails for what was lost.
        return replace(result, error=None)
    if node.stage is graph.REPORT or (node.stage is graph.METRICS and is_sequel):
        problems = run.history.problems(run.run_id)
        if run.label:
            notify(config.nightly.webhook_env, run.label, problems)
        check = Check("run", "steps", "error", not problems, "\n".join(problems))
        return replace(result, checks=[check], error=result.error or (None if is_sequel else check.message))
    return result


def _prepare_again(context: Context, launch: Launch, node: Node) -> None:
    """A re-execution works on today's source, so it first redoes the steps of its benchmark that Dagster left out."""
    before = PREPARATION[: PREPARATION.index(node.stage)] if node.stage in PREPARATION else PREPARATION
    done = {step.asset for step in launch.run.history.all(StepEnded, run_id=launch.run.run_id)}
    for earlier in launch.nodes.values():
        if earlier.benchmark == node.benchmark and earlier.stage in before and earlier.key not in done:
            result = earlier.attempt(launch.config, launch.run)
            report_aside(context, launch, earlier, result)
            if result.error:
                raise dg.Failure(for_terminal(f"{earlier.key}: {result.error}"), allow_retries=False)


def _end_earlier_run(context: Context, launch: Launch) -> None:
    """One model's failure stops its benchmark's later steps, but the other models still get their scores and verdicts."""
    run = launch.run
    earlier = context.instance.get_run_by_id(run.run_id)
    if earlier and not earlier.is_success and not run.history.problems(run.run_id):
        run.history.add(StepEnded(run_id=run.run_id, asset="run", error="it was cut short\n  Run again to go on."))
    ended = {step.asset: step for step in run.history.all(StepEnded, run_id=run.run_id)}
    asked = {node.benchmark for node in launch.nodes.values() if node.model and node.key in ended}
    for node in launch.nodes.values():
        if (
            node.stage.per == graph.Per.BENCHMARK
            and node.stage not in PREPARATION
            and node.benchmark in asked
            and node.key not in ended
        ):
            report_aside(context, launch, node, node.attempt(launch.config, run))
