"""Traceable evaluation of language and vision models on medical question benchmarks.

The names exported here are the Python interface. Every submodule is internal, and may change in any release.
"""

from medqa_pipeline.api import RunResult, connect, nightly, run
from medqa_pipeline.core.errors import ConfigError, MedqaError
from medqa_pipeline.core.prompts import ModelInput

__all__ = ["ConfigError", "MedqaError", "ModelInput", "RunResult", "connect", "nightly", "run"]
