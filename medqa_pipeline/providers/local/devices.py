"""The device to run on, the precision and kernels to use there, and what running out of its memory looks like."""

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from medqa_pipeline.core.errors import ModelError

_OUT_OF_MEMORY = re.compile(r"out of memory|can(no|')t allocate memory|not enough memory|invalid buffer size", re.I)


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
    """`auto` is the checkpoint's own precision where the device computes in it natively, else float32.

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
    """Without cuDNN's attention, which makes a plan for each new length: that takes longer than answering does."""
    was_enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(was_enabled)


def is_out_of_memory(error: Exception) -> bool:
    """Only CUDA has an exception class for it."""
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


def release_memory() -> None:
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()
