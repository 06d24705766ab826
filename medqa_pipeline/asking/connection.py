"""HTTP requests to a model's server. The API key and other secrets go no further than this module."""

import asyncio
import os
import re
import socket
import sys
import threading
import time
import urllib.request
from collections.abc import AsyncIterator, Coroutine, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import cache, partial
from typing import IO, Any, NamedTuple, Self, TypeVar
from urllib.parse import quote_plus, urlsplit

import aiohttp
import orjson

from medqa_pipeline.config.values import SHORTEST_SECRET
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.replies import Reply
from medqa_pipeline.providers.base import RequestError, ServedProvider
from medqa_pipeline.providers.responses import parse_json, read_response, request_error

T = TypeVar("T")
_RESPONSE_BYTES = 64_000_000
_CONNECT_SECONDS = 5
_JSON = "application/json"
_starting = threading.Lock()
# A batch's file may take any time, so long as it moves.
_TRANSFER = aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=600)


def run_to_end(work: Coroutine[Any, Any, T]) -> T:
    assert sys.platform != "win32"
    from uvloop import new_event_loop

    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        return runner.run(work)


def run_on_shared_loop(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on the event loop that all models share. A loop for each would contend for the GIL."""
    with _starting:
        loop = _shared_loop(os.getpid())
    return asyncio.run_coroutine_threadsafe(work, loop).result()


@cache
def _shared_loop(_process: int) -> asyncio.AbstractEventLoop:
    from uvloop import new_event_loop

    loop = new_event_loop()
    threading.Thread(target=loop.run_forever, name="requests", daemon=True).start()
    return loop


class Answered(NamedTuple):
    reply: Reply
    body: str
    latency: float


class Connection:
    """Each method makes one attempt, and raises RequestError unless it succeeds."""

    def __init__(self, provider: ServedProvider) -> None:
        self._provider, settings, variable = provider, provider.in_effect, provider.key_variable()
        key = variable and _secret(variable, "Put the API key in it, or name another in `api_key_env`.")
        headers = {name: _secret(own, "`headers_env` names it.") for name, own in settings.headers_env.items()}
        self._query = {name: _secret(own, "`query_env` names it.") for name, own in settings.query_env.items()}
        # A header may hold a scheme before its secret, as in "Bearer ...".
        secrets = [key or "", *(value.split()[-1] for value in headers.values()), *self._query.values()]
        self._spellings = {
            spelling
            for secret in secrets
            if len(secret) >= SHORTEST_SECRET
            for spelling in (secret, secret.replace("/", "\\/"), quote_plus(secret), quote_plus(secret, "/"))
        }
        url = urlsplit(provider.endpoint)
        # Looked up once: aiohttp's own look-up costs more than all the rest of a request.
        direct = url.hostname in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(url.netloc)
        self._proxy = None if direct else urllib.request.getproxies().get(url.scheme)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, socket_factory=_kept_alive),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers=provider.headers(key) | headers,
            timeout=aiohttp.ClientTimeout(total=settings.seconds_allowed, sock_connect=_CONNECT_SECONDS),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def ask(self, body: bytes) -> Answered:
        provider, started = self._provider, time.monotonic()
        body = body[:-1] + b',"stream":true}' if provider.streams else body
        async with self._response(
            "POST", provider.endpoint, data=aiohttp.BytesPayload(body, content_type=_JSON)
        ) as response:
            text = await self._text(response)
        latency = time.monotonic() - started
        if provider.streams and response.content_type == "text/event-stream":
            events = (parse_json(line[5:]) for line in text.split("\n") if line.startswith("data:"))
            with suppress(LookupError, TypeError):
                text = self._redacted(orjson.dumps(provider.join_stream(events)).decode())
        return Answered(read_response(provider, response.status, response.headers, text), text, latency)

    async def get(self, url: str) -> Any:
        return await self._json("GET", url)

    async def create(self, url: str, body: bytes | IO[bytes]) -> Any:
        return await self._json("POST", url, data=body, headers={"Content-Type": _JSON})

    async def upload(self, url: str, file: IO[bytes], fields: Mapping[str, str]) -> Any:
        form = aiohttp.FormData(fields)
        form.add_field("file", file, filename="requests.jsonl", content_type="application/jsonl")
        return await self._json("POST", url, data=form)

    async def lines(self, url: str) -> AsyncIterator[Any]:
        async with self._response("GET", url, timeout=_TRANSFER) as response:
            if response.status != 200:
                raise request_error(self._provider, response.status, response.headers, await self._text(response))
            rest = bytearray()
            async for chunk in response.content.iter_any():
                rest += chunk
                if b"\n" in chunk:
                    whole, _, rest = rest.rpartition(b"\n")
                    for record in self._records(whole):
                        yield record
            for record in self._records(rest):
                yield record

    def _records(self, lines: bytearray) -> Iterator[Any]:
        return (
            parse_json(self._redacted(line.decode(errors="replace"))) for line in lines.split(b"\n") if line.strip()
        )

    async def _json(self, method: str, url: str, **options: Any) -> Any:
        async with self._response(method, url, timeout=_TRANSFER, **options) as response:
            text = await self._text(response)
        body = parse_json(text)
        if response.status not in (200, 201) or not isinstance(body, dict) or body.get("error"):
            raise request_error(self._provider, response.status, response.headers, text)
        return body

    @asynccontextmanager
    async def _response(self, method: str, url: str, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        """Yield the response, and turn network errors into RequestError. Once connected, a request may be billed."""
        started = time.monotonic()
        try:
            async with self._session.request(
                method, url, params=self._query, allow_redirects=False, proxy=self._proxy, **options
            ) as response:
                yield response
        except aiohttp.ClientConnectorError as error:
            reason = (
                os.strerror(error.errno) if error.errno and error.errno > 1 else self._redacted(str(error.os_error))
            )
            raise RequestError("unreachable", f"cannot connect to {url} ({reason})") from None
        except aiohttp.ConnectionTimeoutError:
            raise RequestError("unreachable", f"cannot connect to {url} within {_CONNECT_SECONDS} s") from None
        except TimeoutError:
            message = f"no response from {url} within {time.monotonic() - started:.1f} s"
            raise RequestError("retry", message, billed=True) from None
        except aiohttp.ClientError as error:
            raise RequestError(
                "retry", f"the connection to {url} broke ({type(error).__name__})", billed=True
            ) from None

    async def _text(self, response: aiohttp.ClientResponse) -> str:
        content = bytearray()
        async for chunk in response.content.iter_any():
            content += chunk
            if len(content) > _RESPONSE_BYTES:
                raise RequestError("rejected", f"the response is larger than {_RESPONSE_BYTES:,} bytes", billed=True)
        return self._redacted(content.decode(errors="replace"))

    def _redacted(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, "[API key]")
        return text


def _secret(variable: str, remedy: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not value:
        raise ModelError(f"the variable {variable} is not set\n  {remedy}")
    if not re.fullmatch(r"[ -~]+", value):
        raise ModelError(f"{variable} holds a line break or a character that no API key has\n  Set it again.")
    return value


def _kept_alive(address: aiohttp.AddrInfoType) -> socket.socket:
    """Return a socket with TCP keep-alive, since routers drop a connection that is silent while a model thinks."""
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    set_option = partial(made.setsockopt, socket.IPPROTO_TCP)
    # macOS calls the first of these by the second's name.
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):
        if hasattr(socket, name):
            set_option(getattr(socket, name), 60)
    return made
