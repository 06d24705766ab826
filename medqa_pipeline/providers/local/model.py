"""A loaded model, what its architecture allows, and the device and precision that it runs in."""

import copy
import functools
import gc
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from medqa_pipeline.core.errors import ModelError

_CONTEXT_FIELDS = ("max_position_embeddings", "n_positions", "n_ctx", "max_seq_len", "seq_length")
# Past any of these, attention or the position encoding depends on where a token lies in the input.
_WINDOW_FIELDS = ("sliding_window", "window_size", "attention_chunk_size", "original_max_position_embeddings")
_ATTENTION_LAYERS = {"full_attention", "sliding_attention", "chunked_attention"}
# A tokenizer that knows no limit states 1e30.
_LONGEST_STATED = 10**9

ShortcutTest = Callable[[], tuple[torch.Tensor, torch.Tensor]]
_OUT_OF_MEMORY = re.compile(r"out of memory|can(no|')t allocate memory|not enough memory|invalid buffer size", re.I)


@dataclass
class Model:
    """A loaded model. `processor` is None for a text model. The parts are untyped, as each architecture has its own."""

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
        """A token to pad with. Padding is masked, so any that has an embedding will do."""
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

    def allows(self, shortcut: str, trial: ShortcutTest, rounding: float = 0.25) -> bool:
        """Return whether a shortcut is safe. `trial` runs once, and gives log-probabilities with it and without it.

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


def choose_device(name: str) -> torch.device:
    present = [f"cuda:{n}" for n in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]
    present += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    wanted = {"auto": present[0], "cuda": "cuda:0"}.get(name, name)
    if wanted not in present:
        raise ModelError(
            f'device = "{name}" is not available: torch {torch.__version__} finds only {", ".join(present)}\n'
            '  Set device = "auto", or install a build of torch and a driver for that device.'
        )
    return torch.device(wanted)


def choose_dtype(name: str, device: torch.device, saved: object) -> torch.dtype:
    """Return the precision. `auto` is the checkpoint's own if the device computes in it natively, else float32.

    float16 never stands in for bfloat16: a model trained in the wider range can overflow it.
    """
    if name != "auto":
        return {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}[name]
    if device.type != "cpu" and saved == torch.float16:
        return torch.float16
    if saved == torch.bfloat16 and _has_bfloat16(device):
        return torch.bfloat16
    return torch.float32


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "mps" and torch.backends.mps.is_macos_or_newer(14, 0)


@contextmanager
def inference() -> Iterator[None]:
    """Enter inference mode without cuDNN's attention, whose planning for each new length takes longer than answering."""
    was_enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(was_enabled)


def is_out_of_memory(error: Exception) -> bool:
    """Return whether the error means that memory ran out. Only CUDA has an exception class for it."""
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


def release_memory() -> None:
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()


def cache_last_call(owner: Any, name: str) -> None:
    """Cache the last result of a pure method, if `owner` has it, so that one image's features serve the next question."""
    method = getattr(owner, name, None)
    if method is None:
        return
    signature = inspect.signature(method)
    last: tuple[object, object] | None = None

    @functools.wraps(method)  # transformers reads the signature to decide what to pass.
    def remembering(*arguments: object, **keywords: object) -> object:
        nonlocal last
        known, given = last, signature.bind(*arguments, **keywords).arguments
        if known is None or not deep_equal(known[0], given):
            known = last = (given, method(*arguments, **keywords))
        # Callers take the result apart in place.
        return copy.deepcopy(known[1])

    setattr(owner, name, remembering)


def deep_equal(one: Any, other: Any) -> bool:
    if one is other:
        return True
    if type(one) is not type(other):
        return False
    if isinstance(one, torch.Tensor):
        return one.dtype == other.dtype and one.device == other.device and torch.equal(one, other)
    if isinstance(one, np.ndarray):
        return np.array_equal(one, other)
    if isinstance(one, Mapping):
        return one.keys() == other.keys() and all(deep_equal(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(deep_equal, one, other))
    return bool(one == other)
