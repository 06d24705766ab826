"""The HEAD-QA paper's baselines: random, blind-n, longest and retrieval."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Self

from pydantic import Field, model_validator

from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.config.values import AbsolutePath
from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.core.prompts import Prompt
from medqa_pipeline.core.replies import Reply
from medqa_pipeline.providers.base import ImageBytes, ImageValue, LocalProvider, LocalResult, Request


class BaselineSettings(ModelSettings):
    seed: int = Field(0, description="The seed of `random`.")
    corpus: AbsolutePath | None = Field(None, description="What `retrieval` searches.")

    @model_validator(mode="after")
    def _is_a_baseline(self) -> Self:
        if not re.fullmatch(r"random|longest|retrieval|blind-([1-9]|10)", self.model):
            raise ValueError("the baselines are random, longest, blind-1 to blind-10 and retrieval")
        if (self.model == "retrieval") != (self.corpus is not None):
            raise ValueError("the `retrieval` baseline, and no other, needs a `corpus`")
        return self

    @property
    def retrieves_from(self) -> str | None:
        return self.corpus


class BaselineProvider(LocalProvider[BaselineSettings]):
    Settings = BaselineSettings

    @classmethod
    def current_revision(cls, settings: BaselineSettings, corpus: str | None = None) -> str | None:
        """Return the corpus's hash, which is to `retrieval` what weights are to a model."""
        return corpus

    def payload(self, prompt: Prompt, image: ImageValue) -> dict[str, Any]:
        return {
            "question": prompt.question.text,
            "options": prompt.question.options,
            "images": [image(ref, "") for ref in prompt.images],
            "seed": self.settings.seed,
        }

    def answer(self, requests: Iterable[Request], image: ImageBytes) -> Iterator[LocalResult]:
        for request in requests:
            picked = self._pick(request) if request.prompt.question.options else None
            yield LocalResult(request, Reply("" if picked is None else LETTERS[picked]))

    def _pick(self, request: Request) -> int | None:
        """Return the index of the chosen option, or None to leave the question unanswered."""
        model, question = self.settings.model, request.prompt.question
        options = question.options
        if model == "random":
            # The hash covers the seed, and does not depend on the order of asking.
            return int(request.sha256, 16) % len(options)
        if model == "longest":
            return options.index(max(options, key=len))
        if self.index is not None:
            scores = [self.index.best_score(f"{question.text} {option}") for option in options]
            return scores.index(max(scores)) if max(scores) > 0 else None
        position = int(model.removeprefix("blind-")) - 1
        return position if position < len(options) else None
