"""The requests that wait to be sent, and their images' bytes."""

import hashlib
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.prompts import ImageRef
from medqa_pipeline.inputs.images import prepare
from medqa_pipeline.providers.base import Request, RequestError
from medqa_pipeline.storage.store import Store


class Pending(NamedTuple):
    """A request that is wanted. `source` is all that is needed to build it, which is put off to save memory."""

    request_sha256: str
    draw: str
    bucket: int
    input_tokens: int
    source: tuple[Any, ...]


@dataclass(frozen=True)
class Outgoing:
    waiting: deque[Pending]
    build: Callable[..., Request | None]
    store: Store
    images: Mapping[str, dict[str, Any]]

    def request(self, pending: Pending) -> Request:
        request = self.build(*pending.source)
        assert request is not None and request.sha256 == pending.request_sha256, "the plan is of other inputs"
        return request

    def image(self, ref: ImageRef) -> tuple[bytes, str]:
        """The bytes to send and their hash. They are checked as they are read, so changed bytes never leave."""
        recipe, prepared = self.images[ref.sha256]["prepared"]
        try:
            if recipe == ref.recipe and (prepared == ref.sha256 or self.store.has(prepared)):
                return self.store.read(prepared), prepared
            content = prepare(self.store.read(ref.sha256), ref.recipe)
        except InputError as error:
            raise RequestError("item", str(error)) from None
        return content, hashlib.sha256(content).hexdigest()
