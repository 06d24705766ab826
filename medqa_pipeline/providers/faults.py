"""What model services have in common: how a response is a reply, a passing fault, or a reason to stop."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from medqa_pipeline.core.endings import ending_by
from medqa_pipeline.core.replies import Reply
from medqa_pipeline.providers.base import RequestError, ServedProvider
from medqa_pipeline.providers.settings import AUTO_TOKENS
from medqa_pipeline.providers.wire import parsed

_POLICY = re.compile(r"content_filter|invalid_prompt|\w+_policy|\w*content_policy_violation")
_MODERATED = re.compile(r"moderation|flagged_input")
_BILLING = re.compile(r"insufficient_quota|spend_limit|credit_balance_exhausted|credit balance is too low")
_BAD_KEY = re.compile(r"invalid_api_key|authentication_error|api key not valid|pass a valid api key")
_TOO_LARGE = re.compile(r"context[ _](length|size|window)|prompt is too long|too many tokens|maximum model length")
_UNSUPPORTED = re.compile(
    r"unsupported|not support|unrecognized|unknown|not permitted|deprecated|too large|maximum allowed"
)
_BAD_IMAGE = re.compile(r"failed to (load|decode) image|(unsupported|unknown|invalid) image|image.{0,20}webp")
_RETRY_DELAY = re.compile(r'"retrydelay":\s*"(\d+(?:\.\d+)?)s"')
_REMEDIES = {
    "temperature": 'Set `temperature = "default"`.',
    "max_tokens": 'Set `max_tokens_field = "max_completion_tokens"`, or lower `max_tokens` if it is too high.',
    "max_completion_tokens": 'Set `max_tokens_field = "max_tokens"`, or lower `max_tokens` if it is too high.',
    "max_output_tokens": "Change `max_tokens`.",
    "logprobs": "Remove `logprobs`.",
    "top_logprobs": "Remove `logprobs`, or lower `extra.top_logprobs`.",
}
# A gateway that tires of waiting leaves the model at work, and its bill running.
_GATEWAY_TIMEOUTS = (504, 524)


def read_response(provider: ServedProvider, status: int, headers: Mapping[str, str], text: str) -> Reply:
    """The reply in a response. Raises RequestError if there is none."""
    body = parsed(text)
    if status == 200 and isinstance(body, dict) and not body.get("error") and body.get("object") != "error":
        with suppress(KeyError, IndexError, TypeError, AttributeError, ValueError):
            reply = provider.decode(body)
            if reply.unfinished and (ending := ending_by(reply.unfinished)).finish == "aborted":
                inner = (body.get("choices") or [{}])[0].get("error")
                said = f": {_said(inner, str(inner))}" if inner else ""
                raise RequestError("aborted", ending.complaint + said, billed=reply)
            return reply
    code, said = str(_details(body).get("code")), text[:5000].lower()
    if _POLICY.fullmatch(code) or (403 in (status, _details(body).get("code")) and _MODERATED.search(said)):
        return Reply("", "blocked")
    if status == 400 and "max_tokens or model output limit was reached" in said:
        return Reply("", "length")
    raise fault_in(provider, status, headers, text)


def fault_in(provider: ServedProvider, status: int, headers: Mapping[str, str], text: str) -> RequestError:
    details, body = _details(parsed(text)), text[:5000].lower()
    message, code = f"HTTP {status}: {_said(details, text)}", str(details.get("code"))
    if status == 200 and (re.fullmatch(r"[45]\d\d", code) or code == "rate_limit_exceeded"):
        status = int(code) if code.isdigit() else 429  # A gateway may put the real status in the body.
    if status == 402 or _BILLING.search(body):
        return RequestError("fatal", f"the quota or credit is spent ({message})\n  Add credit, then run again.")
    if status in (401, 403) or _BAD_KEY.search(body):
        variable = provider.key_variable()
        remedy = f"Check {variable}." if variable else "Name the key's variable in `api_key_env`, or --api-key-env."
        return RequestError("fatal", f"the server refused the API key ({message})\n  {remedy}")
    if status in (400, 404) and not provider.endpoint.endswith("/responses") and "v1/responses" in body:
        return RequestError("fatal", f'the model takes only the Responses API ({message})\n  Set `api = "responses"`.')
    if status in (404, 405) or 300 <= status < 400:
        return RequestError("fatal", f"no such model or address ({message})\n  Check `model` and `base_url`.")
    if status in (400, 415, 422, 500) and _BAD_IMAGE.search(body):
        return RequestError("image", f"the server cannot read the image ({message})")
    billed = status == 200 or status in _GATEWAY_TIMEOUTS
    advice = headers.get("x-should-retry")
    if advice == "true" or status in (200, 408, 409, 429) or status >= 500:
        if advice == "false":
            return RequestError("rejected", message, billed=billed)
        wait = _retry_after(headers, body)
        if status == 429:
            return RequestError("rate_limit", message, wait)
        return RequestError("unavailable" if status >= 502 and not billed else "retry", message, wait, billed=billed)
    return _refusal(provider, status, message, body, details.get("param"))


def _refusal(provider: ServedProvider, status: int, message: str, body: str, param: Any) -> RequestError:
    """Where it concerns a default of ours, the error says what could be sent instead."""
    settings, instead = provider.in_effect, dict[str, Any]()
    is_too_high = bool(re.search(rf"\b{settings.token_limit}\b", body.replace(",", "")))
    if is_too_high and provider.settings.max_tokens == "auto" and settings.token_limit > AUTO_TOKENS[-1]:
        instead = {"max_tokens": AUTO_TOKENS[AUTO_TOKENS.index(settings.token_limit) + 1]}
    if status == 413 or _TOO_LARGE.search(body):
        return RequestError("item", f"the request is too large for the model ({message})", instead=instead)
    remedies = _REMEDIES | {name: f"Change or remove `extra.{name}`." for name in settings.extra}
    named = [name for name in remedies if re.search(rf"\b{re.escape(name)}\b", body) and _UNSUPPORTED.search(body)]
    rejected = param if isinstance(param, str) and param in remedies else min(named, key=body.find, default=None)
    if rejected is None:
        return RequestError("rejected", message, instead=instead)
    if not is_too_high and rejected not in settings.extra:
        instead = provider.instead_of(rejected)
    message = f"the server rejects the parameter {rejected} ({message})\n  {remedies[rejected]}"
    return RequestError("fatal", message, instead=instead)


def _details(body: Any) -> dict[str, Any]:
    error = body.get("error") if isinstance(body, dict) and isinstance(body.get("error"), dict) else body
    return error if isinstance(error, dict) else {}


def _said(error: Any, otherwise: str) -> str:
    details = _details(error)
    return " ".join(str(details.get("message") or details.get("error") or otherwise).split())[:400]


def _retry_after(headers: Mapping[str, str], body: str = "") -> float | None:
    for name, seconds in (
        ("retry-after-ms", lambda value: float(value) / 1000),
        ("retry-after", float),
        ("retry-after", lambda value: parsedate_to_datetime(value).timestamp() - time.time()),
    ):
        try:
            if math.isfinite(wait := seconds(headers[name])):
                return max(0.0, float(wait))
        except (KeyError, ValueError):
            continue
    return float(delay[1]) if (delay := _RETRY_DELAY.search(body)) else None
