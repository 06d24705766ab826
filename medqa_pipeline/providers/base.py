"""What every provider offers: it encodes a prompt, and either decodes one response or answers in process."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

from medqa_pipeline.config import ModelSettings
from medqa_pipeline.core.items import Question
from medqa_pipeline.core.prompts import MAIN_DRAW, ImageRef, Prompt
from medqa_pipeline.core.replies import Reply
from medqa_pipeline.prompting.retrieval import Index
from medqa_pipeline.providers.settings import ServedSettings
from medqa_pipeline.storage.digests import digest_of, request_sha256
from medqa_pipeline.storage.files import slug

# Gives the JSON value that stands for an image: the prefix, then its reference (to hash) or its base64 (to send).
ImageValue = Callable[[ImageRef, str], Any]
# Gives an image's bytes as they are to be sent. Raises RequestError if they no longer match their hash.
ImageBytes = Callable[[ImageRef], bytes]


class RequestError(Exception):
    """One request got no reply.

    `retry` and `rate_limit` may pass; `item` concerns this request alone; `rejected` is a refusal that may concern
    every request; `fatal` stops the model.
    """

    def __init__(
        self,
        kind: Literal["retry", "rate_limit", "item", "rejected", "fatal"],
        message: str,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after


@dataclass(frozen=True, slots=True)
class Request:
    """A prompt as one provider will send it. `content` is all that its hash covers."""

    sha256: str
    content: dict[str, Any]
    prompt: Prompt
    draw: str = MAIN_DRAW


class LocalResult(NamedTuple):
    """What a model in this process made of a request. `latency` counts from the start of the request's batch."""

    request: Request
    result: Reply | RequestError
    latency: float | None = None


def _image_reference(image: ImageRef, prefix: str) -> str:
    return f"{prefix}{image}"


S = TypeVar("S", bound=ModelSettings)


class Provider(ABC, Generic[S]):
    """Making one is cheap: it opens no connection and loads no weights."""

    Settings: type[S]
    max_image_bytes = 15_000_000

    def __init__(self, settings: S, revision: str | None = None, index: Index | None = None) -> None:
        self.settings, self.revision, self.index = settings, revision, index

    @classmethod
    def from_command_line(cls, base_url: str | None) -> dict[str, Any]:
        """The further settings of a model that is named as provider:model."""
        return {}

    @classmethod
    def current_revision(cls, settings: S, corpus: str | None = None) -> str | None:
        """What identifies the weights now, where we hold them. Raises ModelError if they cannot be found."""
        return None

    @property
    def place(self) -> str | None:
        """Where the model is, as request hashes name it."""
        return None

    @property
    def shelf(self) -> str:
        """The archive's folder for its replies."""
        who = [self.settings.provider, self.place, self.model_identity]
        return f"{slug(self.model_identity).partition('.')[0][:40]}-{digest_of(who)[:12]}"

    @abstractmethod
    def payload(self, prompt: Prompt, image: ImageValue) -> dict[str, Any]:
        """Everything that can change the reply, as JSON, and nothing that cannot."""

    def request(self, prompt: Prompt, draw: str = MAIN_DRAW) -> Request:
        content = {
            "provider": self.settings.provider,
            "endpoint": self.place,
            "model": self.model_identity,
            "revision": self.revision,
            "payload": self.payload(prompt, _image_reference),
        }
        return Request(request_sha256(content), content, prompt, draw)

    def fingerprint(self) -> str:
        """Names the model and its settings, whatever it is asked."""
        return self.request(Prompt.single("", Question("", (), ""))).sha256

    @property
    def model_identity(self) -> str:
        return self.settings.model


class LocalProvider(Provider[S]):
    """A model that answers in this process."""

    holds_weights = False
    """Two sets of weights may not fit in memory together, so such models take turns."""

    @abstractmethod
    def answer(self, requests: Iterable[Request], image: ImageBytes) -> Iterator[LocalResult]:
        """Yield each request's result as soon as it is known, in any order, reading only a bounded way ahead.

        Requests about one image arrive side by side. Raises ModelError if the model cannot run at all.
        """


class ServedProvider(Provider[ServedSettings]):
    """A model behind HTTP."""

    Settings = ServedSettings
    vendor: ClassVar[str]
    """How the vendor's own variables begin."""

    @classmethod
    def from_command_line(cls, base_url: str | None) -> dict[str, Any]:
        address, key = f"{cls.vendor}_BASE_URL", f"{cls.vendor}_API_KEY"
        if base_url or not os.environ.get(address):
            return {"base_url": base_url} if base_url else {}
        # The vendors' own clients send this key to this address; no other server is sent it unasked.
        return {"base_url": os.environ[address]} | ({"api_key_env": key} if os.environ.get(key) else {})

    @property
    def place(self) -> str:
        return self.settings.identity or self.endpoint

    @property
    @abstractmethod
    def endpoint(self) -> str:
        """The URL that requests are posted to."""

    @abstractmethod
    def key_variable(self) -> str | None:
        """The environment variable that holds the key, if the server needs one."""

    @abstractmethod
    def headers(self, key: str | None) -> dict[str, str]: ...

    @abstractmethod
    def decode(self, body: dict[str, Any]) -> Reply:
        """Read a successful response. Raises KeyError, TypeError or the like if it is not a reply."""
