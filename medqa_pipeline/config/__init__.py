"""Internal. `medqa.toml`: what it may say, and how it is read."""

from medqa_pipeline.config.reading import config_path, load_config, parse_config
from medqa_pipeline.config.settings import BenchmarkSettings, Config, ModelSettings

__all__ = ["BenchmarkSettings", "Config", "ModelSettings", "config_path", "load_config", "parse_config"]
