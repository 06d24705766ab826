"""What a run would ask, and what that would cost."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

from medqa_pipeline.asking.fulfil import missing
from medqa_pipeline.asking.outgoing import Pending
from medqa_pipeline.asking.selection import Draws
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.providers.base import Provider
from medqa_pipeline.providers.settings import GeneratingSettings
from medqa_pipeline.storage.manifests import Manifest
from medqa_pipeline.storage.parquet import read_columns
from medqa_pipeline.storage.run import Run

_SHORT_REPLY_TOKENS = 100


@dataclass(frozen=True)
class Estimate:
    """One model on one benchmark. Costs are None without prices; `most_cost` has every reply use `max_tokens`."""

    benchmark: str
    model: str
    stored: int = 0
    to_make: int = 0
    not_runnable: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    most_cost: float | None = None


def estimate(
    run: Run, name: str, model: str, provider: Provider[Any], planned: Manifest, draws: Draws, wanted: list[Pending]
) -> Estimate:
    archive, settings, items = run.archive(provider.shelf), provider.settings, draws[MAIN_DRAW]
    to_make, stored = (
        missing(archive, wanted),
        [entry for key in {one.key for one in wanted} if (entry := archive.find(key))],
    )
    trials = zip(*read_columns(planned.file("plan"), "item_id", "request_sha256"), strict=True)
    counts = len(stored), len(to_make), sum(not sha256 and (items is None or item in items) for item, sha256 in trials)
    if not isinstance(settings, GeneratingSettings):
        return Estimate(name, model, *counts)
    lengths = [entry.output_tokens for entry in stored if entry.output_tokens is not None]
    tokens_in = sum(one.input_tokens for one in to_make)
    tokens_out = round(len(to_make) * (fmean(lengths) if lengths else min(_SHORT_REPLY_TOKENS, settings.max_tokens)))
    costs = (settings.prices.cost(tokens_in, out) for out in (tokens_out, len(to_make) * settings.max_tokens))
    return Estimate(name, model, *counts, tokens_in, tokens_out, *costs)
