"""Keeping a model within its budget: the most that a request can cost is set aside before it leaves."""

import orjson

from medqa_pipeline.asking.outgoing import Shard
from medqa_pipeline.config import ModelSettings
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.replies import TOKEN_FIELDS
from medqa_pipeline.providers.base import Request
from medqa_pipeline.providers.settings import BudgetedSettings, GeneratingSettings
from medqa_pipeline.storage.batches import open_batches
from medqa_pipeline.storage.run import Run

# What a chat template may add to the words that we send.
_TEMPLATE_TOKENS = 256


def account_of(run: Run, model: str, settings: ModelSettings, shard: Shard) -> str:
    """A budget covers a section with all its protocols, for a run or for a night however often it is resumed."""
    return f"{run.label or run.run_id}/{settings.base_model(model)}/{shard.number}"


class Budget:
    """Each shard has an equal part of it. `held` counts the requests in flight."""

    def __init__(self, run: Run, account: str, settings: ModelSettings, shard: Shard) -> None:
        self._priced = settings if isinstance(settings, GeneratingSettings) and settings.max_cost is not None else None
        requests = settings.max_requests if isinstance(settings, BudgetedSettings) else None
        self._most_requests = None if requests is None else len(range(shard.number, requests, shard.of))
        self._most_cost = (self._priced.max_cost or 0) / shard.of if self._priced else None
        spent = _spent(run, account) if requests is not None or self._priced else []
        self._requests, self._cost = len(spent), sum(spent)
        self.held, self._held_cost, self._excess = 0, 0.0, 0.0

    def most(self, request: Request) -> float:
        """No token is shorter than a byte, so the request's size bounds its tokens. Without `max_cost`, nothing."""
        if self._priced is None:
            return 0.0
        images = len(request.prompt.images) * self._priced.max_image_tokens
        tokens_in = len(orjson.dumps(request.content["payload"])) + _TEMPLATE_TOKENS + images
        fitted = [
            request.overrides[name] * request.content["payload"].get("n", 1)
            for name in TOKEN_FIELDS
            if name in request.overrides
        ]
        return self._priced.prices.most(tokens_in, max(fitted, default=self._priced.most_output_tokens)) + self._excess

    def is_short_of(self, most: float) -> bool:
        """Whether what is left of `max_cost` is less than this, even with nothing in flight."""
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
        """For when a request that can cost `most` does not fit, and none is in flight."""
        after = f"the budget is used up, after {self._requests:,} requests"
        if self._most_cost is None or self._requests == self._most_requests:
            return ModelError(f"{after}\n  Raise `max_requests`, or run again to make as many once more.")
        again = ", or run again to spend as much once more" if self._requests else ""
        return ModelError(
            f"{after} that count as {self._cost:.4g} of {self._most_cost:.4g}; the next could cost {most:.4g}\n"
            f"  Raise `max_cost`{again}. A lower `max_tokens` or `max_image_tokens` sets less aside."
        )


def _spent(run: Run, account: str) -> list[float]:
    """The cost of each request on this account so far. One that waits in a batch counts at its most."""
    batches = [batch for batch in open_batches(run.data) if batch.account == account]
    costs = [most for batch in batches for _, _, most in batch.requests]
    for shelf in {path.name for kind in ("replies", "errors") for path in run.data.archive.glob(f"{kind}/*/")}:
        archive = run.archive(shelf)
        costs += [entry.charged for entry in archive.entries() if entry.account == account]
        costs += [cost for own, cost in archive.charges if own == account]
    return costs
