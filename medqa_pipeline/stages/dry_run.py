"""Walking the graph up to the requests, to say what a run would ask."""

from medqa_pipeline.asking.estimate import Estimate, estimate
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.errors import MedqaError
from medqa_pipeline.stages.graph import IMAGES, ITEMS, RECORDED, REPLIES, SNAPSHOT
from medqa_pipeline.stages.nodes import Node, attempt_each
from medqa_pipeline.stages.walk import Scope
from medqa_pipeline.storage.run import Run

PREPARATION = (SNAPSHOT, ITEMS, IMAGES)


def dry_run(config: Config, run: Run, nodes: list[Node]) -> tuple[list[Estimate], list[str]]:
    """The estimates for these nodes' models, and what stands in the way of the others."""
    prepared = attempt_each(config, run, [node for node in nodes if node.stage in PREPARATION])
    estimates, problems = [], [f"{key}: {result.error}" for key, result in prepared.items() if result.error]
    for node in nodes:
        if node.stage is RECORDED:
            estimates.append(Estimate(node.benchmark, node.model))
        elif node.stage is REPLIES and IMAGES.key(node.benchmark) in prepared:
            try:
                estimates.append(Scope.of(config, run, node.benchmark, node.model).call(estimate))
            except MedqaError as error:
                problems.append(f"{node.key}: {error}")
    return estimates, problems
