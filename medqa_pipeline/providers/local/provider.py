"""What identifies a local model's request, and the way in to the code that needs torch."""

import os
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.prompts import Prompt
from medqa_pipeline.providers.base import ImageBytes, ImageValue, LocalProvider, LocalResult, Request
from medqa_pipeline.providers.local import weights
from medqa_pipeline.providers.local.settings import TransformersSettings

# transformers imports its parts lazily, which two threads cannot do at once.
_importing = threading.Lock()


class TransformersProvider(LocalProvider[TransformersSettings]):
    Settings = TransformersSettings
    holds_weights = True

    @classmethod
    def current_revision(cls, settings: TransformersSettings, corpus: str | None = None) -> str:
        if weights.is_folder(settings.model):
            return weights.folder_digest(Path(settings.model))
        return weights.hub_commit(settings.model, settings.revision)

    @property
    def model_identity(self) -> str:
        # The revision already says what a folder holds, so it may move or be renamed.
        return "folder" if weights.is_folder(self.settings.model) else self.settings.model

    def payload(self, prompt: Prompt, image: ImageValue) -> dict[str, Any]:
        settings = self.settings
        payload: dict[str, Any] = {"text": prompt.text, "dtype": settings.dtype}
        if settings.system:
            payload["system"] = settings.system
        if prompt.images:
            payload["images"] = [image(reference, "") for reference in prompt.images]
            payload["image_splitting"] = settings.image_splitting
        if settings.method == "likelihood" and prompt.question.options:
            return payload | {"method": "likelihood", "options": list(prompt.question.options)}
        return payload | {"method": "generate", "max_tokens": settings.max_tokens}

    def answer(self, requests: Iterable[Request], image: ImageBytes) -> Iterator[LocalResult]:
        # Kernels from the Hub are remote code too. Loading also refuses them, in case transformers is imported already.
        os.environ.setdefault("USE_HUB_KERNELS", "NO")
        os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
        try:
            with _importing:
                from medqa_pipeline.providers.local.answering import answer_all
        except ImportError as error:
            raise ModelError(
                f"{self.settings.model} needs torch and transformers: {error}\n"
                '  Install the extra `local`: run `pip install ".[local]"` in a checkout of medqa-pipeline.'
            ) from None
        yield from answer_all(self.settings, self.revision or self.current_revision(self.settings), requests, image)
