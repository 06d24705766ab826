"""What decides each row's next token, besides the model: its seeded draw, and the text that ends its reply."""

import hashlib
from collections.abc import Sequence

import torch

from medqa_pipeline.providers.local.encoding import Encoded
from medqa_pipeline.providers.local.model import Model


class Steering:
    """A logits processor for one call of `generate`, whose rows have already `said` these tokens.

    Taking the largest logit after adding Gumbel noise is sampling. The noise is seeded by the request, the draw and the
    token's place in the reply, so a reply does not depend on its batch.
    """

    def __init__(self, model: Model, rows: Sequence[Encoded], said: Sequence[list[int]]) -> None:
        self._model, self._rows, self._said = model, rows, said
        self._steps = 0

    def __call__(self, tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        model = self._model
        # A round may advance only the first of the rows.
        for n, (row, said) in enumerate(zip(self._rows[: len(scores)], self._said, strict=False)):
            if temperature := row.request.content["payload"].get("temperature"):
                scores[n] = scores[n] / temperature + _noise(row, len(said) + self._steps, scores[n])
            if row.ending and model.stop_tokens:
                so_far = model.tokenizer.decode(said + tokens[n, tokens.shape[1] - self._steps :].tolist())
                if row.ending.search(so_far.lstrip()):
                    scores[n, model.stop_tokens[0]] = torch.inf
        self._steps += 1
        return scores


def _noise(row: Encoded, place: int, like: torch.Tensor) -> torch.Tensor:
    seed = hashlib.sha256(f"{row.request.sha256}/{row.request.draw}/{place}".encode()).digest()
    generator = torch.Generator(like.device).manual_seed(int.from_bytes(seed[:7]))
    return -torch.empty_like(like).exponential_(generator=generator).log()
