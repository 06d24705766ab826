"""Telling a secret from a setting. Settings are stored with every reply, so they may hold none."""

import os
import re
from typing import Annotated, Any
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import AfterValidator

# A shorter key is a placeholder such as EMPTY, and blotting it out would damage replies.
SHORTEST_SECRET = 8
_NAME = re.compile(
    r"(api|access|secret|private|subscription|auth|functions?).?key|secret|passw|credential|authorization|cookie"
    r"|(api|access|auth|bearer|session|refresh|hf).?token$|^(x.)?(key|token|auth|sig|signature|bearer|jwt|pwd)$",
    re.IGNORECASE,
)
_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
_FORM = re.compile(r"\b(sk-|gsk_|xai-|hf_|AIza|ghp_|eyJ|Bearer )(?=[\w.-]*[\dA-Z])[\w.-]{12}|://[^/\s:]+:[^/\s]+@")


def secrets_in_environment() -> list[str]:
    values = (value.strip() for name, value in os.environ.items() if _VARIABLE.search(name))
    return [value for value in values if len(value) >= SHORTEST_SECRET]


def _is_secret(text: str) -> bool:
    return bool(_FORM.search(text)) or any(secret in text for secret in secrets_in_environment())


def secret_field(value: Any, path: str = "") -> str | None:
    """The path of the first field that seems to hold a secret, by its name or by its value."""
    if isinstance(value, str):
        return path if value and (_NAME.search(path.rpartition(".")[2]) or _is_secret(value)) else None
    named = [(f"{path}.{name}", inner) for name, inner in value.items()] if isinstance(value, dict) else []
    listed = [(path, inner) for inner in value] if isinstance(value, list) else []
    return next(filter(None, (secret_field(inner, place) for place, inner in named + listed)), None)


def address_has_secret(address: str) -> bool:
    """A parameter may have any name, so a value that is long and no version or plain word counts as a secret."""
    url = urlsplit(address)
    return _is_secret(unquote(address)) or any(
        _NAME.search(name)
        or ("version" not in name.lower() and not re.fullmatch(r".{0,7}|[a-z_-]{8,15}", value or name))
        for name, value in parse_qsl(f"{url.query}&{url.fragment}", keep_blank_values=True)
    )


def _header(value: str) -> str:
    if not re.fullmatch(r"[\w.-]+", value, re.ASCII):
        raise ValueError("write a name of letters, digits, dots and hyphens")
    return value


Header = Annotated[str, AfterValidator(_header)]
