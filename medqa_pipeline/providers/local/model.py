"""A loaded model, and what its architecture allows."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch

from medqa_pipeline.providers.local.devices import is_out_of_memory

_CONTEXT_FIELDS = ("max_position_embeddings", "n_positions", "n_ctx", "max_seq_len", "seq_length")
# Past any of these, attention or the position encoding depends on where a token lies in the input.
_WINDOW_FIELDS = ("sliding_window", "window_size", "attention_chunk_size", "original_max_position_embeddings")
_ATTENTION_LAYERS = {"full_attention", "sliding_attention", "chunked_attention"}
# A tokenizer that knows no limit states 1e30.
_LONGEST_STATED = 10**9

Trial = Callable[[], tuple[torch.Tensor, torch.Tensor]]


@dataclass
class Model:
    """`processor` is None for a text model. The parts are untyped because each architecture has its own classes."""

    name: str
    network: Any
    tokenizer: Any
    processor: Any = None
    shortcuts: dict[str, bool] = field(default_factory=dict)

    @property
    def is_encoder_decoder(self) -> bool:
        return bool(self.network.config.is_encoder_decoder)

    @property
    def is_accelerated(self) -> bool:
        return bool(self.network.device.type != "cpu")

    @cached_property
    def context(self) -> int:
        """The most tokens that it can read."""
        stated = [getattr(self._text_config, name, None) for name in _CONTEXT_FIELDS]
        stated.append(self.tokenizer.model_max_length)
        return next((size for size in stated if isinstance(size, int) and 0 < size < _LONGEST_STATED), sys.maxsize)

    @cached_property
    def window(self) -> int:
        """The longest input in which every token attends to all before it in the same way."""
        stated = [getattr(self._text_config, name, None) for name in _WINDOW_FIELDS]
        return min([self.context, *(size for size in stated if isinstance(size, int) and size > 0)])

    @cached_property
    def obeys_masks(self) -> bool:
        """Whether a mask and positions alone say what a token sees. Recurrent layers and ALiBi see past them."""
        config = self._text_config
        return (
            self.accepts("position_ids")
            and not self.is_encoder_decoder
            and not getattr(self.network, "_is_stateful", False)
            and not getattr(config, "alibi", False)
            and set(getattr(config, "layer_types", None) or ()) <= _ATTENTION_LAYERS
        )

    @cached_property
    def stop_tokens(self) -> list[int]:
        stated = self.network.generation_config.eos_token_id
        tokens = [*(stated if isinstance(stated, list | tuple) else [stated]), self.tokenizer.eos_token_id]
        return [token for token in dict.fromkeys(tokens) if token is not None]

    @cached_property
    def pad_token(self) -> int:
        """Padding is masked, so any token that has an embedding will do."""
        tokens = [self.tokenizer.pad_token_id, *self.stop_tokens, 0]
        size = self.network.get_input_embeddings().num_embeddings
        return int(next(token for token in tokens if token is not None and token < size))

    @property
    def image_token(self) -> int | None:
        return getattr(self.network.config, "image_token_id", None)

    @property
    def _text_config(self) -> Any:
        return self.network.config.get_text_config()

    def accepts(self, argument: str) -> bool:
        return argument in inspect.signature(self.network.forward).parameters

    def tensor(self, values: object) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.long, device=self.network.device)

    def allows(self, shortcut: str, trial: Trial, rounding: float = 0.25) -> bool:
        """Whether a shortcut is safe. `trial` runs once, and gives log-probabilities with it and without it.

        In 16 bits they may differ by `rounding`.
        """
        if shortcut not in self.shortcuts:
            tolerance = 1e-3 if self.network.dtype == torch.float32 else rounding
            try:
                quick, plain = trial()
                self.shortcuts[shortcut] = bool((quick - plain).abs().max() <= tolerance)
            except Exception as error:  # An architecture may refuse the shortcut's inputs in any way.
                if is_out_of_memory(error):
                    raise
                self.shortcuts[shortcut] = False
        return self.shortcuts[shortcut]
