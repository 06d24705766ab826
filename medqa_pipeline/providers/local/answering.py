"""Gathering requests into batches and answering them, in smaller batches if memory runs out."""

import time
from collections.abc import Iterable, Iterator
from itertools import groupby

from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.providers.base import ImageBytes, LocalResult, Request, RequestError
from medqa_pipeline.providers.local.encoding import Encoded, Encoder, share_their_images
from medqa_pipeline.providers.local.generation import generate, layout
from medqa_pipeline.providers.local.likelihood import score
from medqa_pipeline.providers.local.loading import load
from medqa_pipeline.providers.local.model import is_out_of_memory, release_memory
from medqa_pipeline.providers.local.settings import TransformersSettings

Results = Iterator[LocalResult]

_BATCH_SIZES = {"cpu": 8, "mps": 8, "cuda": 32}
# Text prompts are read this many batches ahead and sorted by length, so that little of a batch is padding.
_BATCHES_AHEAD = 8
# On an accelerator, fewer questions about an image gain less by sharing it than by joining a full batch.
_WORTH_SHARING = 4


def answer_all(
    settings: TransformersSettings, revision: str, requests: Iterable[Request], image: ImageBytes
) -> Results:
    answerer = None
    for group in _groups(requests, (settings.batch_size or max(_BATCH_SIZES.values())) * _BATCHES_AHEAD):
        answerer = answerer or _Answerer(settings, revision, image)
        yield from answerer.answer(group)
    if answerer:
        yield from answerer.answer_held()


def _groups(requests: Iterable[Request], most: int) -> Iterator[list[Request]]:
    """Yield runs of requests about the same images, and groups of the text requests between them."""
    texts: list[Request] = []
    pictured: list[Request] = []
    for request in requests:
        if request.prompt.images and pictured and request.prompt.images != pictured[0].prompt.images:
            yield pictured
            pictured = []
        group = pictured if request.prompt.images else texts
        group.append(request)
        if len(group) == most:
            yield group.copy()
            group.clear()
    yield from filter(None, [pictured, texts])


class _Answerer:
    def __init__(self, settings: TransformersSettings, revision: str, image: ImageBytes) -> None:
        self._model = load(settings, revision)
        self._encoder = Encoder(self._model, settings, image)
        self._max_tokens = settings.max_tokens
        self._batch_size = settings.batch_size or _BATCH_SIZES[self._model.network.device.type]
        self._held: list[Encoded] = []

    def answer(self, group: list[Request]) -> Results:
        prompts = []
        for request in group:
            try:
                prompts.append(self._encoder.encode(request))
            except RequestError as error:
                yield LocalResult(request, error)
            except ModelError:
                raise
            except Exception as error:  # Each processor fails in a way of its own.
                raise self._failure(error) from None
        prompts.sort(key=lambda encoded: len(encoded.tokens))
        yield from self._in_batches([encoded for encoded in prompts if encoded.options])
        generated = [encoded for encoded in prompts if not encoded.options]
        if self._awaits_other_images(generated):
            self._held += generated
        else:
            yield from self._in_batches(generated)
        if len(self._held) >= self._batch_size:
            yield from self.answer_held()

    def answer_held(self) -> Results:
        held, self._held = sorted(self._held, key=lambda encoded: (layout(encoded), len(encoded.tokens))), []
        for _, alike in groupby(held, layout):
            yield from self._in_batches(list(alike))

    def _awaits_other_images(self, prompts: list[Encoded]) -> bool:
        model = self._model
        if not prompts or not layout(prompts[0]) or not model.is_accelerated or not model.shortcuts.get("stack", True):
            return False
        return model.obeys_masks and not (len(prompts) >= _WORTH_SHARING and share_their_images(model, prompts))

    def _in_batches(self, prompts: list[Encoded]) -> Results:
        model = self._model
        while prompts:
            batch, started = prompts[: self._batch_size], time.monotonic()
            replies = score(model, batch) if batch[0].options else generate(model, batch, self._max_tokens)
            try:
                for encoded, reply in replies:
                    prompts = [other for other in prompts if other is not encoded]
                    yield LocalResult(encoded.request, reply, time.monotonic() - started)
                continue
            except ModelError:
                raise
            except Exception as error:  # So does each architecture.
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise self._failure(error) from None
            # Only outside the handler has the traceback let go of the failed batch's tensors.
            release_memory()
            self._batch_size = len(batch) // 2
            progress.notice(f"{model.name} ran out of memory, so batch_size is now {self._batch_size}.")

    def _failure(self, error: Exception) -> ModelError:
        name, device = self._model.name, self._model.network.device
        if is_out_of_memory(error):
            return ModelError(
                f"{name} ran out of memory on {device} with a single question\n"
                '  Set dtype = "bfloat16", image_splitting = false, a lower `max_image_side` or another `device`.'
            )
        cause = " ".join(str(error).split())[:400]
        return ModelError(
            f"{name} failed on {device}: {type(error).__name__}: {cause}\n"
            '  Try dtype = "float32" and batch_size = 1, or serve the model and use provider = "openai".'
        )
