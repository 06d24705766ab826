"""Joins what a processor made for several prompts' images into the inputs of one batch."""

from collections.abc import Sequence
from typing import Any

import torch

from medqa_pipeline.providers.local.encoding import Encoded

Layout = tuple[tuple[str, tuple[int, ...]], ...]


def layout(encoded: Encoded) -> Layout:
    """Prompts of one layout stack as they are, so that no image has to be padded in its architecture's own way.

    It is empty if the prompt has no images, or inputs that cannot be stacked.
    """
    if not all(isinstance(value, torch.Tensor) and value.dim() for value in encoded.vision.values()):
        return ()
    return tuple(
        (name, () if _describes_tokens(value, encoded) else tuple(value.shape[1:]))
        for name, value in encoded.vision.items()
    )


def stack(batch: Sequence[Encoded]) -> dict[str, Any]:
    """The inputs to go with the batch's tokens, when those are padded on the left."""
    width = max(len(encoded.tokens) for encoded in batch)

    def row(encoded: Encoded, name: str) -> torch.Tensor:
        value: torch.Tensor = encoded.vision[name]
        padding = width - len(encoded.tokens)
        return torch.nn.functional.pad(value, (padding, 0)) if _describes_tokens(value, encoded) else value

    return {name: torch.cat([row(encoded, name) for encoded in batch]) for name in batch[0].vision}


def _describes_tokens(value: torch.Tensor, encoded: Encoded) -> bool:
    return value.shape == (1, len(encoded.tokens))
