"""Which stored replies count: those that answer today's default request too, and those that were asked wrongly."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any, NamedTuple

from medqa_pipeline.core.replies import AUTO_TOKENS, OLD_DEFAULT_TOKENS, TOKEN_FIELDS, seed_fields
from medqa_pipeline.storage.digests import request_sha256
from medqa_pipeline.storage.journal import Record

PROMPT_CUT = (
    "the server cut the prompt: it counted {counted:,} input tokens, too few for the text. Give the server a longer "
    "context (for Ollama, set OLLAMA_CONTEXT_LENGTH), or use fewer `shots` or `passages`"
)
# Scripts that are written without spaces: Thai, Lao, Chinese and Japanese.
_UNSPACED = re.compile("[\u0e00-\u0eff\u3000-\u9fff\uff00-\uffef]+")
_WINDOWS = frozenset(2**power + slack for power in range(8, 21) for slack in range(-8, 9))
_RULED_LINES = re.compile(r"[\W_]{4,}")


def upgraded_hashes(record: Record) -> list[str]:
    """Return the hashes that a request made under the old default of `max_tokens` has under today's.

    Only old records lack `sent`. A study that lowered "auto" to 4,096 has that number in its hashes.
    """
    request = record["request"]
    payload = request["payload"]
    if record.get("sent") is not None:
        return []
    fields = [name for name in TOKEN_FIELDS if payload.get(name) == OLD_DEFAULT_TOKENS]
    return [request_sha256(request | {"payload": payload | {name: n}}) for name in fields for n in (AUTO_TOKENS, 4096)]


def repeats_seed(record: Record) -> bool:
    """Return whether an old record sampled a further draw with the first draw's seed, which makes it a copy."""
    is_old_and_served = record.get("sent") is None and record.get("body") is not None
    return is_old_and_served and "+" in record["draw"] and bool(seed_fields(record["request"]["payload"]))


@lru_cache(maxsize=256)  # A reply's requests to a judge share most of their text.
def least_tokens(text: str) -> int:
    """Return a lower bound on any tokenizer's count of the text."""
    spaced = text if text.isascii() else _UNSPACED.sub("", text)
    words = _RULED_LINES.sub(" ", spaced).split()
    letters = sum(map(len, words))
    return int(max(min(0.9 * len(words), len(spaced) / 5), letters / 7) + (len(text) - len(spaced)) / 5)


class PromptCount(NamedTuple):
    """A server's count of a prompt's tokens, beside the fewest that its text can have. Images count as none."""

    counted: int
    least: int
    looks_cut: bool


def prompt_count(record: Record) -> PromptCount:
    """Compare the server's count of a prompt's tokens with its text.

    It looks cut if the count is the size of a context window, or is large and yet too low. Some servers leave a cached
    prefix out of the count; others report none, or a small constant.
    """
    reply, payload = record["reply"], record["request"]["payload"]
    counted = reply["input_tokens"] or 0
    if not counted or record.get("body") is None:
        return PromptCount(counted, 0, False)
    parts = [payload.get("system"), payload.get("instructions"), *(payload.get("messages") or payload.get("input", ()))]
    sizes = [_least_in(part) for part in parts if part]
    least, last = sum(sizes), sum(sizes[-1:])
    is_too_low = counted + (reply.get("cached_tokens") or 0) < least and not last <= counted <= 2 * last
    looks_cut = (is_too_low and counted > 1000) or (
        _is_window(counted) and (is_too_low or counted >= least > counted / 3)
    )
    return PromptCount(counted, least, looks_cut)


def cut_prompts(counts: Collection[PromptCount]) -> set[PromptCount]:
    """Return those of one run's counts that show a cut prompt. The other counts show how the server counts."""
    trusted = [count for count in counts if not count.looks_cut and count.counted >= count.least > 0]
    constants = {count.counted for count in trusted if count.counted > 4 * count.least + 100}
    longest = max((count.least for count in trusted), default=0)
    suspects = [count for count in counts if count.looks_cut and count.counted not in constants]
    cut = set()
    for count in suspects:
        # If a prompt about as long was counted in full, the rest of this one may have been cached.
        margin = 0 if _is_window(count.counted) else count.counted / 4
        if count.counted < count.least > longest + margin:
            cut.add(count)
    # Counts that rise with the text, up to a window's size, and then stay there.
    top = max(count.counted for count in counts)
    plateau = [count for count in suspects if count.counted == top and _is_window(top) and count.least > longest]
    sizes = [count.least for count in plateau]
    is_proportional = any(count.counted < top for count in trusted) or bool(cut)
    return cut | set(plateau if sizes and is_proportional and max(sizes) > 1.1 * min(sizes) else ())


def _is_window(tokens: int) -> bool:
    return tokens in _WINDOWS


def _least_in(part: Any) -> int:
    if isinstance(part, dict):
        return _least_in(part.get("content") or part.get("text") or "")
    return sum(map(_least_in, part)) if isinstance(part, list) else least_tokens(str(part))
