"""Turning what a step returns into Dagster's materializations, observations and checks."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.checks import Check
from medqa_pipeline.core.errors import MedqaError, UnreachableError
from medqa_pipeline.core.steps import StepResult
from medqa_pipeline.core.text import for_markdown
from medqa_pipeline.orchestration.describing import code_version_of, key
from medqa_pipeline.orchestration.metadata import metadata
from medqa_pipeline.orchestration.resources import Launch
from medqa_pipeline.stages.nodes import Node
from medqa_pipeline.stages.walk import Scope
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.run import Run

Context = dg.AssetExecutionContext | dg.OpExecutionContext
_DATA_VERSION = "dagster/data_version"


def events_of(context: Context, launch: Launch, node: Node, result: StepResult) -> Iterator[Any]:
    """The materialization, if there was one, and its checks."""
    if result.digest:
        _observe_source(context, launch, node)
        version, shown = dg.DataVersion(result.digest), metadata(launch.config, launch.run, node, result)
        if isinstance(context, dg.OpExecutionContext):
            yield dg.Output(None, data_version=version, metadata=shown)
        else:
            yield dg.MaterializeResult(asset_key=key(node.key), data_version=version, metadata=shown)
    # Re-executing from an asset's failure leaves out the checks that its run evaluated, and cannot split a graph.
    is_failed_graph = isinstance(context, dg.OpExecutionContext) and not result.digest
    for verdict in _verdicts(node, result):
        is_selected = dg.AssetCheckKey(key(node.key), verdict["check_name"]) in context.selected_asset_check_keys
        if is_selected and not is_failed_graph:
            yield dg.AssetCheckResult(**verdict)
        else:
            context.instance.report_runless_asset_event(dg.AssetCheckEvaluation(**verdict))


def report_aside(context: Context, launch: Launch, node: Node, result: StepResult) -> None:
    """The same for an asset that the op does not declare, with the tags that Dagster would have given it."""
    if result.digest:
        _observe_source(context, launch, node)
        tags = {_DATA_VERSION: result.digest, "dagster/code_version": code_version_of(launch.config, node)}
        tags["dagster/data_version_is_user_provided"] = "true"
        for name in filter(None, [node.source, *(up.key for up in node.upstream)]):
            record = context.instance.get_latest_data_version_record(key(name))
            made = record and (record.asset_materialization or record.asset_observation)
            tags[f"dagster/input_data_version/{name}"] = (made.tags or {}).get(_DATA_VERSION, "") if made else "INITIAL"
            tags[f"dagster/input_event_pointer/{name}"] = str(record.storage_id) if record else "NULL"
        shown = metadata(launch.config, launch.run, node, result)
        context.instance.report_runless_asset_event(dg.AssetMaterialization(key(node.key), metadata=shown, tags=tags))
        _forget_version(context, node.key)
    for verdict in _verdicts(node, result):
        context.instance.report_runless_asset_event(dg.AssetCheckEvaluation(**verdict))


def observation(config: Config, run: Run, node: Node, looks: bool) -> dg.AssetObservation | None:
    """The version of the node's source. A fault is a version too, but an outage tells nothing."""
    assert node.source and node.stage.observe
    try:
        version, state = Scope.of(config, run, node.benchmark, node.model, looks=looks).call(node.stage.observe), "read"
    except UnreachableError:
        return None
    except (MedqaError, OSError) as error:
        version, state = digest_of(str(error)), str(error)
    return dg.AssetObservation(key(node.source), metadata={"state": state}, tags={_DATA_VERSION: version})


def _observe_source(context: Context, launch: Launch, node: Node) -> None:
    if node.source and (seen := observation(launch.config, launch.run, node, looks=False)):
        context.instance.report_runless_asset_event(seen)
        _forget_version(context, node.source)


def _forget_version(context: Context, name: str) -> None:
    """Dagster reads its inputs' versions as a step starts, and would record this one's as it was then."""
    context.get_step_execution_context().wipe_input_asset_version_info(key(name))


def _verdicts(node: Node, result: StepResult) -> Iterator[dict[str, Any]]:
    for suite, (name, _) in node.stage.checks.items():
        checks = [check for check in result.checks if check.suite == suite]
        if result.error and not checks:
            checks = [Check(suite, "ran", "error", False, result.error)]
        failed = [check for check in checks if not check.passed]
        severe = not failed or any(check.blocks for check in failed)
        yield {
            "asset_key": key(node.key),
            "check_name": name,
            "passed": not failed,
            "severity": dg.AssetCheckSeverity.ERROR if severe else dg.AssetCheckSeverity.WARN,
            "description": for_markdown(failed[0].message) if failed else None,
            "metadata": {"checks": len(checks), "failed": len(failed)}
            | {check.name: dg.MetadataValue.json({"message": check.message, "rows": check.rows}) for check in failed},
        }
