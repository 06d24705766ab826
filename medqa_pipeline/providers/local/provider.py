"""The provider `transformers`. Importing it does not import torch; only answering does."""

import os
import threading
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.prompts import Prompt
from medqa_pipeline.providers.base import ImageBytes, ImageValue, LocalProvider, LocalResult, Request, RequestError
from medqa_pipeline.providers.local import weights
from medqa_pipeline.providers.local.settings import TransformersSettings

# transformers imports its parts lazily, which two threads cannot do at once.
_importing = threading.Lock()


class TransformersProvider(LocalProvider[TransformersSettings]):
    Settings = TransformersSettings
    holds_weights = True

    @classmethod
    def current_revision(cls, settings: TransformersSettings, corpus: str | None = None) -> str:
        return weights.revision_of(settings)

    @property
    def model_name(self) -> str:
        # The revision already says what a folder holds, so it may move or be renamed.
        return "folder" if weights.is_folder(self.settings.model) else self.settings.model

    def image_refusal(self) -> str | None:
        return self._lacks_images

    @cached_property
    def _lacks_images(self) -> str | None:
        """Why the model cannot take images, or None if it can. This needs neither the weights nor torch."""
        model, commit = self.settings.model, (self.revision or self.current_revision(self.settings)).split()[0]
        folder = weights.fetch_metadata(model, self.settings.revision, commit)
        if any((folder / name).is_file() for name in ("preprocessor_config.json", "processor_config.json")):
            return None
        return 'it has no image processor, so it reads only text. Set conditions = ["without_image"] for it.'

    def payload(self, prompt: Prompt, image: ImageValue) -> dict[str, Any]:
        settings = self.settings
        payload: dict[str, Any] = {"text": prompt.text, "dtype": settings.dtype}
        if system := prompt.system_message(settings.system):
            payload["system"] = system
        if prompt.images:
            payload["images"] = [image(reference, "") for reference in prompt.images]
            payload["image_splitting"] = settings.image_splitting
        # One message with its images first is said by `text` and `images` alone, and stored hashes rest on that.
        if prompt.messages != Prompt.single(prompt.text, prompt.question, prompt.images).messages:
            payload["messages"] = [
                {
                    "role": role,
                    "content": [part if isinstance(part, str) else {"image": image(part, "")} for part in parts],
                }
                for role, parts in prompt.messages
            ]
            del payload["text"]
        if settings.scores_options and prompt.question.options:
            return payload | {"method": "likelihood", "options": list(prompt.question.options)}
        if settings.temperature:
            payload |= {"temperature": settings.temperature, "seed": settings.seed}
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
        refused: list[LocalResult] = []

        def readable() -> Iterator[Request]:
            for request in requests:
                if request.prompt.images and self._lacks_images:
                    refused.append(LocalResult(request, RequestError("item", self._lacks_images)))
                else:
                    yield request

        yield from answer_all(self.settings, self.revision or self.current_revision(self.settings), readable(), image)
        yield from refused
