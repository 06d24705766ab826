"""A model's reply: which model gave it, how it ended, what it cost, and which part of it is reasoning."""

import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import orjson

Finish = Literal["stop", "length", "blocked"]
WAITING = "it waits in a vendor's batch"
"""The start of the `error` of a request that has been submitted in a batch and not yet answered."""
BATCH_EXPIRED = "its batch expired, or was cancelled, before the vendor came to it"
BATCH_PRICE = 0.5
_CACHE_WRITE_PRICE = 1.25
_CACHE_HITS = re.compile(r'"prompt_cache_hit_tokens":\s*(\d{1,12})')
AUTO_TOKENS = 16_000
OLD_DEFAULT_TOKENS = 1024
"""The default `max_tokens` that old archives were asked with."""
TOKEN_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_NORMAL = (
    "stop",
    "end_turn",
    "stop_sequence",
    "eos",
    "eos_token",
    "completed",
    "tool_calls",
    "function_call",
    "tool_use",
)
_CUT_OFF = ("length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")
_GIVEN_UP = ("abort", "aborted", "insufficient_system_resource", "error", "failed", "cancelled", "none")
_NAMES = r"(?:\w{1,10}[:_])?(?:think|thinking|thoughts?|reasoning|scratchpad)"
_MARK = re.compile(
    rf"(?P<open><{_NAMES}>|\[think\]|◁think▷|<unused94>|<\|(?:begin_of_thought|start_thinking|inner_prefix)\|>"
    r"|<\|channel\|?>(?:analysis|commentary|thought)(?:<\|message\|>)?|<\|im_start\|>think)"
    rf"|</{_NAMES}>|\[/think\]|◁/think▷|<unused95>|<\|(?:end_of_thought|end_thinking|inner_suffix)\|>|<channel\|>"
    r"|<\|channel\|>final.{0,30}?<\|message\|>|<\|im_start\|>answer|\[begin final response\]|assistantfinal",
    re.IGNORECASE,
)
# Marks in plain words count only where they open the reply. gpt-oss's are what is left of its special tokens.
_IN_WORDS = re.compile(
    r"\s*+(?:analysis(?=[^a-z\s:,.])|#{1,3} Thinking *+\r?\n|Thinking\.\.\.\n|Here is my thought process:\n)"
    r"(?P<reasoning>.*?)(?:\n#{1,3} Final Response:?|\.\.\.done thinking\.|Here is my response:"
    r"|\n(?=#{1,3} (?:Final )?(?:Answer|Response|Conclusion)\b)|\Z)",
    re.DOTALL,
)


def seed_fields(payload: dict[str, Any]) -> list[str]:
    """Return the fields that fix the seed of a sampled request."""
    names = ("seed", "random_seed") if payload.get("temperature") != 0 else ()
    return [name for name in names if isinstance(payload.get(name), int) and payload[name] >= 0]


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model said. `likelihoods` holds each option's log-likelihood when they were scored.

    `logprobs` is in OpenAI's form: for each token its `token`, `logprob` and `top_logprobs`. `unfinished` is the
    server's finish reason where that does not show the reply to be whole.
    """

    text: str
    finish: Finish = "stop"
    reasoning: str | None = None
    served_model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    cached_tokens: int | None = None
    likelihoods: tuple[float, ...] | None = None
    logprobs: list[dict[str, Any]] | None = None
    cache_write_tokens: int | None = None
    unfinished: str | None = None


class Prices(NamedTuple):
    """Prices per million tokens."""

    input: float | None = None
    output: float | None = None
    cached_input: float | None = None
    cache_write: float | None = None

    def cost(
        self, tokens_in: int | None, tokens_out: int | None, cached: int | None = None, written: int | None = None
    ) -> float | None:
        """Return a request's cost, if it is known. `tokens_in` includes those read from and written to the cache."""
        if self.input is None or self.output is None or tokens_in is None or tokens_out is None:
            return None
        saved = 0 if self.cached_input is None else self.input - self.cached_input
        dearer = (self.input * _CACHE_WRITE_PRICE if self.cache_write is None else self.cache_write) - self.input
        return (
            tokens_in * self.input - (cached or 0) * saved + (written or 0) * dearer + tokens_out * self.output
        ) / 1e6

    def of(self, record: dict[str, Any]) -> float | None:
        """Return the cost of an archived reply, or None if its server counted no tokens."""
        if not record["reply"]["input_tokens"]:
            return None
        reply = record["reply"]
        # Old records have DeepSeek's count of cache hits only in the stored response.
        hits = _CACHE_HITS.search(record.get("body") or "")
        cached = reply.get("cached_tokens") or (int(hits[1]) if hits else None)
        cost = self.cost(reply["input_tokens"], reply["output_tokens"], cached, reply.get("cache_write_tokens"))
        return cost * BATCH_PRICE if cost and record.get("batch") else cost

    def most(self, tokens_in: int, tokens_out: int) -> float:
        """Return the highest cost that these tokens can have, whatever the cache does; 0 without prices."""
        return max(self.cost(tokens_in, tokens_out, 0, written) or 0.0 for written in (0, tokens_in))


class ModelIdentity(NamedTuple):
    """A model as it is asked. Two that are equal make the same requests, so their replies and nights can be compared.

    `archive_folder` names the provider, the endpoint and the model. `settings_hash` adds the weights and every setting
    that is sent. `prompt_hash` covers the wording, the examples and the control, and is empty where none applies.
    """

    archive_folder: str
    settings_hash: str
    prompt_hash: str = ""


class Ending(NamedTuple):
    """How a generation ended. `reason` is the server's own finish reason."""

    finish: Finish | Literal["aborted", "unknown"]
    reason: str

    @property
    def is_reply(self) -> bool:
        return self.finish not in ("aborted", "unknown")

    @property
    def error_message(self) -> str:
        if self.finish == "aborted":
            return f'the server gave the reply up (finish reason "{self.reason}")'
        return (
            f'the reply has the unknown finish reason "{self.reason}"; if that is a normal end, '
            f'set normal_finish_reasons = ["{self.reason}"], and the stored reply counts'
        )


def ending_by(reason: str) -> Ending:
    """Classify a server's finish reason."""
    word = reason.lower()
    if word.startswith("content_filter") or word == "refusal":
        return Ending("blocked", reason)
    if word in _NORMAL or word in _CUT_OFF:
        return Ending("stop" if word in _NORMAL else "length", reason)
    return Ending("aborted" if word in _GIVEN_UP else "unknown", reason)


def ending_of(body: dict[str, Any], has_text: bool) -> Ending:
    """Return the ending of a chat completion, an Anthropic message or an OpenAI response."""
    if "choices" in body:
        # Gemini reports a blocked prompt with no choices.
        choice = body["choices"][0] if body["choices"] != [] else {"finish_reason": "content_filter"}
        reason = "error" if choice.get("error") else choice.get("finish_reason")
    elif "output" in body:
        reason = (body.get("incomplete_details") or {}).get("reason") or body.get("status")
    else:
        reason = body.get("stop_reason")
    # Some servers never state a reason. With no text either, nothing shows that the model ran.
    return ending_by(str(reason or ("stop" if has_text else "none"))[:80])


def stored_reason(reply: dict[str, Any], body: str | None) -> str | None:
    """Return the finish reason of an archived reply, or None if its `finish` already says it.

    Old records have `stop` for every unknown reason, so theirs is read from the stored response.
    """
    if "unfinished" in reply or body is None or reply["finish"] != "stop":
        return reply.get("unfinished")
    try:
        parsed = orjson.loads(body)
        ending = ending_of(parsed[0] if isinstance(parsed, list) else parsed, bool(reply["text"] or reply["reasoning"]))
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return None if ending.finish == "stop" else ending.reason


def split_reasoning(text: str) -> tuple[str, str | None]:
    """Return the answer and the reasoning.

    A text without reasoning is left as it is; an unclosed block runs to the end.
    """
    if "assistantfinal" not in text and (block := _IN_WORDS.match(text)):
        return text[block.end() :].strip(), block["reasoning"].strip()
    if not ("<" in text or "[" in text or "◁" in text or "assistantfinal" in text):
        return text, None
    answer: list[str] = []
    reasoning: list[str] = []
    start, inside = 0, False
    for mark in _MARK.finditer(text):
        (reasoning if inside else answer).append(text[start : mark.start()])
        # Many chat templates put the opening tag in the prompt, so a lone closing tag ends a block too.
        if not inside and not mark["open"]:
            reasoning += answer
            answer.clear()
        start, inside = mark.end(), bool(mark["open"])
    (reasoning if inside else answer).append(text[start:])
    return (_joined(answer), _joined(reasoning) or None) if start else (text, None)


def without_reasoning(text: str) -> str:
    return split_reasoning(text)[0].strip()


def _joined(parts: list[str]) -> str:
    return "\n".join(part for part in map(str.strip, parts) if part)
