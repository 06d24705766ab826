"""The configuration that a command works on: a file's or a mapping's, with what the command line adds."""

import os
import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from medqa_pipeline.config.reading import config_path, load_config, parse_config
from medqa_pipeline.config.settings import MODEL_SETTINGS, Config
from medqa_pipeline.config.values import SAMPLE_PREFIX
from medqa_pipeline.core.errors import ConfigError, unknown
from medqa_pipeline.providers import PROVIDERS
from medqa_pipeline.providers.python import Function, with_functions

DEMO_FOLDER = Path("data", "demo")
Given = str | os.PathLike[str] | Mapping[str, Any] | None


def stored_config(given: Given) -> Config:
    """Return the configuration to read results with.

    Without a file: that of a run that had none, or else the demo's.
    """
    if config := _config(given):
        return config
    config, demo = parse_config({}, Path.cwd(), ""), (DEMO_FOLDER / "medqa.toml").absolute()
    return load_config(demo) if demo.exists() and not Path(config.data_dir, "archive").exists() else config


def webhook_variable(given: Given) -> str | None:
    """Return `nightly.webhook_env`, even from a configuration that is otherwise broken."""
    if isinstance(given, Mapping):
        nightly = given.get("nightly")
        return str(nightly["webhook_env"]) if isinstance(nightly, Mapping) and nightly.get("webhook_env") else None
    path = config_path(os.fspath(given) if isinstance(given, str | os.PathLike) else None)
    text = path.read_text(errors="replace") if path and os.access(path, os.R_OK) and path.is_file() else ""
    stated = re.search(r"""^[^#\n]*\bwebhook_env["']?\s*=\s*["'](\w+)""", text, re.MULTILINE)
    return stated[1] if stated else None


def _config(given: Given) -> Config | None:
    if isinstance(given, Mapping):
        try:
            written = _plain(given)
        except RecursionError:
            raise ConfigError("the configuration holds itself\n  Pass plain dicts and lists.") from None
        if isinstance(written.get("models"), dict):
            written["models"] = with_functions(written["models"])
        return parse_config(written, Path.cwd(), "the configuration")
    if given is not None and not isinstance(given, str | os.PathLike):
        raise ConfigError(f"a {type(given).__name__} is no configuration\n  Pass the path of a medqa.toml, or a dict.")
    path = config_path(os.fspath(given) if given else None)
    return load_config(path) if path else None


def _plain(value: Any) -> Any:
    """Convert mappings, tuples and paths to what TOML would have given."""
    if isinstance(value, Mapping):
        return {name: _plain(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def chosen_config(
    given: Given,
    benchmarks: Sequence[str],
    models: Sequence[str],
    built_in: Collection[str],
    base_url: str | None = None,
    source: str | None = None,
    assignments: Sequence[str] = (),
    functions: Mapping[str, Function] | None = None,
    judge: str | None = None,
) -> Config:
    """Return the configuration, plus any named built-in benchmark, `provider:model` or function that it lacks.

    Each of `assignments` is SETTING=VALUE, for every one of `models`. `judge` replaces the judge of the benchmarks that
    are named, or else of all.
    """
    config = _config(given)
    if config is None and not benchmarks:
        raise ConfigError(
            f"there is no medqa.toml in {Path.cwd()}\n  Write one with `medqa init`, or name what to run: "
            "medqa run --benchmark head-qa --model baseline:longest"
        )
    config = config or parse_config({}, Path.cwd(), "")
    written: dict[str, Any] = config.as_written() | {"data_dir": config.data_dir}
    _add_benchmarks(config, written, benchmarks, built_in, source)
    sections = written["models"] = written.get("models", {})
    if taken := sorted(sections.keys() & (functions or {}).keys()):
        raise ConfigError(f"{taken[0]} names both a function and a configured model\n  Rename one of them.")
    sections |= with_functions(functions or {})
    named = [config.split(name) for name in models]
    if base_url and all(name in sections for name in (*(base for base, _ in named), *filter(None, [judge]))):
        raise ConfigError("--base-url goes with --model provider:model\n  For a configured model, set `base_url`.")
    # A judge on the models' server takes their key.
    keys = [one for one in assignments if base_url and judge and one.startswith("api_key_env=")]
    if len(assignments) > len(keys) and not models:
        raise ConfigError("--set and --api-key-env go with --model\n  Name the model that they are for.")
    for base, protocol in named:
        own = sections[base] = sections.get(base) or _model(config, base, base_url)
        for assignment in assignments:
            _assign(own, assignment)
        if protocol and protocol not in own.setdefault("protocols", []):
            own["protocols"].append(protocol)
    if judge and judge not in sections:
        sections[judge] = _model(config, judge, base_url) | {"benchmarks": []}
        for assignment in keys:
            _assign(sections[judge], assignment)
    for name in (benchmarks or config.benchmarks) if judge else ():
        written["benchmarks"][name] |= {"judge": judge, "judge_from_command": True}
    return parse_config(written, Path.cwd(), "the command line")


def _add_benchmarks(
    config: Config, written: dict[str, Any], names: Sequence[str], built_in: Collection[str], source: str | None
) -> None:
    new = [name for name in names if name not in config.benchmarks]
    if source and (len(names) != 1 or not new):
        raise ConfigError("--source goes with one --benchmark that the configuration lacks\n  Else set `source` there.")
    for name in new:
        if name not in built_in and not source:
            raise unknown("benchmark", name, [*config.benchmarks, *built_in], "Your own table needs --source FILE.")
        if config.benchmarks and all((b.source or "").startswith(SAMPLE_PREFIX) for b in config.benchmarks.values()):
            raise ConfigError(
                f"this configuration is the demo's, whose results stay apart\n  Run {name} from another folder."
            )
        own = ({} if name in built_in else {"format": "table"}) | ({"source": source} if source else {})
        written.setdefault("benchmarks", {})[name] = own


def _model(config: Config, name: str, base_url: str | None) -> dict[str, Any]:
    if ":" not in name:
        raise unknown("model", name, config.models, "Or write provider:model, as in baseline:longest.")
    provider, _, model = name.partition(":")
    section, kind = {"provider": provider, "model": model}, PROVIDERS.get(provider)
    if kind is None:
        return section
    return section | kind.from_command_line(base_url)


def _assign(section: dict[str, Any], assignment: str) -> None:
    """Apply one SETTING=VALUE. The value is read as TOML, unless that fails or the setting takes only text."""
    path, equals, text = assignment.partition("=")
    *tables, name = path.strip().split(".")
    if not equals or not name:
        raise ConfigError("--set takes SETTING=VALUE\n  For example: --set max_tokens=8000 --set extra.seed=1")
    kind = MODEL_SETTINGS.get(section["provider"])
    field = kind.model_fields.get(name) if kind and not tables else None
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        value = text
    if field and field.annotation in (str, str | None) and not isinstance(value, str):
        value = text
    for table in tables:
        if not isinstance(section := section.setdefault(table, {}), dict):
            raise ConfigError(f"--set {path}: `{table}` is no table\n  Set it as a whole.")
    section[name] = value
