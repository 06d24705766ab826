"""How a generation ended, by its response's own account. New responses and stored ones are read by this one rule."""

from typing import Any, Literal, NamedTuple

import orjson

from medqa_pipeline.core.replies import Finish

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


class Ending(NamedTuple):
    """`reason` is the server's word for it."""

    finish: Finish | Literal["aborted", "unknown"]
    reason: str

    @property
    def is_reply(self) -> bool:
        return self.finish not in ("aborted", "unknown")

    @property
    def complaint(self) -> str:
        if self.finish == "aborted":
            return f'the server gave the reply up (finish reason "{self.reason}")'
        return (
            f'the reply has the unknown finish reason "{self.reason}"; if that is a normal end, '
            f'set normal_finish_reasons = ["{self.reason}"], and the stored reply counts'
        )


def ending_by(reason: str) -> Ending:
    word = reason.lower()
    if word.startswith("content_filter") or word == "refusal":
        return Ending("blocked", reason)
    if word in _NORMAL or word in _CUT_OFF:
        return Ending("stop" if word in _NORMAL else "length", reason)
    return Ending("aborted" if word in _GIVEN_UP else "unknown", reason)


def ending_of(body: dict[str, Any], has_text: bool) -> Ending:
    """Of a chat completion, an Anthropic message or an OpenAI response."""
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
    """The finish reason of an archived reply, unless it is what the reply's `finish` says.

    The first release took every reason that it did not know for `stop`, so its records are read from their bodies.
    """
    if "unfinished" in reply or body is None or reply["finish"] != "stop":
        return reply.get("unfinished")
    try:
        parsed = orjson.loads(body)
        ending = ending_of(parsed[0] if isinstance(parsed, list) else parsed, bool(reply["text"] or reply["reasoning"]))
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return None if ending.finish == "stop" else ending.reason
