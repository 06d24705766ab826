"""Scoring each option by the summed log-probability of its tokens after the prompt."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from transformers.modeling_outputs import BaseModelOutput

from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.core.replies import Reply
from medqa_pipeline.providers.local.encoding import Encoded, common_length, share_their_images
from medqa_pipeline.providers.local.generation import TRIAL_TEXT, generate_alone, pad
from medqa_pipeline.providers.local.model import Model, inference

_ROOT = -1
# Attention over a tree costs the square of its size, which soon outweighs what a larger batch gains.
_TREE_TOKENS_ON_CPU = 512
_TREE_TOKENS = 2048
_ROWS_AT_ONCE = 32


class Tree:
    """Questions and their options as one prefix tree, so that a model reads each shared token once."""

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
        """Return an additive mask that lets each node see itself and its ancestors."""
        hidden = ~torch.eye(len(self), dtype=torch.bool)
        rows = hidden.numpy()
        for node, parent in enumerate(self._parents):
            if parent != _ROOT:
                rows[node] &= rows[parent]
        return torch.zeros(hidden.shape, dtype=dtype).masked_fill_(hidden, torch.finfo(dtype).min)[None, None]


def score(model: Model, batch: Sequence[Encoded]) -> Iterator[tuple[Encoded, Reply]]:
    if model.is_encoder_decoder and not model.processor:
        yield from _replies(model, batch, _after_encoder(model, batch))
    elif tree := _tree_for(model, batch):
        yield from _replies(model, batch, _in_tree(model, batch, tree))
    elif len(batch) > 1:
        yield from score(model, batch[: len(batch) // 2])
        yield from score(model, batch[len(batch) // 2 :])
    else:
        yield from _replies(model, batch, _one_by_one(model, batch[0]))


def _replies(model: Model, batch: Sequence[Encoded], values: torch.Tensor) -> Iterator[tuple[Encoded, Reply]]:
    """Sum each option's token log-probabilities, which `values` lists by question, option and token, and pick the best."""
    remaining = iter(values.tolist())
    for encoded in batch:
        sums = tuple(sum(next(remaining) for _ in option) for option in encoded.options)
        if not all(map(math.isfinite, sums)):
            raise ModelError(
                f'{model.name} gave likelihoods that are not numbers in {model.network.dtype}\n  Set dtype = "float32".'
            )
        read = len(encoded.tokens) + sum(map(len, encoded.options))
        letter = LETTERS[sums.index(max(sums))]
        yield encoded, Reply(letter, served_model=model.name, input_tokens=read, output_tokens=0, likelihoods=sums)


def _tree_for(model: Model, batch: Sequence[Encoded]) -> Tree | None:
    """Return the batch as one prefix tree, if that is both safe and quick."""
    if not model.obeys_masks or not share_their_images(model, batch):
        return None
    tree = Tree(batch)
    most = _TREE_TOKENS if model.is_accelerated else _TREE_TOKENS_ON_CPU
    if len(tree) > model.window or (len(batch) > 1 and len(tree) - common_length(batch) > most):
        return None
    words = model.tokenizer.encode(TRIAL_TEXT, add_special_tokens=False)
    trial = replace(batch[0], options=[words[::-1], words[:4]])
    if len(trial.tokens) + len(words) + 4 > model.window:
        return None

    def compare() -> tuple[torch.Tensor, torch.Tensor]:
        # The second option lies behind the first, so it shows whether the mask and the positions were obeyed.
        return _in_tree(model, [trial], Tree([trial]))[-4:], _one_by_one(model, replace(trial, options=[words[:4]]))

    return tree if model.allows("tree with images" if trial.vision else "tree", compare) else None


@inference()
def _in_tree(model: Model, batch: Sequence[Encoded], tree: Tree) -> torch.Tensor:
    network = model.network
    nodes, rows = model.tensor(tree.predictors).unique(return_inverse=True)
    logits = _logits_at(
        model,
        nodes,
        input_ids=model.tensor([tree.tokens]),
        position_ids=model.tensor([tree.depths]),
        attention_mask=tree.attention_mask(network.dtype).to(network.device),
        **batch[0].vision,
    )
    targets = [token for encoded in batch for option in encoded.options for token in option]
    return _log_probabilities(logits, rows, model.tensor(targets))


@inference()
def _one_by_one(model: Model, encoded: Encoded) -> torch.Tensor:
    values = []
    for option in encoded.options:
        rows = model.tensor(range(len(option)))
        if model.processor:
            # Only its own generation loop knows how each vision model carries its inputs past the prompt.
            logits = _logits_while_saying(model, encoded, option)
        else:
            tokens = model.tensor([encoded.tokens + option[:-1]])
            logits = _logits_at(model, rows + len(encoded.tokens) - 1, input_ids=tokens)
        values.append(_log_probabilities(logits, rows, model.tensor(option)))
    return torch.cat(values)


def _logits_while_saying(model: Model, encoded: Encoded, option: list[int]) -> torch.Tensor:
    remaining = iter(option)
    output = generate_alone(
        model, encoded, len(option), output_logits=True, prefix_allowed_tokens_fn=lambda *_: [next(remaining)]
    )
    return torch.cat(output.logits)


@inference()
def _after_encoder(model: Model, batch: Sequence[Encoded]) -> torch.Tensor:
    tokens, mask = pad(model, [encoded.tokens for encoded in batch], "right")
    states = model.network.get_encoder()(input_ids=tokens, attention_mask=mask).last_hidden_state
    options = [(owner, option) for owner, encoded in enumerate(batch) for option in encoded.options]
    # Options of like length are decoded together, so that little of the work is on padding.
    order = sorted(range(len(options)), key=lambda n: len(options[n][1]))
    size = max(len(batch), len(batch[0].options))
    values: dict[int, torch.Tensor] = {}
    for start in range(0, len(order), size):
        part = order[start : start + size]
        owners = model.tensor([options[n][0] for n in part])
        labels, is_real = pad(model, [options[n][1] for n in part], "right")
        read = BaseModelOutput(states[owners])
        logits = model.network(encoder_outputs=read, attention_mask=mask[owners], labels=labels).logits
        rows = is_real.flatten().nonzero()[:, 0]
        scored = _log_probabilities(logits.flatten(0, 1), rows, labels.flatten()[rows])
        values |= dict(zip(part, scored.split([len(options[n][1]) for n in part]), strict=True))
    return torch.cat([values[n] for n in range(len(options))])


def _logits_at(model: Model, places: torch.Tensor, **inputs: object) -> torch.Tensor:
    """Return the logits at these positions only, since the output layer is a large part of a small model."""
    if model.accepts("logits_to_keep"):
        logits: torch.Tensor = model.network(**inputs, use_cache=False, logits_to_keep=places).logits[0]
    else:
        logits = model.network(**inputs, use_cache=False).logits[0, places]
    return logits


def _log_probabilities(logits: torch.Tensor, rows: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    """Return the log-probability of `tokens[n]` under `logits[rows[n]]`, in float32, without copying all the logits."""
    values = torch.empty(len(rows), dtype=torch.float32, device=logits.device)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        values[part] = logits[rows[part]].float().log_softmax(-1).gather(1, tokens[part, None])[:, 0]
    return values
