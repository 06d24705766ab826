"""What a row of `comparisons` may be said to show."""

from medqa_pipeline.core.reporting import SIGNIFICANCE
from medqa_pipeline.storage.database import Row

_NOTABLE_REFUSALS = 0.02


def beyond_noise(comparison: Row) -> bool:
    return comparison["p_adjusted"] is not None and bool(comparison["p_adjusted"] < SIGNIFICANCE)


def differs_in_refusals(comparison: Row) -> bool:
    """A model that will not answer without the picture seems to gain from it, whatever it sees there."""
    return bool(abs(comparison["unanswered_a"] - comparison["unanswered_b"]) >= _NOTABLE_REFUSALS)


def only_refusals(comparison: Row) -> bool:
    """Whether refusals can make up most of the difference, and only noise is left where both sides answered."""
    leans = (comparison["unanswered_b"] - comparison["unanswered_a"]) / (comparison["difference"] or 1) > 0.5
    return bool(leans and (comparison["p_answered"] is None or comparison["p_answered"] >= SIGNIFICANCE))
