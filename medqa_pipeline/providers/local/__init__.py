"""Models that run in this process, through transformers. Only answering imports torch."""

from medqa_pipeline.providers.local.provider import TransformersProvider

__all__ = ["TransformersProvider"]
