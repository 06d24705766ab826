"""Finding and reading the configuration, with errors that name the key."""

import difflib
import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from medqa_pipeline.config import settings
from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.errors import ConfigError

_DEEPEST = 64
_SETTINGS = {
    "benchmarks": list(BenchmarkSettings.model_fields),
    "models": list({name: None for kind in settings.MODEL_SETTINGS.values() for name in kind.model_fields}),
    "protocols": list(settings.Protocol.model_fields),
    "nightly": list(settings.NightlySettings.model_fields),
    "cluster": list(settings.ClusterSettings.model_fields),
    "report": list(settings.ReportSettings.model_fields),
}


def config_path(given: str | Path | None = None) -> Path | None:
    """Return the file named by the caller or by MEDQA_CONFIG, else `medqa.toml` if this folder has one."""
    if named := given or os.environ.get("MEDQA_CONFIG"):
        return Path(named).absolute()
    default = Path("medqa.toml").absolute()
    return default if default.exists() else None


def load_config(path: Path) -> Config:
    try:
        data = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}\n  `medqa init` writes a configuration to start from.") from None
    except UnicodeError:
        raise ConfigError(f"{path} is not UTF-8 text\n  Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}\n  Correct that line.") from None
    except RecursionError:
        raise _too_deep(str(path)) from None
    except ValueError:
        raise ConfigError(f"{path} holds a number with thousands of digits\n  Correct it.") from None
    return parse_config(data, path.parent, str(path))


def parse_config(data: dict[str, Any], folder: Path, origin: str) -> Config:
    _refuse_excess(data, origin)
    try:
        return Config.model_validate(data, context={"folder": folder})
    except ValidationError as error:
        # Pydantic's own message quotes the values, and one of them may be a secret in the wrong place.
        problems = dict.fromkeys(_describe(problem) for problem in error.errors())
        raise ConfigError("\n  ".join([f"{origin} cannot be used:", *problems])) from None


def _too_deep(origin: str) -> ConfigError:
    return ConfigError(f"{origin} nests lists or tables too deeply\n  The limit is {_DEEPEST} levels.")


def _refuse_excess(value: Any, origin: str, keys: tuple[str, ...] = ()) -> None:
    """Raise ConfigError for nesting or numbers beyond what JSON readers take, since settings are stored as JSON."""
    if len(keys) > _DEEPEST:
        raise _too_deep(origin)
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise ConfigError(f"{origin}: {'.'.join(keys)} holds a number that is too large\n  The limit is 64 bits.")
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, own in inner:
        _refuse_excess(own, origin, (*keys, str(key)))


def _describe(problem: ErrorDetails) -> str:
    keys = [str(key) for key in problem["loc"] if "[" not in str(key) and key not in ("int", "float", "str")]
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "missing":
        message = "this setting is required"
    elif problem["type"] == "extra_forbidden":
        known = _SETTINGS.get(keys[0], []) if len(keys) > 1 else list(Config.model_fields)
        close = difflib.get_close_matches(keys[-1], known, n=1)
        message = "unknown setting; " + (f"did you mean `{close[0]}`?" if close else f"known are {', '.join(known)}")
    return f"{'.'.join(keys)}: {message}" if keys else message
