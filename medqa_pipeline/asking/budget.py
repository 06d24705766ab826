"""Keeping a model within its budget: the most that a request can cost is set aside before it leaves."""

import orjson

from medqa_pipeline.asking.outgoing import Shard
from medqa_pipeline.config import ModelSettings
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.replies import TOKEN_FIELDS
from medqa_pipeline.providers.base import Request
from medqa_pipeline.storage.batches import open_batches
from medqa_pipeline.storage.run import Run

# What a chat template may add to the words that we send.
_TEMPLATE_TOKENS = 256


def account_of(run: Run, model: str, settings: ModelSettings, shard: Shard) -> str:
    """Return the name that spending is counted under: a section with all its protocols, for one run or one night."""
    return f"{run.label or run.run_id}/{settings.base_model(model)}/{shard.number}"


class Budget:
    """One shard's equal part of a model's budget. `held` counts the requests in flight."""

    def __init__(self, run: Run, account: str, settings: ModelSettings, shard: Shard) -> None:
        self._settings, requests, cost = settings, settings.request_budget, settings.cost_budget
        self._most_requests = None if requests is None else len(range(shard.number, requests, shard.of))
        self._most_cost = None if cost is None else cost / shard.of
        spent = [] if requests is None and cost is None else _spent(run, account)
        self._requests, self._cost = len(spent), sum(spent)
        self.held, self._held_cost, self._excess = 0, 0.0, 0.0

    def most(self, request: Request) -> float:
        """Return the most that a request can cost, or 0 without `max_cost`. No token is shorter than a byte."""
        if self._most_cost is None:
            return 0.0
        images = len(request.prompt.images) * self._settings.image_token_reserve
        tokens_in = len(orjson.dumps(request.content["payload"])) + _TEMPLATE_TOKENS + images
        fitted = [
            request.overrides[name] * request.content["payload"].get("n", 1)
            for name in TOKEN_FIELDS
            if name in request.overrides
        ]
        return (
            self._settings.prices.most(tokens_in, max(fitted, default=self._settings.most_output_tokens)) + self._excess
        )

    def is_short_of(self, most: float) -> bool:
        """Return whether less than this is left of `max_cost`, even with nothing in flight."""
        return self._most_cost is not None and self._cost + most > self._most_cost

    def fits(self, most: float) -> bool:
        if self._most_requests is not None and self._requests + self.held >= self._most_requests:
            return False
        return self._most_cost is None or self._cost + self._held_cost + most <= self._most_cost + 1e-12

    def hold(self, most: float) -> None:
        self.held, self._held_cost = self.held + 1, self._held_cost + most

    def settle(self, most: float, cost: float | None) -> None:
        """Free what was held, and count what the request cost. None if it was never worked on."""
        self.held, self._held_cost = self.held - 1, self._held_cost - most
        if cost is not None:
            self._requests, self._cost = self._requests + 1, self._cost + cost
            # A server that overruns `max_tokens`, or adds a long prompt of its own, will do so again.
            self._excess = max(self._excess, cost - most)

    def used_up(self, most: float) -> ModelError:
        """Return the error for a request that can cost `most` and does not fit, with none in flight."""
        after = f"the budget is used up, after {self._requests:,} requests"
        if self._most_cost is None or self._requests == self._most_requests:
            return ModelError(f"{after}\n  Raise `max_requests`, or run again to make as many once more.")
        again = ", or run again to spend as much once more" if self._requests else ""
        return ModelError(
            f"{after} that count as {self._cost:.4g} of {self._most_cost:.4g}; the next could cost {most:.4g}\n"
            f"  Raise `max_cost`{again}. A lower `max_tokens` or `max_image_tokens` sets less aside."
        )


def _spent(run: Run, account: str) -> list[float]:
    """Return the cost of each request on this account so far. One that waits in a batch counts at its most."""
    batches = [batch for batch in open_batches(run.data) if batch.account == account]
    costs = [most for batch in batches for _, _, most in batch.requests]
    for archive_folder in {path.name for kind in ("replies", "errors") for path in run.data.archive.glob(f"{kind}/*/")}:
        archive = run.archive(archive_folder)
        costs += [entry.charged for entry in archive.entries() if entry.account == account]
        costs += [cost for own, cost in archive.charges if own == account]
    return costs
