"""Kinds of value that settings share: names, paths and addresses."""

import os
import re
from pathlib import Path
from typing import Annotated
from urllib.parse import parse_qsl, urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, ValidationInfo

from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.core.prompts import MAIN_DRAW

HUB_PREFIX = "hf://"
SAMPLE_PREFIX = "sample://"
HUB_SOURCE = re.compile(
    r"hf://datasets/(?P<repo>[\w.-]+/[\w.-]+)(?:@(?P<revision>refs/\w+/\w+|[^/]+))?(?:/(?P<path>.*))?"
)


def folder_of(info: ValidationInfo) -> Path:
    """The folder that the configuration's paths are relative to."""
    return Path((info.context or {}).get("folder", Path.cwd()))


def night_label(label: str) -> str:
    if label == MAIN_DRAW or not re.fullmatch(r"\w[\w.:-]{0,59}", label):
        raise ConfigError(f"{label!r} cannot label a night\n  Use letters, digits and . : - _, and not the word main.")
    return label


def _absolute(value: str, info: ValidationInfo) -> str:
    return os.path.normpath(folder_of(info) / Path(value).expanduser())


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
Place = Annotated[str, AfterValidator(_absolute)]
Source = Annotated[str, AfterValidator(_source)]
Variable = Annotated[str, AfterValidator(_variable)]
Address = Annotated[str, AfterValidator(_address)]
TimeZone = Annotated[str, AfterValidator(_time_zone)]
Digest = Annotated[str, AfterValidator(_digest)]
