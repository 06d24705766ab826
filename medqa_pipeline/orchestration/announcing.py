"""What a run says in its log: what it is about to ask, and how that goes."""

from contextlib import suppress
from logging import Logger

from medqa_pipeline.asking.estimate import Estimate, estimate
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import MedqaError
from medqa_pipeline.core.text import for_terminal
from medqa_pipeline.orchestration.resources import Launch
from medqa_pipeline.stages import graph
from medqa_pipeline.stages.nodes import Node
from medqa_pipeline.stages.walk import Scope

_PROGRESS_SECONDS = 10


class RunLog(progress.Lines):
    def __init__(self, log: Logger) -> None:
        super().__init__(_PROGRESS_SECONDS)
        self._log = log

    def finish(self, task: progress.Task) -> None:
        if task.total and (task.cost or task.done < task.total or self.is_due(task) or task in self._shown):
            outcome = "ended" if task.done >= task.total else "stopped"
            self.notice(f"{task.title}: {outcome} at {task.state()}")

    def notice(self, text: str) -> None:
        self._log.info(for_terminal(text))

    detail = notice


def announce(launch: Launch, nodes: list[Node]) -> None:
    """Say, before the first request, how many there will be and about what they cost."""
    if launch.is_announced or launch.run.collect_only:
        return
    launch.is_announced = True
    estimates: list[Estimate] = []
    for node in (node for node in nodes if node.stage is graph.REPLIES):
        # The model's own step meets the same fault, and is the one to report it.
        with suppress(MedqaError, OSError):
            scope = Scope.of(launch.config, launch.run, node.benchmark, node.model)
            if launch.run.label:
                scope.materialize(node.stage, slice(-2))  # A night's requests are known once its panel is drawn.
            estimates.append(scope.call(estimate))
    due = [one for one in estimates if one.to_make]
    total = f"{'This run would make' if launch.chosen.get('dry_run') else 'This run makes'} {_amount(due)}"
    lines = [f"{one.benchmark}, {one.model}: {_amount([one])}" for one in due]
    say = progress.notice if any(launch.config.models[one.model].generates for one in due) else progress.detail
    say("\n  ".join([f"{total}.", *lines]))


def _amount(estimates: list[Estimate]) -> str:
    count, priced = sum(one.to_make for one in estimates), [one for one in estimates if one.cost is not None]
    requests = f"{count:,} request{'s' * (count != 1)}"
    if not priced:
        return requests
    cost, most = sum(one.cost or 0 for one in priced), sum(one.most_cost or 0 for one in priced)
    unpriced = ", without the models that have no prices" if len(priced) < len(estimates) else ""
    return f"{requests}, costing about {_money(cost)} and at most {_money(most)}{unpriced}"


def _money(amount: float) -> str:
    return f"{amount:,.2f}" if amount >= 0.1 else f"{amount:.2g}"
