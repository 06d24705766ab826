"""Small things that several services spell alike."""

import json
from typing import Any
from urllib.parse import urlsplit, urlunsplit

import orjson

from medqa_pipeline.core.endings import ending_of

TOP_LOGPROBS = 5


def join_url(base: str, path: str) -> str:
    """`base` with `path` at its end, of which it may already hold a part. Azure's query is kept."""
    url = urlsplit(base)
    start = url.path.rstrip("/").removesuffix(path).removesuffix(path[: path.rindex("/")])
    return urlunsplit(url._replace(path=start + path))


def parsed(text: str) -> Any:
    """None if it is not JSON."""
    try:
        body = orjson.loads(text)
    except orjson.JSONDecodeError:
        try:
            # Half of a surrogate pair, as a cut reply may end in, must not cost the whole reply.
            body = json.loads(json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace"))
        except (ValueError, RecursionError):
            return None
    return body[0] if isinstance(body, list) and body else body


def count(usage: Any, name: str) -> int | None:
    value = usage.get(name) if isinstance(usage, dict) else None
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**53 else None


def stated_in(body: dict[str, Any], text: str) -> dict[str, Any]:
    """The fields of a Reply that say who gave it, and how it ended."""
    finish, reason = ending_of(body, bool(text))
    ending = {"unfinished": reason} if finish in ("aborted", "unknown") else {"finish": finish}
    return {**ending, "served_model": str(body["model"]) if body.get("model") else None}


def logprobs_in(tokens: Any) -> list[dict[str, Any]] | None:
    """Each token with its rivals. A server's odd form of them must not cost the reply."""

    def plain(entry: Any) -> dict[str, Any]:
        # JSON has no infinity, so some servers write null; OpenAI writes -9999.
        logprob = -9999.0 if entry["logprob"] is None else float(entry["logprob"])
        return {"token": str(entry["token"]), "logprob": logprob}

    try:
        found = [plain(one) | {"top_logprobs": list(map(plain, one.get("top_logprobs") or ()))} for one in tokens]
    except (KeyError, TypeError, ValueError):
        return None
    return found or None
