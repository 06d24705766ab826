"""The requests that wait to be sent, and encoding them with their images."""

import asyncio
import hashlib
from base64 import b64encode
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from sys import intern
from typing import Any, NamedTuple

import orjson

from medqa_pipeline.asking.selection import Draws
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import Question
from medqa_pipeline.core.prompts import MAIN_DRAW, ImageRef, Prompt, Trial
from medqa_pipeline.inputs.images import ORIGINAL, prepare
from medqa_pipeline.prompting.prompter import PreparedImage
from medqa_pipeline.providers.base import Provider, Request, RequestError
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.parquet import read_columns
from medqa_pipeline.storage.plans import question_digest
from medqa_pipeline.storage.store import Store

BUCKETS = 32
# Formats that some servers cannot read: llama.cpp reads no WebP, and Ollama no GIF.
RARE_FORMATS = ("image/webp", "image/gif")
_IMAGES_KEPT = 16


def estimated_tokens(text: str) -> int:
    return len(text.encode()) // 4 + 1


def plan_row(
    trial: Trial,
    question: Question,
    provider: Provider[Any],
    prompt: Prompt | None,
    pictures: Mapping[str, PreparedImage],
) -> Row:
    """Return a row of a plan.

    Locks and shards go by bucket; questions on one image share theirs, so it is encoded once.
    """
    row = {
        "item_id": trial.item_id,
        "question": question_digest(question),
        "condition": trial.condition,
        "rotation": trial.rotation,
    }
    if prompt is None:
        return row
    sha256, images = provider.request(prompt).sha256, prompt.images
    system = provider.settings.system_message
    return row | {
        "request_sha256": sha256,
        "bucket": int((images[-1].sha256 if images else sha256)[:4], 16) % BUCKETS,
        "input_tokens": estimated_tokens(prompt.text + (system or ""))
        + sum([pictures[ref.sha256].tokens for ref in images]),
    }


class Pending(NamedTuple):
    """A request that is wanted. It is built only when its turn comes, to save memory.

    Requests with the same `prefix` begin alike, so one is answered first, and the server's cache serves the others.
    """

    request_sha256: str
    trial: Trial
    bucket: int
    input_tokens: int
    prefix: str | None = None

    @property
    def draw(self) -> str:
        return self.trial.draw

    @property
    def key(self) -> tuple[str, str]:
        return self.request_sha256, self.trial.draw


def pending_in(plan: Path, draws: Draws) -> Iterator[Pending]:
    """Yield the plan's requests in these draws. Only the main draw is rotated."""
    columns = read_columns(plan, "item_id", "condition", "rotation", "request_sha256", "bucket", "input_tokens")
    for draw, items in draws.items():
        for item_id, condition, rotation, sha256, bucket, tokens in zip(*columns, strict=True):
            if sha256 and (items is None or item_id in items) and (draw == MAIN_DRAW or not rotation):
                yield Pending(sha256, Trial(item_id, intern(condition), rotation, draw), bucket, tokens)


class Shard(NamedTuple):
    """One of the equal parts that a cluster splits a model's requests into."""

    number: int = 0
    of: int = 1

    def holds(self, pending: Pending) -> bool:
        return pending.bucket % self.of == self.number


@dataclass(frozen=True)
class Outgoing:
    """The queue of one model's requests, and the means to build them.

    `pair` is the benchmark and the model that they are for. `has_replies` is true if some of its plan is answered.
    """

    waiting: deque[Pending]
    provider: Provider[Any]
    prompt: Callable[[Pending], Prompt | None]
    store: Store
    pictures: Mapping[str, PreparedImage]
    pair: tuple[str, str]
    has_replies: bool

    def request(self, pending: Pending) -> Request:
        prompt = self.prompt(pending)
        request = prompt and self.provider.request(prompt, pending.draw)
        assert request is not None
        assert request.sha256 == pending.request_sha256, "the plan is of other inputs"
        return self.provider.as_sent(request)

    def image(self, ref: ImageRef) -> tuple[bytes, str]:
        """Return the bytes to send and their hash.

        They are checked as they are read, so changed bytes are never sent.
        """
        picture = self.pictures[ref.sha256]
        prepared = picture.prepared_sha256
        try:
            if picture.recipe == ref.recipe and (prepared == ref.sha256 or self.store.has(prepared)):
                return self.store.read(prepared), prepared
            content = prepare(self.store.read(ref.sha256), ref.recipe)
        except InputError as error:
            raise RequestError("item", str(error)) from None
        return content, hashlib.sha256(content).hexdigest()


class Bodies:
    """Encodes requests for posting, and caches the last few images in Base64."""

    def __init__(self, outgoing: Outgoing) -> None:
        self._outgoing = outgoing
        self._encoded: OrderedDict[tuple[ImageRef, bool], tuple[bytes, str]] = OrderedDict()

    async def encode(self, request: Request) -> tuple[bytes, list[str]]:
        """Return the body, and the hashes of the images in it."""
        payload, images = await self.payload(request)
        return orjson.dumps(payload | request.overrides), images

    async def payload(self, request: Request, as_png: bool = False) -> tuple[dict[str, Any], list[str]]:
        """Return the payload with its images' bytes, and their hashes. With `as_png`, WebP and GIF are converted."""
        if not request.prompt.images:
            return request.content["payload"], []
        images = {
            ref: await self._image(ref, as_png and ref.media_type in RARE_FORMATS) for ref in request.prompt.images
        }

        def spliced(ref: ImageRef, prefix: str) -> orjson.Fragment:
            prefix = (
                prefix.replace(ref.media_type, "image/png") if as_png and ref.media_type in RARE_FORMATS else prefix
            )
            # Base64 needs no escaping, so it is not scanned again for each question.
            return orjson.Fragment(b'"%b%b"' % (prefix.encode(), images[ref][0]))

        return self._outgoing.provider.payload(request.prompt, spliced), [
            images[ref][1] for ref in request.prompt.images
        ]

    async def _image(self, ref: ImageRef, as_png: bool) -> tuple[bytes, str]:
        if (ref, as_png) not in self._encoded:
            load = self._outgoing.image
            content, sha256 = load(ref) if ref.recipe == ORIGINAL else await asyncio.to_thread(load, ref)
            if as_png:
                content = await asyncio.to_thread(prepare, content, "v1:png")
                sha256 = hashlib.sha256(content).hexdigest()
            self._encoded[ref, as_png] = b64encode(content), sha256
            if len(self._encoded) > _IMAGES_KEPT:
                self._encoded.popitem(last=False)
        return self._encoded[ref, as_png]
