"""Internal. `medqa.toml`: what it may say, and how it is read."""

from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.config.reading import config_path, load_config, parse_config
from medqa_pipeline.config.settings import Config

__all__ = ["BenchmarkSettings", "Config", "ModelSettings", "config_path", "load_config", "parse_config"]
