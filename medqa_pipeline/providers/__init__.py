"""Providers: one module for each kind of model, with its settings and what it can do."""

from typing import Any

from medqa_pipeline.providers.anthropic import AnthropicProvider
from medqa_pipeline.providers.base import Provider
from medqa_pipeline.providers.baseline import BaselineProvider
from medqa_pipeline.providers.local import TransformersProvider
from medqa_pipeline.providers.openai import OpenAiProvider
from medqa_pipeline.providers.python import PythonProvider

PROVIDERS: dict[str, type[Provider[Any]]] = {
    "openai": OpenAiProvider,
    "anthropic": AnthropicProvider,
    "transformers": TransformersProvider,
    "python": PythonProvider,
    "baseline": BaselineProvider,
}
