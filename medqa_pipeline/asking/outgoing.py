"""The requests that wait to be sent, and their images' bytes."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from sys import intern
from typing import Any, NamedTuple

from medqa_pipeline.asking.selection import Draws
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import Question
from medqa_pipeline.core.prompts import MAIN_DRAW, ImageRef, Prompt, Trial
from medqa_pipeline.inputs.images import prepare
from medqa_pipeline.prompting.prompter import Picture
from medqa_pipeline.prompting.settings import PromptSettings
from medqa_pipeline.providers.base import Provider, Request, RequestError, ServedProvider
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.parquet import read_columns
from medqa_pipeline.storage.plans import question_digest
from medqa_pipeline.storage.store import Store

BUCKETS = 32


def estimated_tokens(text: str) -> int:
    return len(text.encode()) // 4 + 1


def planned_as(
    trial: Trial, question: Question, provider: Provider[Any], prompt: Prompt | None, pictures: Mapping[str, Picture]
) -> Row:
    """A row of a plan. Locks and shards go by bucket; questions on one image share theirs, so it is encoded once."""
    row = {
        "item_id": trial.item_id,
        "question": question_digest(question),
        "condition": trial.condition,
        "rotation": trial.rotation,
    }
    if prompt is None:
        return row
    sha256, images = provider.request(prompt).sha256, prompt.images
    system = provider.settings.system if isinstance(provider.settings, PromptSettings) else None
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
    """The plan's requests in these draws. Only the main draw is rotated."""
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
    """`pair` is the benchmark and the model that they are for. `has_replies` says that some of its plan is answered."""

    waiting: deque[Pending]
    provider: Provider[Any]
    prompt: Callable[[Pending], Prompt | None]
    store: Store
    pictures: Mapping[str, Picture]
    pair: tuple[str, str]
    has_replies: bool

    def request(self, pending: Pending) -> Request:
        prompt = self.prompt(pending)
        request = prompt and self.provider.request(prompt, pending.draw)
        assert request and request.sha256 == pending.request_sha256, "the plan is of other inputs"
        return self.provider.as_sent(request) if isinstance(self.provider, ServedProvider) else request

    def image(self, ref: ImageRef) -> tuple[bytes, str]:
        """The bytes to send and their hash. They are checked as they are read, so changed bytes never leave."""
        picture = self.pictures[ref.sha256]
        prepared = picture.prepared_sha256
        try:
            if picture.recipe == ref.recipe and (prepared == ref.sha256 or self.store.has(prepared)):
                return self.store.read(prepared), prepared
            content = prepare(self.store.read(ref.sha256), ref.recipe)
        except InputError as error:
            raise RequestError("item", str(error)) from None
        return content, hashlib.sha256(content).hexdigest()
