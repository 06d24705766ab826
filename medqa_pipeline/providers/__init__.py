"""Internal. One file for each provider. Each is imported when it is first used."""

from importlib import import_module

from medqa_pipeline.providers.base import Provider

_CLASSES = {
    "openai": ("openai", "OpenAiProvider"),
    "anthropic": ("anthropic", "AnthropicProvider"),
    "transformers": ("local", "TransformersProvider"),
    "baseline": ("baseline", "BaselineProvider"),
}


def provider_class(name: str) -> type[Provider]:
    module, kind = _CLASSES[name]
    found: type[Provider] = getattr(import_module(f"{__name__}.{module}"), kind)
    return found
