"""Walking the graph up to the requests, to say what a run would ask."""

from dataclasses import dataclass, field
from typing import Any

from medqa_pipeline.asking.estimate import Estimate, estimate
from medqa_pipeline.asking.outgoing import Pending
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.checks import Check
from medqa_pipeline.core.errors import MedqaError
from medqa_pipeline.prompting.prompter import Prompter
from medqa_pipeline.prompting.settings import PromptSettings
from medqa_pipeline.providers.base import Provider
from medqa_pipeline.stages.graph import IMAGES, ITEMS, RECORDED, REPLIES, SNAPSHOT
from medqa_pipeline.stages.nodes import Node, attempt_each
from medqa_pipeline.stages.walk import Scope
from medqa_pipeline.storage.run import Run

PREPARATION = (SNAPSHOT, ITEMS, IMAGES)


@dataclass
class Forecast:
    """`checks` holds, by benchmark, the warnings that failed and how a user's table was understood."""

    estimates: list[Estimate] = field(default_factory=list)
    checks: list[tuple[str, Check]] = field(default_factory=list)
    prompts: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def dry_run(config: Config, run: Run, nodes: list[Node], shows_prompts: bool, item_id: str | None) -> Forecast:
    """Each model's prompt is that for `item_id`, or else its first."""
    preparing = {node.key: node for node in nodes if node.stage in PREPARATION}
    prepared, forecast = attempt_each(config, run, preparing.values()), Forecast()
    for key, result in prepared.items():
        forecast.problems += [f"{key}: {result.error}"] if result.error else []
        # The step itself has just said how it understood a table that it read anew.
        is_untold = result.facts.get("understood_before")
        forecast.checks += [
            (preparing[key].benchmark, check)
            for check in result.checks
            if (is_untold if check.name == "understood" else not check.passed and check.severity == "warning")
        ]
    for node in nodes:
        if node.stage is RECORDED:
            forecast.estimates.append(Estimate(node.benchmark, node.model))
        elif node.stage is REPLIES and IMAGES.key(node.benchmark) in prepared:
            try:
                scope = Scope.of(config, run, node.benchmark, node.model, item_id=item_id)
                forecast.estimates.append(scope.call(estimate))
                forecast.prompts += scope.call(_prompt) if shows_prompts else []
            except MedqaError as error:
                forecast.problems.append(f"{node.key}: {error}")
    return forecast


def _prompt(
    name: str, model: str, provider: Provider[Any], prompter: Prompter, wanted: list[Pending], item_id: str | None
) -> list[str]:
    trial = next((one.trial for one in wanted if item_id in (None, one.trial.item_id)), None)
    if trial is None or (prompt := prompter.prompt(trial)) is None:
        return []
    system = provider.settings.system if isinstance(provider.settings, PromptSettings) else None
    return [f"{name}, {model}: the prompt for {trial.item_id} ({trial.condition})\n{prompt.transcript(system)}"]
