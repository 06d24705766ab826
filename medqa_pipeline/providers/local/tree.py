"""Lays questions and their options out as one prefix tree, so that a model reads each shared token once."""

from collections.abc import Sequence

import torch

from medqa_pipeline.providers.local.encoding import Encoded

_ROOT = -1


class Tree:
    """One node for each distinct prefix. A node's parent comes before it."""

    def __init__(self, batch: Sequence[Encoded]) -> None:
        self.tokens: list[int] = []
        self.depths: list[int] = []
        self._parents: list[int] = []
        self._children: dict[tuple[int, int], int] = {}
        # For each token of each option in turn, the node whose output predicts it.
        self.predictors: list[int] = []
        for encoded in batch:
            end = self._add(_ROOT, encoded.tokens)[-1]
            for option in encoded.options:
                self.predictors += [end, *self._add(end, option[:-1])]

    def __len__(self) -> int:
        return len(self.tokens)

    def _add(self, node: int, tokens: Sequence[int]) -> list[int]:
        path = []
        for token in tokens:
            if (node, token) not in self._children:
                self._children[node, token] = len(self.tokens)
                self.tokens.append(token)
                self.depths.append(0 if node == _ROOT else self.depths[node] + 1)
                self._parents.append(node)
            node = self._children[node, token]
            path.append(node)
        return path

    def attention_mask(self, dtype: torch.dtype) -> torch.Tensor:
        """Lets each node see itself and its ancestors, in the additive form that every attention kernel takes."""
        hidden = ~torch.eye(len(self), dtype=torch.bool)
        rows = hidden.numpy()
        for node, parent in enumerate(self._parents):
            if parent != _ROOT:
                rows[node] &= rows[parent]
        return torch.zeros(hidden.shape, dtype=dtype).masked_fill_(hidden, torch.finfo(dtype).min)[None, None]
