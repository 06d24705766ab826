"""Reading a server's response: whether it is a reply, a transient error, or a reason to stop."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit, urlunsplit

import orjson

from medqa_pipeline.core.replies import TOKEN_FIELDS, Reply, ending_by, ending_of
from medqa_pipeline.providers.base import RequestError, ServedProvider, StatedLimits

_POLICY = re.compile(r"content_filter|invalid_prompt|\w+_policy|\w*content_policy_violation")
_FILTERED = re.compile(
    r"blocked by content filter|content management policy|content_?policy_?violation|code\W+(content_filter|invalid_prompt)"
)
_MODERATED = re.compile(r"moderation|flagged_input")
_BILLING = re.compile(r"insufficient_quota|spend_limit|credit_balance_exhausted|credit balance is too low")
_BAD_KEY = re.compile(r"invalid_api_key|authentication_error|api key not valid|pass a valid api key")
_TOO_LARGE = re.compile(r"context[ _](length|size|window)|prompt is too long|too many tokens|maximum model length")
_NAMES_LIMIT = re.compile(r"max_?(new_|completion_|output_?)?tokens|(in|for) the (completion|output)|output tokens")
_TOO_HIGH = re.compile(r"too (large|high|big)|exceed|greater|less than|at most|range|maximum|[<>]")
_WINDOW = re.compile(
    r"(?:context (?:length|window|size)(?: is| of)?(?: only)?|max_model_len\D{0,20}|model length(?: is| of)?"
    r"|context limit: \d+ \+ \d+ >|`max_new_tokens` must be <=)\W*(\d{3,})"
)
_PROMPT = re.compile(
    r"(?<!at least )\b(\d+) (?:in the messages|in your prompt|tokens from the input|`?inputs?`? tokens|of text input)"
    r"|context limit: (\d+)"
)
_NUMBER = re.compile(r"(?<![\w.-])[1-9]\d{3,}(?![\w-])")
_QUOTA = re.compile(r"(?:tpm|tokens per min\w*)\W+limit:? (\d+).{0,30}requested:? (\d+)")
_NO_IMAGES = re.compile(r"image input is not supported|support image|not a multimodal|image_url is only supported")
LONGEST_PAUSE = 900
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
TOP_LOGPROBS = 5


def read_response(provider: ServedProvider, status: int, headers: Mapping[str, str], text: str) -> Reply:
    """Return the reply in a response. Raises RequestError if there is none."""
    body = parse_json(text)
    if status == 200 and isinstance(body, dict) and not body.get("error") and body.get("object") != "error":
        with suppress(KeyError, IndexError, TypeError, AttributeError, ValueError):
            reply = provider.decode(body)
            if reply.unfinished and (ending := ending_by(reply.unfinished)).finish == "aborted":
                inner = (body.get("choices") or [{}])[0].get("error")
                said = f": {_error_text(inner, str(inner))}" if inner else ""
                raise RequestError("aborted", ending.error_message + said, billed=reply)
            # No prompt has no tokens, so such a server does not count.
            return (
                replace(reply, input_tokens=None, output_tokens=reply.output_tokens or None)
                if reply.input_tokens == 0
                else reply
            )
    code, said = str(_details(body).get("code")), text[:5000].lower()
    if _POLICY.fullmatch(code) or (403 in (status, _details(body).get("code")) and _MODERATED.search(said)):
        return Reply("", "blocked")
    if 400 in (status, _details(body).get("code")) and _FILTERED.search(said):
        return Reply("", "blocked")
    if status == 400 and "max_tokens or model output limit was reached" in said:
        return Reply("", "length")
    raise request_error(provider, status, headers, text)


def request_error(provider: ServedProvider, status: int, headers: Mapping[str, str], text: str) -> RequestError:
    """Classify a response that holds no reply."""
    details, body = _details(parse_json(text)), text[:5000].lower()
    message, code = f"HTTP {status}: {_error_text(details, text)}", str(details.get("code"))
    if status == 200 and (re.fullmatch(r"[45]\d\d", code) or code == "rate_limit_exceeded"):
        status = int(code) if code.isdigit() else 429  # A gateway may put the real status in the body.
    if status == 402 or _BILLING.search(body):
        return _no_access("the quota or credit is spent", message, "Add credit, then run again.")
    if status in (401, 403) or _BAD_KEY.search(body):
        variable = provider.key_variable()
        remedy = f"Check {variable}." if variable else "Name the key's variable in `api_key_env`, or --api-key-env."
        return _no_access("the server refused the API key", message, remedy)
    if status == 400 and "anthropic-workspace-id" in body:
        remedy = 'Put its id in a variable, and set `headers_env = { anthropic-workspace-id = "VARIABLE" }`.'
        return _no_access("the API key needs a workspace", message, remedy)
    if status in (400, 404, 422, 500) and _NO_IMAGES.search(body) and not _BAD_IMAGE.search(body):
        remedy = 'Set `conditions = ["without_image"]`, or leave this benchmark out of its `benchmarks`.'
        return RequestError("rejected", f"the model takes no images ({message})\n  {remedy}")
    numbers = re.sub(r"(?<=\d),(?=\d{3}\b)", "", _error_text(details, text).lower())
    if (quota := _QUOTA.search(numbers)) and int(quota[2]) > int(quota[1]):
        return RequestError("rate_limit", message, limits=StatedLimits(quota=int(quota[1]), exceeds_quota=True))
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
            # Azure asks for a day's wait when one request reserves more than a minute's quota.
            is_long = (wait or 0) > LONGEST_PAUSE
            is_of_output = "token" in numbers and not re.search(r"input[ _]token", numbers)
            limits = StatedLimits(quota=int(quota[1]) if quota else None, exceeds_quota=is_long)
            return RequestError("rate_limit", message, wait, limits=limits if is_long or is_of_output else None)
        return RequestError("unavailable" if status >= 502 and not billed else "retry", message, wait, billed=billed)
    return _refusal(
        provider, status, message, body, details.get("param"), _stated_limits(numbers, details.get("param"))
    )


def _no_access(cause: str, message: str, remedy: str) -> RequestError:
    return RequestError("fatal", f"{cause} ({message})\n  {remedy}", access=f"{cause}\n  {remedy}")


def _stated_limits(said: str, param: Any) -> StatedLimits | None:
    """Return the limits that a refusal states, if it says that `max_tokens` is too high; otherwise None."""
    if not ((param in TOKEN_FIELDS or _NAMES_LIMIT.search(said)) and _TOO_HIGH.search(said)):
        return None
    if window := _WINDOW.search(said):
        prompt = _PROMPT.search(said)
        return StatedLimits(int(window[1]), int(prompt[1] or prompt[2]) if prompt else None)
    numbers = [] if _TOO_LARGE.search(said) else [int(n) - ("(exclusive)" in said) for n in _NUMBER.findall(said)]
    return StatedLimits(cap=min(numbers, default=None))


def _refusal(
    provider: ServedProvider, status: int, message: str, body: str, param: Any, limits: StatedLimits | None
) -> RequestError:
    """Return the error for a refused request. If one of our defaults caused it, the error says what to send instead."""
    settings, instead = provider.in_effect, dict[str, Any]()
    # A batch cannot be fitted request by request.
    cap = limits and (limits.cap or (limits.window or 0) // 2)
    if cap and settings.batch and provider.fits_tokens and cap < provider.token_cap:
        instead = {"token_cap": cap}
    if status == 413 or _TOO_LARGE.search(body) or (limits and limits.window):
        lower = "lower `max_tokens`" if limits and not provider.fits_tokens else "use fewer `shots` or `passages`"
        message = f"the request is too large for the model ({message}). Give the server a longer context, or {lower}"
        return RequestError("item", message, instead=instead, limits=limits)
    remedies = _REMEDIES | {name: f"Change or remove `extra.{name}`." for name in settings.extra}
    named = [name for name in remedies if re.search(rf"\b{re.escape(name)}\b", body) and _UNSUPPORTED.search(body)]
    rejected = param if isinstance(param, str) and param in remedies else min(named, key=body.find, default=None)
    if rejected is None:
        return RequestError("rejected", message + _role_remedy(provider, body), instead=instead, limits=limits)
    if not limits and rejected not in settings.extra:
        instead = provider.instead_of(rejected)
    message = f"the server rejects the parameter {rejected} ({message})\n  {remedies[rejected]}"
    return RequestError("fatal", message, instead=instead, limits=limits)


def _role_remedy(provider: ServedProvider, body: str) -> str:
    """Return a remedy if the chat template takes no system message, or only one turn."""
    stated = [f"`{name}`" for name in ("system", "shots") if getattr(provider.settings, name)]
    is_about_roles = re.search(r"\b(system|roles?|assistant|developer|multi-?turn)\b", body)
    return f"\n  Remove {' or '.join(stated)}." if stated and is_about_roles else ""


def _details(body: Any) -> dict[str, Any]:
    error = body.get("error") if isinstance(body, dict) and isinstance(body.get("error"), dict) else body
    return error if isinstance(error, dict) else {}


def _error_text(error: Any, otherwise: str) -> str:
    details = _details(error)
    said = str(details.get("message") or details.get("error") or otherwise)
    # OpenRouter passes the upstream server's error on as a string.
    if isinstance(metadata := details.get("metadata"), dict) and (raw := metadata.get("raw")):
        said += f": {_details(parse_json(str(raw))).get('message') or raw}"
    return " ".join(said.split())[:400]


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


def join_url(base: str, path: str) -> str:
    """Append `path` to `base`, which may already end with a part of it. Azure's query is kept."""
    url = urlsplit(base)
    start = url.path.rstrip("/").removesuffix(path).removesuffix(path[: path.rindex("/")])
    return urlunsplit(url._replace(path=start + path))


def parse_json(text: str) -> Any:
    """Return the parsed body, or None if it is not JSON."""
    try:
        body = orjson.loads(text)
    except orjson.JSONDecodeError:
        try:
            # Half of a surrogate pair, as a cut reply may end in, must not cost the whole reply.
            body = json.loads(json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace"))
        except (ValueError, RecursionError):
            return None
    return body[0] if isinstance(body, list) and body else body


def token_count(usage: Any, name: str) -> int | None:
    value = usage.get(name) if isinstance(usage, dict) else None
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**53 else None


def common_fields(body: dict[str, Any], text: str) -> dict[str, Any]:
    """Return the fields of a Reply that say which model gave it, and how it ended."""
    finish, reason = ending_of(body, bool(text))
    ending = {"unfinished": reason} if finish in ("aborted", "unknown") else {"finish": finish}
    return {**ending, "served_model": str(body["model"]) if body.get("model") else None}


def logprobs_in(tokens: Any) -> list[dict[str, Any]] | None:
    """Return each token with its alternatives, or None if they have an unknown form."""

    def plain(entry: Any) -> dict[str, Any]:
        # JSON has no infinity, so some servers write null; OpenAI writes -9999.
        logprob = -9999.0 if entry["logprob"] is None else float(entry["logprob"])
        return {"token": str(entry["token"]), "logprob": logprob}

    try:
        found = [plain(one) | {"top_logprobs": list(map(plain, one.get("top_logprobs") or ()))} for one in tokens]
    except (KeyError, TypeError, ValueError):
        return None
    return found or None
