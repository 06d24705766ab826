"""The configuration that a command works on: a file's, with what the command line adds."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from medqa_pipeline.config.reading import config_path, load_config, parse_config
from medqa_pipeline.config.settings import Config
from medqa_pipeline.config.values import SAMPLE_PREFIX
from medqa_pipeline.core.errors import ConfigError, unknown
from medqa_pipeline.providers import PROVIDERS

DEMO_FOLDER = Path("data", "demo")


def stored_config(given: str | Path | None) -> Config:
    """For reading results. Without a file, those of a run that had none, or else the demo's."""
    if path := config_path(given):
        return load_config(path)
    config, demo = parse_config({}, Path.cwd(), ""), (DEMO_FOLDER / "medqa.toml").absolute()
    return load_config(demo) if demo.exists() and not Path(config.data_dir, "archive").exists() else config


def chosen_config(
    given: str | Path | None,
    benchmarks: Sequence[str],
    models: Sequence[str],
    built_in: Collection[str],
    base_url: str | None = None,
    source: str | None = None,
) -> Config:
    """The file's settings, with any built-in benchmark and any `provider:model` that is named and that it lacks."""
    path = config_path(given)
    config = load_config(path) if path else parse_config({}, Path.cwd(), "")
    written: dict[str, Any] = config.as_written() | {"data_dir": config.data_dir}
    if path is None and not benchmarks:
        raise ConfigError(
            f"there is no medqa.toml in {Path.cwd()}\n  Write one with `medqa init`, or name what to run: "
            "medqa run --benchmark head-qa --model baseline:longest"
        )
    new_benchmarks = [name for name in benchmarks if name not in config.benchmarks]
    new_models = [name for name in models if name not in config.models]
    if source and (len(benchmarks) != 1 or not new_benchmarks):
        raise ConfigError("--source goes with one --benchmark that the configuration lacks\n  Else set `source` there.")
    if base_url and not new_models:
        raise ConfigError("--base-url goes with --model provider:model\n  For a configured model, set `base_url`.")
    for name in new_benchmarks:
        if name not in built_in and not source:
            raise unknown("benchmark", name, [*config.benchmarks, *built_in], "Your own table needs --source FILE.")
        if config.benchmarks and all((b.source or "").startswith(SAMPLE_PREFIX) for b in config.benchmarks.values()):
            raise ConfigError(f"{path} is the demo's, whose results stay apart\n  Run {name} from another folder.")
        own = ({} if name in built_in else {"format": "table"}) | ({"source": source} if source else {})
        written.setdefault("benchmarks", {})[name] = own
    for name in new_models:
        if ":" not in name:
            raise unknown("model", name, config.models, "Or write provider:model, as in openai:gpt-4o.")
        written.setdefault("models", {})[name] = _model(name, base_url)
    return parse_config(written, Path.cwd(), "the command line")


def _model(name: str, base_url: str | None) -> dict[str, Any]:
    provider, _, model = name.partition(":")
    own = PROVIDERS[provider].from_command_line(base_url) if provider in PROVIDERS else {}
    return {"provider": provider, "model": model} | own
