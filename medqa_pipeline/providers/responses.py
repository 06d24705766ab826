"""What model services have in common: how a response is a reply, a passing fault, or a reason to stop."""

import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit, urlunsplit

import orjson

from medqa_pipeline.core.replies import Reply
from medqa_pipeline.providers.base import RequestError, ServedProvider

TOP_LOGPROBS = 5
_BILLING = re.compile(r"insufficient_quota|spend_limit|credit_balance_exhausted|credit balance is too low")
_BAD_KEY = re.compile(r"invalid_api_key|authentication_error|api key not valid|pass a valid api key")
_TOO_LARGE = re.compile(r"context[ _](length|size|window)|prompt is too long|too many tokens|maximum model length")
_UNSUPPORTED = re.compile(r"unsupported|not supported|unrecognized|unknown|not permitted|deprecated|too large")
_REMEDIES = {
    "temperature": 'Set `temperature = "default"`.',
    "max_tokens": 'Set `max_tokens_field = "max_completion_tokens"`, or lower `max_tokens` if it is too high.',
    "max_completion_tokens": 'Set `max_tokens_field = "max_tokens"`, or lower `max_tokens` if it is too high.',
}


def join_url(base: str, path: str) -> str:
    """`base` with `path` at its end, of which it may already hold a part. Azure's query is kept."""
    url = urlsplit(base)
    start = url.path.rstrip("/").removesuffix(path).removesuffix(path[: path.rindex("/")])
    return urlunsplit(url._replace(path=start + path))


def count(usage: Any, name: str) -> int | None:
    value = usage.get(name) if isinstance(usage, dict) else None
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**53 else None


def logprobs_in(tokens: Any) -> list[dict[str, Any]] | None:
    """Each token with its rivals. A server's odd form of them must not cost the reply."""

    def plain(entry: Any) -> dict[str, Any]:
        # JSON has no infinity, so some servers write null; OpenAI writes -9999.
        return {
            "token": str(entry["token"]),
            "logprob": -9999.0 if entry["logprob"] is None else float(entry["logprob"]),
        }

    try:
        return [
            plain(one) | {"top_logprobs": list(map(plain, one.get("top_logprobs") or ()))} for one in tokens
        ] or None
    except (KeyError, TypeError, ValueError):
        return None


def read_response(provider: ServedProvider, status: int, headers: Mapping[str, str], text: str) -> Reply:
    """The reply in a response. Raises RequestError if there is none."""
    body = _json(text)
    if status == 200 and isinstance(body, dict) and not body.get("error") and body.get("object") != "error":
        try:
            return provider.decode(body)
        except (KeyError, IndexError, TypeError, AttributeError, ValueError):
            pass
    error = body.get("error") if isinstance(body, dict) and isinstance(body.get("error"), dict) else body
    details = error if isinstance(error, dict) else {}
    if details.get("code") == "content_filter" or (status == 400 and details.get("code") == "content_policy_violation"):
        return Reply("", "blocked")
    # A gateway may answer 200 and put the real status in the body.
    stated = str(details.get("code"))
    meant = int(stated) if status == 200 and re.fullmatch(r"[45]\d\d", stated) else status
    said = " ".join(str(details.get("message") or details.get("error") or text).split())[:400]
    raise _fault(provider, meant, f"HTTP {status}: {said}", text[:5000].lower(), details.get("param"), headers)


def _fault(
    provider: ServedProvider, status: int, message: str, body: str, param: Any, headers: Mapping[str, str]
) -> RequestError:
    if status == 402 or _BILLING.search(body):
        return RequestError("fatal", f"the quota or credit is spent ({message})\n  Add credit, then run again.")
    if status in (401, 403) or _BAD_KEY.search(body):
        remedy = f"Check {variable}." if (variable := provider.key_variable()) else "Set `api_key_env`."
        return RequestError("fatal", f"the server refused the API key ({message})\n  {remedy}")
    if status in (404, 405) or 300 <= status < 400:
        return RequestError("fatal", f"no such model or address ({message})\n  Check `model` and `base_url`.")
    if status == 429:
        return RequestError("rate_limit", message, _retry_after(headers))
    if status in (200, 408, 409) or status >= 500:
        return RequestError("retry", message, _retry_after(headers))
    if status == 413 or _TOO_LARGE.search(body):
        return RequestError("item", f"the request is too large for the model ({message})")
    remedies = _REMEDIES | {name: f"Change or remove `extra.{name}`." for name in provider.settings.extra}
    named = [name for name in remedies if re.search(rf"\b{re.escape(name)}\b", body) and _UNSUPPORTED.search(body)]
    if rejected := param if isinstance(param, str) and param in remedies else min(named, key=body.find, default=None):
        return RequestError("fatal", f"the server rejects the parameter {rejected} ({message})\n  {remedies[rejected]}")
    return RequestError("rejected", message)


def _json(text: str) -> Any:
    try:
        body = orjson.loads(text)
    except orjson.JSONDecodeError:
        try:
            # Half of a surrogate pair, as a cut reply may end in, must not cost the whole reply.
            body = json.loads(json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace"))
        except (ValueError, RecursionError):
            return None
    return body[0] if isinstance(body, list) and body else body


def _retry_after(headers: Mapping[str, str]) -> float | None:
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
    return None
