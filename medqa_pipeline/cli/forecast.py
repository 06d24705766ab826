"""What `medqa run --dry-run` prints."""

from typing import TYPE_CHECKING

from medqa_pipeline import api
from medqa_pipeline.cli import terminal
from medqa_pipeline.core.errors import ConfigError, MedqaError
from medqa_pipeline.core.text import money

if TYPE_CHECKING:
    from medqa_pipeline.asking.estimate import Estimate
    from medqa_pipeline.config.settings import Config
    from medqa_pipeline.pipeline.study import Study

_HEAD = [
    *("benchmark", "model", "stored", "to make", "not runnable"),
    *("tokens in", "tokens out", "cost", "at most", "likely"),
]
_LARGEST_USEFUL = 0.5


def show(
    config: "Config", pairs: list[tuple[str, str]], limit: int | None, shows_prompts: bool, item_id: str | None
) -> None:
    with terminal.showing_progress(), api.opened(config, limit) as study:
        forecast = study.forecast(pairs, shows_prompts, item_id)
        reach = [_detectable(study, name) for name in dict.fromkeys(one.benchmark for one in forecast.estimates)]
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
    terminal.say("\n".join(["", *reach]))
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
    likely = " to ".join(map(money, one.likely)) if one.likely else "–"
    return [one.benchmark, one.who, *counts, money(one.cost), money(one.most_cost), likely]


def _detectable(study: "Study", benchmark: str) -> str:
    """Say what difference the sample could show. Translations, and the questions on one case, count as one."""
    from medqa_pipeline.analysis.statistics import DISAGREEMENT, detectable_difference
    from medqa_pipeline.asking.selection import sample_ids
    from medqa_pipeline.storage.parquet import read_columns

    table = study.data(benchmark).items.table
    sample = sample_ids(table, study.run.limit, study.config.seed)
    items = zip(*read_columns(table, "item_id", "cluster_id"), strict=True)
    n = len({cluster for item_id, cluster in items if sample is None or item_id in sample})
    if (difference := detectable_difference(n)) > _LARGEST_USEFUL:
        return f"{benchmark}: the sample is too small to tell two models apart."
    return (
        f"{benchmark}: {n:,} independent questions can tell two models apart if they differ by about "
        f"{100 * difference:.1f} points (four times in five, if they disagree on {DISAGREEMENT:.0%} of them)."
    )
