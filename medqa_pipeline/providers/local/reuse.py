"""Makes a vision model's work on an image serve the next question too, whatever its architecture."""

import copy
import functools
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch


def remember_last_call(owner: Any, name: str) -> None:
    """Have a pure method, if `owner` has it, answer from memory when its arguments are those of the call before."""
    method = getattr(owner, name, None)
    if method is None:
        return
    signature = inspect.signature(method)
    last: tuple[object, object] | None = None

    @functools.wraps(method)  # transformers reads the signature to decide what to pass.
    def remembering(*arguments: object, **keywords: object) -> object:
        nonlocal last
        known, given = last, signature.bind(*arguments, **keywords).arguments
        if known is None or not same(known[0], given):
            known = last = (given, method(*arguments, **keywords))
        # Callers take the result apart in place.
        return copy.deepcopy(known[1])

    setattr(owner, name, remembering)


def same(one: Any, other: Any) -> bool:
    if one is other:
        return True
    if type(one) is not type(other):
        return False
    if isinstance(one, torch.Tensor):
        return one.dtype == other.dtype and one.device == other.device and torch.equal(one, other)
    if isinstance(one, np.ndarray):
        return np.array_equal(one, other)
    if isinstance(one, Mapping):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other)
