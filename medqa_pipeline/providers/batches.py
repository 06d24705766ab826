"""The interface of a vendor's batch API. Each provider's module implements it."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Collection, Mapping
from typing import IO, Any, ClassVar, NamedTuple, Protocol
from urllib.parse import urlencode, urlsplit, urlunsplit

# How far the vendor's clock may be behind ours.
CLOCK_SLACK = 3600


class Http(Protocol):
    """The HTTP calls that a batch service needs. Each raises RequestError unless it succeeds."""

    async def get(self, url: str) -> Any: ...
    async def create(self, url: str, body: bytes | IO[bytes]) -> Any: ...
    async def upload(self, url: str, file: IO[bytes], fields: Mapping[str, str]) -> Any: ...
    def lines(self, url: str) -> AsyncIterator[Any]: ...


class BatchResult(NamedTuple):
    """The response that a direct request would have had. `status` is None if the request was never processed."""

    custom_id: str
    status: int | None
    body: Any


class BatchLookup(NamedTuple):
    """The result of looking for a batch. `id` is None if it was not found, and `is_sure` false if it may yet appear."""

    id: str | None
    is_sure: bool = True


class BatchService(ABC):
    """A vendor's batch API. Each request's custom id begins with the batch's `token`."""

    most_requests: ClassVar[int]
    most_bytes: ClassVar[int]

    def __init__(self, endpoint: str, http: Http) -> None:
        self._endpoint, self._http = urlsplit(endpoint), http

    def _url(self, path: str, **query: Any) -> str:
        parameters = "&".join(filter(None, (self._endpoint.query, urlencode({k: v for k, v in query.items() if v}))))
        return urlunsplit(self._endpoint._replace(path=path, query=parameters))

    @abstractmethod
    def entry(self, custom_id: str, payload: bytes, is_first: bool) -> bytes:
        """Return one request as it stands in the batch's file."""

    @abstractmethod
    async def stage(self, entries: IO[bytes], token: str) -> bytes | IO[bytes]:
        """Do the steps that cost nothing, such as uploading, and return what `create` posts."""

    @abstractmethod
    async def create(self, staged: bytes | IO[bytes]) -> str:
        """Create the batch, and return its id."""

    @abstractmethod
    async def find(self, token: str, size: int, since: float, others: Collection[str]) -> BatchLookup:
        """Look for a batch whose id was lost. `others` are ids that are known to be those of other batches."""

    @abstractmethod
    async def ended(self, batch_id: str) -> dict[str, Any] | None:
        """Return the vendor's description of the batch if it has ended; otherwise None."""

    @abstractmethod
    def results(self, batch: dict[str, Any]) -> AsyncIterator[BatchResult]: ...

    def missing_results(self, batch: dict[str, Any], size: int, statuses: list[int | None]) -> int:
        """Return how many results of an ended batch are still to come, given the statuses of those read."""
        return size - len(statuses)

    def refusal(self, batch: dict[str, Any]) -> str | None:
        """Return why the whole batch was refused, if it was."""
        return None
