"""`medqa.toml`: what it may say, and how it is read."""

from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.config.models import ModelSettings

__all__ = ["BenchmarkSettings", "ModelSettings"]
