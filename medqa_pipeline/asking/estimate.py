"""What a run would ask, and what that would cost."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import sqrt
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any

from medqa_pipeline.asking.dispatch import missing
from medqa_pipeline.asking.outgoing import Pending
from medqa_pipeline.asking.selection import Draws
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.replies import BATCH_PRICE
from medqa_pipeline.prompting.prompter import Prompter
from medqa_pipeline.providers.base import Provider
from medqa_pipeline.storage.archive import IndexEntry, ReplyArchive
from medqa_pipeline.storage.parquet import read_columns
from medqa_pipeline.storage.run import Run

_SHORT_REPLY_TOKENS = 100


@dataclass(frozen=True)
class Estimate:
    """One model on one benchmark. Costs are None without prices.

    `most_cost` has every reply use `max_tokens`. `likely` is the range of the cost, by the `basis` stored replies.
    `refusal` says why the model cannot take some of the requests that are `not_runnable`. With `judge`, the requests
    are those to the judge about the model's replies.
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
    judge: str | None = None

    @property
    def who(self) -> str:
        return f"{self.judge} judging {self.model}" if self.judge else self.model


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
    work, items = _Work.of(run, provider, wanted), draws[MAIN_DRAW]
    trials = zip(*read_columns(plan, "item_id", "request_sha256"), strict=True)
    not_runnable = sum(not sha256 and (items is None or item in items) for item, sha256 in trials)
    to_make, refusal = work.to_make, None
    if prompter.pictures and to_make and (why := provider.image_refusal()):
        texts = [one for one in to_make if not ((prompt := prompter.prompt(one.trial)) and prompt.images)]
        if len(texts) < len(to_make):
            to_make, not_runnable, refusal = texts, not_runnable + len(to_make) - len(texts), why

    def images() -> int:
        shown = (one.trial.item_id for one in to_make if one.trial.condition == "with_image")
        return sum(len(prompter.questions[item][0].images) for item in shown)

    about = Estimate(name, model, not_runnable=not_runnable, refusal=refusal)
    return _priced(about, provider, work, [one.input_tokens for one in to_make], images)


def estimate_verdicts(
    run: Run, name: str, model: str, judge: str, provider: Provider[Any], wanted: list[Pending], foreseen: list[int]
) -> Estimate:
    """`foreseen` holds the input tokens of each request about a reply that is yet to come."""
    work = _Work.of(run, provider, wanted)
    inputs = [*(one.input_tokens for one in work.to_make), *foreseen]
    return _priced(Estimate(name, model, judge=judge), provider, work, inputs, lambda: 0)


@dataclass(frozen=True)
class _Work:
    """The wanted requests, each once, by what the archive has of them."""

    archive: ReplyArchive
    stored: list[tuple[Pending, IndexEntry]]
    to_make: list[Pending]
    waiting: int

    @classmethod
    def of(cls, run: Run, provider: Provider[Any], wanted: list[Pending]) -> "_Work":
        archive, settings = run.archive(provider.identity.archive_folder), provider.in_effect
        archive.normal = {*archive.normal, *settings.normal_endings}  # No run may have recorded them yet.
        to_make, once = missing(archive, wanted), {one.key: one for one in wanted}
        stored = [(one, entry) for key, one in once.items() if (entry := archive.find(key))]
        return cls(archive, stored, to_make, len(once) - len(stored) - len(to_make))


def _priced(
    about: Estimate, provider: Provider[Any], work: _Work, inputs: list[int], images: Callable[[], int]
) -> Estimate:
    """Add counts, tokens and costs. `inputs` has each new request's tokens, and `images` counts their images."""
    about = replace(about, stored=len(work.stored), to_make=len(inputs), waiting=work.waiting)
    if not (settings := provider.in_effect).most_output_tokens:
        return about

    # The replies to this benchmark say most; failing those, the model's replies to anything.
    most = settings.most_output_tokens
    known = [entry for _, entry in work.stored] or work.archive.entries()
    lengths = [min(entry.output_tokens, most) for entry in known if entry.output_tokens is not None]
    low, usual, high = _mean_length(lengths, len(inputs), most)
    tokens_in = most_in = sum(inputs)
    if counted := [(one.input_tokens, entry.input_tokens) for one, entry in work.stored if entry.input_tokens]:
        tokens_in = most_in = round(tokens_in * sum(real for _, real in counted) / sum(own for own, _ in counted))
    elif settings.prices.input:
        most_in += settings.image_token_reserve * images()

    def cost(tokens: int, length: float) -> float | None:
        full: float | None = settings.prices.cost(tokens, round(len(inputs) * length))
        return full * BATCH_PRICE if full and settings.uses_batches else full

    least, dearest = cost(tokens_in, low), cost(most_in, high)
    return replace(
        about,
        input_tokens=tokens_in,
        output_tokens=round(len(inputs) * usual),
        cost=cost(tokens_in, usual),
        most_cost=cost(most_in, most),
        likely=None if least is None or dearest is None else (least, dearest),
        basis=len(lengths),
    )


def _mean_length(lengths: list[int], replies: int, most: int) -> tuple[float, float, float]:
    """Return the mean length of so many more replies: two standard errors below, as expected, and two above."""
    if len(lengths) < 2:
        return 1, lengths[0] if lengths else min(_SHORT_REPLY_TOKENS, most), most
    mean, margin = fmean(lengths), 2 * pstdev(map(float, lengths)) * sqrt(1 / (len(lengths) - 1) + 1 / (replies or 1))
    return max(1, mean - margin), mean, min(most, mean + margin)
