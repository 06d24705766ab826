"""What all sections of the configuration share: their base class, validated kinds of value, and the check for secrets.

Settings are stored with every reply, so they may hold no secret.
"""

import os
import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import parse_qsl, unquote, urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo

from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.core.prompts import MAIN_DRAW

HUB_PREFIX = "hf://"
SAMPLE_PREFIX = "sample://"
HUB_SOURCE = re.compile(
    r"hf://datasets/(?P<repo>[\w.-]+/[\w.-]+)(?:@(?P<revision>refs/\w+/\w+|[^/]+))?(?:/(?P<path>.*))?"
)
# A shorter key is a placeholder such as EMPTY, and redacting it would damage replies.
SHORTEST_SECRET = 8
_NAME = re.compile(
    r"(api|access|secret|private|subscription|auth|functions?).?key|secret|passw|credential|authorization|cookie"
    r"|(api|access|auth|bearer|session|refresh|hf).?token$|^(x.)?(key|token|auth|sig|signature|bearer|jwt|pwd)$",
    re.IGNORECASE,
)
_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
_FORM = re.compile(r"\b(sk-|gsk_|xai-|hf_|AIza|ghp_|eyJ|Bearer )(?=[\w.-]*[\dA-Z])[\w.-]{12}|://[^/\s:]+:[^/\s]+@")


class Section(BaseModel):
    """The base of every section of the configuration: frozen, and with no unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @property
    def cache_key(self) -> object:
        return [type(self).__name__, self.model_dump(mode="json"), sorted(self.model_fields_set)]

    def as_written(self) -> dict[str, Any]:
        """Return the settings that were given, in a form that validates to an equal section."""
        return self.model_dump(mode="json", exclude_unset=True)


def unhashed(default: Any, **field: Any) -> Any:
    """Declare a model's setting that no request depends on, so that its replies still stand when it changes."""
    return Field(default, json_schema_extra={"incidental": True}, **field)


def config_folder(info: ValidationInfo) -> Path:
    """Return the folder that the configuration's paths are relative to."""
    return Path((info.context or {}).get("folder", Path.cwd()))


def night_label(label: str) -> str:
    if label == MAIN_DRAW or not re.fullmatch(r"\w[\w.:-]{0,59}", label):
        raise ConfigError(f"{label!r} cannot label a night\n  Use letters, digits and . : - _, and not the word main.")
    return label


def _absolute(value: str, info: ValidationInfo) -> str:
    return os.path.normpath(config_folder(info) / Path(value).expanduser())


def _source(value: str, info: ValidationInfo) -> str:
    if "://" not in value:
        return _absolute(value, info)
    if not value.startswith(SAMPLE_PREFIX) and not HUB_SOURCE.fullmatch(value):
        raise ValueError('write a folder, a file, or "hf://datasets/OWNER/NAME@REVISION"')
    return value


def _name(value: str) -> str:
    if not value.strip() or not value.isprintable() or len(value) > 150:
        raise ValueError("a name needs 1 to 150 printable characters")
    return value


def _variable(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", value) or re.search(r"(?=\w*[a-z])(?=\w*\d)[A-Za-z0-9]{24}", value):
        raise ValueError("write the name of an environment variable, not the secret that it holds")
    return value


def _address(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError('write an address such as "http://127.0.0.1:8000/v1"')
    secret = any(re.search("key|token|secret|sig|password", name, re.I) for name, _ in parse_qsl(parts.query))
    if secret or parts.username or parts.password:
        raise ValueError(
            "the address is stored with each reply, so it may hold no secret; use `api_key_env` or `query_env`"
        )
    return value


def _time_zone(value: str) -> str:
    try:
        ZoneInfo(value)
    except (KeyError, ValueError, OSError):
        raise ValueError('write a time zone such as "Europe/Madrid" or "UTC"') from None
    return value


def _digest(value: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", value):
        raise ValueError("write the 64 hexadecimal digits of a SHA-256")
    return value.lower()


Name = Annotated[str, AfterValidator(_name)]
AbsolutePath = Annotated[str, AfterValidator(_absolute)]
SourcePath = Annotated[str, AfterValidator(_source)]
Variable = Annotated[str, AfterValidator(_variable)]
Address = Annotated[str, AfterValidator(_address)]
TimeZone = Annotated[str, AfterValidator(_time_zone)]
Digest = Annotated[str, AfterValidator(_digest)]


def secrets_in_environment() -> list[str]:
    values = (value.strip() for name, value in os.environ.items() if _VARIABLE.search(name))
    return [value for value in values if len(value) >= SHORTEST_SECRET]


def _is_secret(text: str) -> bool:
    return bool(_FORM.search(text)) or any(secret in text for secret in secrets_in_environment())


def secret_field(value: Any, path: str = "") -> str | None:
    """Return the path of the first field that seems to hold a secret, by its name or by its value."""
    if isinstance(value, str):
        return path if value and (_NAME.search(path.rpartition(".")[2]) or _is_secret(value)) else None
    named = [(f"{path}.{name}", inner) for name, inner in value.items()] if isinstance(value, dict) else []
    listed = [(path, inner) for inner in value] if isinstance(value, list) else []
    return next(filter(None, (secret_field(inner, place) for place, inner in named + listed)), None)


def address_has_secret(address: str) -> bool:
    """Return whether a URL seems to hold a secret.

    Any long parameter counts, unless it is a version or a plain word.
    """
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
