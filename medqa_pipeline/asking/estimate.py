"""What a run would ask, and what that would cost."""

from dataclasses import dataclass
from math import sqrt
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any

from medqa_pipeline.asking.fulfil import missing
from medqa_pipeline.asking.outgoing import Pending
from medqa_pipeline.asking.selection import Draws
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.replies import BATCH_PRICE
from medqa_pipeline.prompting.prompter import Prompter
from medqa_pipeline.providers.base import Provider
from medqa_pipeline.providers.local import TransformersProvider
from medqa_pipeline.providers.settings import GeneratingSettings, ServedSettings
from medqa_pipeline.storage.parquet import read_columns
from medqa_pipeline.storage.run import Run

_SHORT_REPLY_TOKENS = 100


@dataclass(frozen=True)
class Estimate:
    """One model on one benchmark. Costs are None without prices.

    `most_cost` has every reply use `max_tokens`. `likely` is the range of the cost, by the `basis` stored replies.
    `refusal` says why the model cannot take some of the requests that are `not_runnable`.
    """

    benchmark: str
    model: str
    stored: int = 0
    to_make: int = 0
    not_runnable: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    most_cost: float | None = None
    likely: tuple[float, float] | None = None
    basis: int = 0
    waiting: int = 0
    refusal: str | None = None


def estimate(
    run: Run,
    name: str,
    model: str,
    provider: Provider[Any],
    prompter: Prompter,
    plan: Path,
    draws: Draws,
    wanted: list[Pending],
) -> Estimate:
    archive, settings, items = run.archive(provider.identity.archive_folder), provider.in_effect, draws[MAIN_DRAW]
    if isinstance(settings, ServedSettings):
        archive.normal = {*archive.normal, *settings.normal_finish_reasons}  # No run may have recorded them yet.
    to_make, once = missing(archive, wanted), {one.key: one for one in wanted}
    stored = [(one, entry) for key, one in once.items() if (entry := archive.find(key))]
    trials = zip(*read_columns(plan, "item_id", "request_sha256"), strict=True)
    not_runnable = sum(not sha256 and (items is None or item in items) for item, sha256 in trials)
    waiting, refusal = len(once) - len(stored) - len(to_make), None
    if isinstance(provider, TransformersProvider) and prompter.pictures:
        texts = [one for one in to_make if not ((prompt := prompter.prompt(one.trial)) and prompt.images)]
        if len(texts) < len(to_make) and (refusal := provider.image_refusal):
            to_make, not_runnable = texts, not_runnable + len(to_make) - len(texts)
    counts = len(stored), len(to_make), not_runnable
    if not isinstance(settings, GeneratingSettings):
        return Estimate(name, model, *counts, waiting=waiting)

    # The replies to this benchmark say most; failing those, the model's replies to anything.
    most = settings.most_output_tokens
    known = [entry for _, entry in stored] or archive.entries()
    lengths = [min(entry.output_tokens, most) for entry in known if entry.output_tokens is not None]
    low, usual, high = _mean_length(lengths, len(to_make), most)
    tokens_in = most_in = sum(one.input_tokens for one in to_make)
    if counted := [(one.input_tokens, entry.input_tokens) for one, entry in stored if entry.input_tokens]:
        tokens_in = most_in = round(tokens_in * sum(real for _, real in counted) / sum(own for own, _ in counted))
    elif settings.prices.input:
        shown = (one.trial.item_id for one in to_make if one.trial.condition == "with_image")
        most_in += settings.max_image_tokens * sum(len(prompter.questions[item][0].images) for item in shown)

    def cost(tokens: int, length: float) -> float | None:
        full = settings.prices.cost(tokens, round(len(to_make) * length))
        return full * BATCH_PRICE if full and isinstance(settings, ServedSettings) and settings.batch else full

    least, dearest = cost(tokens_in, low), cost(most_in, high)
    likely = None if least is None or dearest is None else (least, dearest)
    costs = cost(tokens_in, usual), cost(most_in, most), likely
    tokens_out = round(len(to_make) * usual)
    return Estimate(name, model, *counts, tokens_in, tokens_out, *costs, len(lengths), waiting, refusal)


def _mean_length(lengths: list[int], replies: int, most: int) -> tuple[float, float, float]:
    """The mean length of so many more replies: two standard errors below, as expected, and two above."""
    if len(lengths) < 2:
        return 1, lengths[0] if lengths else min(_SHORT_REPLY_TOKENS, most), most
    mean, margin = fmean(lengths), 2 * pstdev(map(float, lengths)) * sqrt(1 / (len(lengths) - 1) + 1 / (replies or 1))
    return max(1, mean - margin), mean, min(most, mean + margin)
