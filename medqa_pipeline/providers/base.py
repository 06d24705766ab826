"""What every provider offers: it encodes a prompt, and either decodes one response or answers in process."""

import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

from medqa_pipeline.config import ModelSettings
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.items import Question
from medqa_pipeline.core.prompts import MAIN_DRAW, ImageRef, Prompt
from medqa_pipeline.core.replies import OLD_DEFAULT_TOKENS, TOKEN_FIELDS, ModelIdentity, Reply, seed_fields
from medqa_pipeline.prompting.retrieval import CorpusIndex
from medqa_pipeline.providers.batches import BatchService
from medqa_pipeline.providers.settings import ServedSettings
from medqa_pipeline.storage.digests import digest_of, request_sha256
from medqa_pipeline.storage.files import slug
from medqa_pipeline.storage.history import History

# Gives the JSON value that stands for an image: the prefix, then its reference (to hash) or its base64 (to send).
ImageValue = Callable[[ImageRef, str], Any]
# Gives an image's bytes as they are to be sent. Raises RequestError if they no longer match their hash.
ImageBytes = Callable[[ImageRef], bytes]


Fault = Literal["unreachable", "unavailable", "retry", "aborted", "rate_limit", "item", "image", "rejected", "fatal"]


class StatedLimits(NamedTuple):
    """What a refusal that concerns `max_tokens` says of the server's limits, in tokens.

    `exceeds_quota` if the request alone is over the quota, so that waiting cannot help.
    """

    window: int | None = None
    prompt: int | None = None
    cap: int | None = None
    quota: int | None = None
    exceeds_quota: bool = False


class AccessError(ModelError):
    """A fault of the key, the credit or the connection, which stops a model on every benchmark.

    `summary` holds none of the server's text, which may quote a question.
    """

    def __init__(self, message: str, summary: str) -> None:
        super().__init__(message)
        self.summary = summary


class RequestError(Exception):
    """One request got no reply.

    The first five kinds of `Fault` are transient, and the first two mean that the server is down. `item` and `image`
    concern this request alone, and `rejected` may concern every request. `fatal` stops the model on this benchmark, and
    on all others if `access` describes a fault of the key or the credit.

    `billed` is true if the request may cost money all the same, or is a partial reply with its token counts. `instead`
    holds the settings to use if one of our defaults was refused.
    """

    def __init__(
        self,
        kind: Fault,
        message: str,
        retry_after: float | None = None,
        billed: bool | Reply = False,
        instead: dict[str, Any] | None = None,
        limits: StatedLimits | None = None,
        access: str | None = None,
    ) -> None:
        super().__init__(message)
        self.kind, self.retry_after, self.billed, self.instead = kind, retry_after, billed, instead
        self.limits, self.access = limits, access

    @property
    def is_transient(self) -> bool:
        return self.kind not in ("item", "image", "rejected", "fatal")


@dataclass(frozen=True, slots=True)
class Request:
    """A prompt as one provider will send it. `content` is all that its hash covers.

    `overrides` are the fields that are sent over its payload: the fitted token limit, the draw's seed and `store`.
    """

    sha256: str
    content: dict[str, Any]
    prompt: Prompt
    draw: str = MAIN_DRAW
    overrides: dict[str, Any] = field(default_factory=dict)


class LocalResult(NamedTuple):
    """An in-process model's reply or error. `latency` counts from the start of the request's batch."""

    request: Request
    result: Reply | RequestError
    latency: float | None = None


def _image_reference(image: ImageRef, prefix: str) -> str:
    return f"{prefix}{image}"


S = TypeVar("S", bound=ModelSettings)


class Provider(ABC, Generic[S]):
    """Turns prompts into requests for one model. Creating one opens no connection and loads no weights."""

    Settings: type[S]
    max_image_bytes = 15_000_000

    def __init__(self, settings: S, revision: str | None = None, index: CorpusIndex | None = None) -> None:
        self.settings, self.revision, self.index = settings, revision, index
        self.in_effect = settings
        """The settings, less any default that the server has rejected."""

    def adapted(self, history: History) -> Self:
        """Return a copy without the default settings that its server is known to reject."""
        return self

    @classmethod
    def from_command_line(cls, base_url: str | None) -> dict[str, Any]:
        """Return the further settings of a model that is named as provider:model."""
        return {}

    @classmethod
    def current_revision(cls, settings: S, corpus: str | None = None) -> str | None:
        """Return the commit or hash of the weights, if we load them. Raises ModelError if they cannot be found."""
        return None

    @property
    def place(self) -> str | None:
        """Where the model is, as request hashes name it."""
        return None

    @property
    def identity(self) -> ModelIdentity:
        """The model and its settings, whatever it is asked."""
        who = [self.settings.provider, self.place, self.model_name]
        folder = f"{slug(self.model_name).partition('.')[0][:40]}-{digest_of(who)[:12]}"
        return ModelIdentity(folder, self.request(Prompt.single("", Question("", (), ""))).sha256[:16])

    @property
    def cache_key(self) -> object:
        return [self.settings, self.in_effect, self.revision, self.index]

    @abstractmethod
    def payload(self, prompt: Prompt, image: ImageValue) -> dict[str, Any]:
        """Return, as JSON, everything that can change the reply and nothing that cannot."""

    def request(self, prompt: Prompt, draw: str = MAIN_DRAW) -> Request:
        content = {
            "provider": self.settings.provider,
            "endpoint": self.place,
            "model": self.model_name,
            "revision": self.revision,
            "payload": self.payload(prompt, _image_reference),
        }
        return Request(request_sha256(content), content, prompt, draw)

    def as_sent(self, request: Request, max_tokens: int | None = None) -> Request:
        """Return the request with the fields that are set after it has been hashed."""
        return request

    def as_configured(self) -> Self:
        """Return it with all its default settings, whatever its server has rejected."""
        return self

    def image_refusal(self) -> str | None:
        """Return why the model cannot take images, if that is known before it is asked."""
        return None

    def with_old_default(self) -> Self:
        """Return a copy with the old default of `max_tokens`, to find the replies that were paid for under it."""
        old = copy(self)
        if "max_tokens" in type(self.settings).model_fields.keys() - self.settings.model_fields_set:
            update = {"max_tokens": OLD_DEFAULT_TOKENS}
            old.settings = self.settings.model_copy(update=update)
            old.in_effect = self.in_effect.model_copy(update=update)
        return old

    @property
    def model_name(self) -> str:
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

    Settings: type[ServedSettings] = ServedSettings
    vendor: ClassVar[str]
    """The prefix of the vendor's environment variables."""
    Batches: ClassVar[type[BatchService]]
    _learned_cap: int | None = None

    @classmethod
    def from_command_line(cls, base_url: str | None) -> dict[str, Any]:
        address, key = f"{cls.vendor}_BASE_URL", f"{cls.vendor}_API_KEY"
        if base_url or not os.environ.get(address):
            return {"base_url": base_url} if base_url else {}
        # The vendors' own clients send this key to this address; no other server is sent it unasked.
        return {"base_url": os.environ[address]} | ({"api_key_env": key} if os.environ.get(key) else {})

    def adapted(self, history: History) -> Self:
        adapted = copy(self)
        own = {one.identity.settings_hash for one in (self.as_configured(), self.as_configured().with_old_default())}
        for rejected in (event for event in history.rejected_defaults if event.settings_hash in own):
            if "token_cap" in rejected.instead:
                adapted._learned_cap = rejected.instead["token_cap"]
            # A section that states the default's value has the same identity, and its word stands.
            elif all(getattr(self.settings, name) in (None, "auto") for name in rejected.instead):
                adapted.in_effect = adapted.in_effect.model_copy(update=rejected.instead)
        return adapted

    @property
    def fits_tokens(self) -> bool:
        """Whether `max_tokens` is ours to fit to the server."""
        return self.settings.max_tokens == "auto" and not self.settings.extra.keys() & set(TOKEN_FIELDS)

    @property
    def token_cap(self) -> int:
        """The most output tokens that one request may be charged."""
        limit = self.in_effect.token_limit
        return min(limit, self._learned_cap or limit) if self.fits_tokens else self.in_effect.most_output_tokens

    def as_sent(self, request: Request, max_tokens: int | None = None) -> Request:
        """Return the request with its `overrides`. Without `max_tokens`, it gets `token_cap`."""
        payload, (name, _, number) = request.content["payload"], request.draw.partition("+")
        fields = payload.keys() & set(TOKEN_FIELDS) if self.fits_tokens else ()
        overrides = dict.fromkeys(fields, max_tokens or self.token_cap)
        if request.draw != MAIN_DRAW:
            offset = int(number) if name == MAIN_DRAW and number.isdigit() else zlib.crc32(request.draw.encode())
            overrides |= {seed: (payload[seed] + offset) % 2**31 for seed in seed_fields(payload)}
        return replace(request, overrides=overrides)

    def as_configured(self) -> Self:
        return type(self)(self.settings, self.revision)

    @property
    def place(self) -> str:
        return self.settings.identity or self.endpoint

    @property
    @abstractmethod
    def endpoint(self) -> str:
        """The URL that requests are posted to."""

    @abstractmethod
    def key_variable(self) -> str | None:
        """Return the environment variable that holds the API key, if the server needs one."""

    @abstractmethod
    def headers(self, key: str | None) -> dict[str, str]: ...

    @abstractmethod
    def decode(self, body: dict[str, Any]) -> Reply:
        """Read a successful response. Raises KeyError, TypeError or the like if it is not a reply."""

    def instead_of(self, parameter: str) -> dict[str, Any]:
        """Return the settings that drop or replace a rejected parameter, if it is a default of ours."""
        return {}

    @property
    def streams(self) -> bool:
        """Whether to ask for a stream of events. The reply is the same, so no hash covers it."""
        return False

    def join_stream(self, events: Iterable[Any]) -> Any:
        """Return the response body that a stream's events add up to."""
        raise NotImplementedError
