"""What `medqa run --dry-run` prints."""

from typing import TYPE_CHECKING

from medqa_pipeline import api
from medqa_pipeline.cli import terminal
from medqa_pipeline.core.errors import ConfigError, MedqaError

if TYPE_CHECKING:
    from medqa_pipeline.asking.estimate import Estimate
    from medqa_pipeline.config.settings import Config

_HEAD = [
    *("benchmark", "model", "stored", "to make", "not runnable"),
    *("tokens in", "tokens out", "cost", "at most", "likely"),
]


def show(
    config: "Config", pairs: list[tuple[str, str]], limit: int | None, shows_prompts: bool, item_id: str | None
) -> None:
    with terminal.showing_progress(), api.opened(config, limit) as study:
        forecast = study.forecast(pairs, shows_prompts, item_id)
    if item_id and not forecast.prompts and not forecast.problems:
        raise ConfigError(f"this run would ask no item {item_id}\n  Check its id, or leave out --item for the first.")
    for benchmark, check in forecast.checks:
        if check.passed:
            terminal.say(f"{benchmark}: {check.message}", "dim")
        else:
            terminal.warn(f"warning: {benchmark}: {check.describe(3)}")
    for prompt in forecast.prompts:
        terminal.say(f"\n{prompt}\n")
    terminal.table(_HEAD, map(_row, forecast.estimates), left=2)
    for one in forecast.estimates:
        if one.refusal:
            terminal.warn(f"{one.benchmark}, {one.model}: questions with images are not runnable: {one.refusal}")
        if one.waiting:
            terminal.say(f"{one.benchmark}, {one.who}: {one.waiting:,} more wait in a batch.")
    terminal.say(
        "\nNo model was asked. Tokens are estimates; `at most` has every reply use all of `max_tokens`.\n"
        "`likely` narrows once the model has stored replies: try it with --limit 20.\n"
        "Costs need `input_price` and `output_price`."
        + " A judge's row counts every open reply to come, and no saving by its cache."
        * any(one.judge for one in forecast.estimates)
        + ("" if shows_prompts else " --show-prompt shows a whole prompt."),
        "dim",
    )
    if forecast.problems:
        raise MedqaError("\n".join(forecast.problems))


def _row(one: "Estimate") -> list[str]:
    counts = [f"{n:,}" for n in (one.stored, one.to_make, one.not_runnable, one.input_tokens, one.output_tokens)]
    likely = " to ".join(map(_money, one.likely)) if one.likely else "–"
    return [one.benchmark, one.who, *counts, _money(one.cost), _money(one.most_cost), likely]


def _money(amount: float | None) -> str:
    return "–" if amount is None else f"{amount:,.2f}" if amount >= 1 or not amount else f"{amount:.2g}"
