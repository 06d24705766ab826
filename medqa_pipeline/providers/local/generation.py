"""Generation, greedy or sampled, for several prompts at once where the architecture allows it."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import torch

from medqa_pipeline.core.replies import Reply
from medqa_pipeline.providers.local.encoding import Encoded, common_length, share_their_images
from medqa_pipeline.providers.local.model import Model, inference

TRIAL_TEXT = " The left lung shows no sign of fluid, and the heart is of normal size."
# A new round reads its prompts again, which costs about as much as this many steps.
_SHORTEST_ROUND = 8
# A checkpoint's own preferences would make a reply depend on more than the logits and our own sampling.
_GREEDY = {
    "do_sample": False,
    "num_beams": 1,
    "num_return_sequences": 1,
    "repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
    "min_length": 0,
    "min_new_tokens": None,
    "forced_eos_token_id": None,
}
Layout = tuple[tuple[str, tuple[int, ...]], ...]


def generate(model: Model, batch: Sequence[Encoded], max_tokens: int) -> Iterator[tuple[Encoded, Reply]]:
    """Yield each prompt's reply. After each round, finished replies leave the batch and the rest continue."""
    pending: list[tuple[Encoded, list[int]]] = [(encoded, []) for encoded in batch]
    while pending:
        rows = [replace(encoded, tokens=encoded.tokens + said) for encoded, said in pending]
        rooms = [_room(model, encoded, max_tokens) - len(said) for encoded, said in pending]
        steering = Steering(model, rows, [said for _, said in pending])
        added = _new_tokens(model, _round(model, rows, rooms, logits_processor=[steering]))
        advanced, pending = pending[: len(added)], pending[len(added) :]
        for (encoded, said), tokens, room in zip(advanced, added, rooms, strict=False):
            if _has_stopped(model, tokens) or len(tokens) == room:
                yield encoded, _reply(model, encoded, said + tokens)
            elif encoded.vision and model.image_token in tokens:
                # Read back as a prompt, that token would call for another image.
                afresh = [Steering(model, [encoded], [[]])]
                (whole,) = _new_tokens(model, generate_alone(model, encoded, len(said) + room, logits_processor=afresh))
                yield encoded, _reply(model, encoded, whole)
            else:
                pending.append((encoded, said + tokens))


def _round(model: Model, rows: Sequence[Encoded], rooms: list[int], **options: object) -> Any:
    """Advance all the rows if they can go together, or else take the first to its end."""
    first, steps = rows[0], min(rooms)
    if len(rows) > 1 and not first.vision and model.is_encoder_decoder:
        tokens, mask = pad(model, [row.tokens for row in rows], "right")
        return _continue(model, tokens, mask, steps, **options)
    if len(rows) > 1 and not first.vision and model.obeys_masks:
        tokens, mask = pad(model, [row.tokens for row in rows], "left")
        return _continue(model, tokens, mask, steps, stopping_criteria=[_half_done(model, rows)], **options)
    if len(rows) > 1 and _can_share_prefix(model, rows, steps):
        return _after_shared_prefix(model, rows, steps, stopping_criteria=[_half_done(model, rows)], **options)
    # Inputs that describe each token cover the prompt alone, so these rows must all end in this round.
    if len(rows) > 1 and steps == max(rooms) and _can_stack(model, rows):
        return _stacked(model, rows, steps, **options)
    return generate_alone(model, first, rooms[0], **options)


def _half_done(model: Model, rows: Sequence[Encoded]) -> Callable[..., torch.Tensor]:
    """Return a stopping criterion that ends a round once half its rows have stopped, since those still cost time."""
    start, stops = max(len(row.tokens) for row in rows), model.tensor(model.stop_tokens)

    def is_over(tokens: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
        stopped = torch.isin(tokens[:, start:], stops).any(dim=1)
        return ((2 * stopped.sum() >= len(rows)) & (tokens.shape[1] - start >= _SHORTEST_ROUND)).expand(len(rows))

    return is_over


def _room(model: Model, encoded: Encoded, max_tokens: int) -> int:
    return min(max_tokens, model.context - (1 if model.is_encoder_decoder else len(encoded.tokens)))


def _has_stopped(model: Model, tokens: list[int]) -> bool:
    return bool(tokens) and tokens[-1] in model.stop_tokens


def _reply(model: Model, encoded: Encoded, tokens: list[int]) -> Reply:
    has_stopped = _has_stopped(model, tokens)
    text = model.tokenizer.decode(tokens[:-1] if has_stopped else tokens, skip_special_tokens=True).lstrip()
    return Reply(
        (encoded.ending.split(text)[0] if encoded.ending else text).rstrip(),
        finish="stop" if has_stopped else "length",
        served_model=model.name,
        input_tokens=len(encoded.tokens),
        output_tokens=len(tokens),
    )


def _new_tokens(model: Model, output: Any) -> list[list[int]]:
    """Return each row up to its first stop token. What follows is padding."""
    rows = output.sequences.tolist()
    return [row[: next((n + 1 for n, token in enumerate(row) if token in model.stop_tokens), None)] for row in rows]


def pad(model: Model, rows: Sequence[list[int]], side: Literal["left", "right"]) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the rows padded to one length, and their attention mask."""
    width = max(map(len, rows))

    def fill(row: list[int], filler: int) -> list[int]:
        padding = [filler] * (width - len(row))
        return padding + row if side == "left" else row + padding

    tokens = [fill(row, model.pad_token) for row in rows]
    return model.tensor(tokens), model.tensor([fill([1] * len(row), 0) for row in rows])


@inference()
def _continue(model: Model, tokens: torch.Tensor, mask: torch.Tensor, steps: int, **inputs: object) -> Any:
    """Call `generate`, and return its output with only the new tokens as `sequences`."""
    output = model.network.generate(
        input_ids=tokens,
        attention_mask=mask,
        max_new_tokens=steps,
        eos_token_id=model.stop_tokens or None,
        pad_token_id=model.pad_token,
        return_dict_in_generate=True,
        use_cache=True,
        **_GREEDY,
        **inputs,
    )
    output.sequences = output.sequences[:, 1 if model.is_encoder_decoder else tokens.shape[1] :]
    return output


def generate_alone(model: Model, encoded: Encoded, steps: int, **options: object) -> Any:
    tokens, mask = pad(model, [encoded.tokens], "left")
    return _continue(model, tokens, mask, steps, **encoded.vision, **options)


@inference()
def _after_shared_prefix(model: Model, batch: Sequence[Encoded], steps: int, **options: object) -> Any:
    """Read the image's tokens once, and continue every question from that state. The padding lies between."""
    start = common_length(batch)
    prefix, seen = pad(model, [batch[0].tokens[:start]], "left")
    cache = _continue(model, prefix, seen, 1, **batch[0].vision).cache
    cache.batch_repeat_interleave(len(batch))
    tails, mask = pad(model, [encoded.tokens[start:] for encoded in batch], "left")
    tokens = torch.cat([prefix.expand(len(batch), -1), tails], dim=1)
    mask = torch.cat([seen.expand(len(batch), -1), mask], dim=1)
    return _continue(model, tokens, mask, steps, cache=cache, **options)


def _can_share_prefix(model: Model, batch: Sequence[Encoded], steps: int) -> bool:
    if not model.obeys_masks or not share_their_images(model, batch):
        return False
    first = batch[0]
    longer = replace(first, tokens=first.tokens + model.tokenizer.encode(TRIAL_TEXT, add_special_tokens=False))
    # A sliding window would count the padding among the tokens that it keeps.
    if max(len(longer.tokens) + 2, *(len(encoded.tokens) + steps for encoded in batch)) > model.window:
        return False

    def compare() -> tuple[torch.Tensor, torch.Tensor]:
        return _beside_alone(model, [first], _after_shared_prefix(model, [first, longer], 1, output_logits=True))

    return model.allows("shared prefix", compare)


def _stacked(model: Model, batch: Sequence[Encoded], steps: int, **options: object) -> Any:
    tokens, mask = pad(model, [encoded.tokens for encoded in batch], "left")
    return _continue(model, tokens, mask, steps, **stack(batch), **options)


def _can_stack(model: Model, batch: Sequence[Encoded]) -> bool:
    """Return whether prompts with different images can share a batch. That pays only on an accelerator."""
    layouts = set(map(layout, batch))
    if not model.is_accelerated or not model.obeys_masks or len(layouts) > 1 or not all(layouts):
        return False
    ends = [batch[0], batch[-1]]

    def compare() -> tuple[torch.Tensor, torch.Tensor]:
        return _beside_alone(model, ends, _stacked(model, ends, 1, output_logits=True))

    # In bfloat16, a batch's rounding moves SmolVLM's log-probabilities by up to 0.7, and a wrong image by 3 or more.
    return model.allows("stack", compare, rounding=1.5)


def _beside_alone(model: Model, rows: Sequence[Encoded], output: Any) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the log-probabilities of each row's likeliest first tokens: in `output`, and when it is generated alone."""
    alone = torch.cat([generate_alone(model, row, 1, output_logits=True).logits[0] for row in rows]).log_softmax(-1)
    values, likeliest = alone.topk(8)
    return output.logits[0].log_softmax(-1).gather(1, likeliest), values


def layout(encoded: Encoded) -> Layout:
    """Return the shapes of a prompt's image inputs. Prompts of one layout can be stacked without padding any image.

    It is empty if the prompt has no images, or inputs that cannot be stacked.
    """
    if not all(isinstance(value, torch.Tensor) and value.dim() for value in encoded.vision.values()):
        return ()
    return tuple(
        (name, () if _describes_tokens(value, encoded) else tuple(value.shape[1:]))
        for name, value in encoded.vision.items()
    )


def stack(batch: Sequence[Encoded]) -> dict[str, Any]:
    """Join the batch's image inputs, to go with tokens that are padded on the left."""
    width = max(len(encoded.tokens) for encoded in batch)

    def row(encoded: Encoded, name: str) -> torch.Tensor:
        value: torch.Tensor = encoded.vision[name]
        padding = width - len(encoded.tokens)
        return torch.nn.functional.pad(value, (padding, 0)) if _describes_tokens(value, encoded) else value

    return {name: torch.cat([row(encoded, name) for encoded in batch]) for name in batch[0].vision}


def _describes_tokens(value: torch.Tensor, encoded: Encoded) -> bool:
    return value.shape == (1, len(encoded.tokens))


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
