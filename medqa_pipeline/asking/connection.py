"""One attempt at one request, over HTTP. The API key goes no further than this file."""

import asyncio
import os
import re
import time
import urllib.request
from base64 import b64encode
from collections import OrderedDict
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

import aiohttp
import orjson

from medqa_pipeline.asking.outgoing import Outgoing
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.prompts import ImageRef
from medqa_pipeline.core.replies import Reply
from medqa_pipeline.inputs.images import ORIGINAL
from medqa_pipeline.providers.base import Request, RequestError, ServedProvider
from medqa_pipeline.providers.responses import read_response

_RESPONSE_BYTES = 64_000_000
_IMAGES_KEPT = 16
# A shorter key is a placeholder such as EMPTY, and blotting it out would damage replies.
_SHORTEST_SECRET = 8


class Answered(NamedTuple):
    reply: Reply
    body: str
    latency: float


class Connection:
    def __init__(self, provider: ServedProvider, outgoing: Outgoing) -> None:
        self._provider, self._outgoing = provider, outgoing
        key = _key(provider)
        secret = key is not None and len(key) >= _SHORTEST_SECRET
        self._spellings = {key, key.replace("/", "\\/")} if key and secret else set()
        self._encoded: OrderedDict[ImageRef, tuple[bytes, str]] = OrderedDict()
        url = urlsplit(provider.endpoint)
        # Looked up once: aiohttp's own look-up costs more than all the rest of a request.
        direct = url.hostname in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(url.netloc)
        self._proxy = None if direct else urllib.request.getproxies().get(url.scheme)
        _allow_open_files(provider.settings.concurrency)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"Content-Type": "application/json", **provider.headers(key)},
            timeout=aiohttp.ClientTimeout(total=provider.settings.timeout, sock_connect=5),
        )

    async def close(self) -> None:
        await self._session.close()

    async def encode(self, request: Request) -> tuple[bytes, list[str]]:
        """The body to post, and the hashes of the images in it."""
        if not request.prompt.images:
            return orjson.dumps(request.content["payload"]), []
        images = {ref: await self._image(ref) for ref in request.prompt.images}

        def spliced(ref: ImageRef, prefix: str) -> orjson.Fragment:
            # Base64 needs no escaping, so it is not scanned again for each question.
            return orjson.Fragment(b'"%b%b"' % (prefix.encode(), images[ref][0]))

        body = orjson.dumps(self._provider.payload(request.prompt, spliced))
        return body, [images[ref][1] for ref in request.prompt.images]

    async def _image(self, ref: ImageRef) -> tuple[bytes, str]:
        if ref not in self._encoded:
            load = self._outgoing.image
            content, sha256 = load(ref) if ref.recipe == ORIGINAL else await asyncio.to_thread(load, ref)
            self._encoded[ref] = b64encode(content), sha256
            if len(self._encoded) > _IMAGES_KEPT:
                self._encoded.popitem(last=False)
        return self._encoded[ref]

    async def post(self, body: bytes) -> Answered:
        started, url = time.monotonic(), self._provider.endpoint
        content = bytearray()
        try:
            async with self._session.post(url, data=body, allow_redirects=False, proxy=self._proxy) as response:
                async for chunk in response.content.iter_any():
                    content += chunk
                    if len(content) > _RESPONSE_BYTES:
                        raise RequestError("rejected", f"the response is larger than {_RESPONSE_BYTES:,} bytes")
        except aiohttp.ClientConnectorError as error:
            reason = (
                os.strerror(error.errno) if error.errno and error.errno > 1 else self._without_key(str(error.os_error))
            )
            raise RequestError("retry", f"cannot connect to {url} ({reason})") from None
        except TimeoutError:
            waited = time.monotonic() - started
            raise RequestError("retry", f"no response from {url} within {waited:.3g} s") from None
        except aiohttp.ClientError as error:
            raise RequestError("retry", f"the connection to {url} broke ({type(error).__name__})") from None
        latency = time.monotonic() - started
        text = self._without_key(content.decode(errors="replace"))
        return Answered(read_response(self._provider, response.status, response.headers, text), text, latency)

    def _without_key(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, "[API key]")
        return text


def _key(provider: ServedProvider) -> str | None:
    variable = provider.key_variable()
    if variable is None:
        return None
    key = os.environ.get(variable, "").strip()
    if not key:
        raise ModelError(
            f"the variable {variable} is not set\n  Put the API key in it, or name another in `api_key_env`."
        )
    if not re.fullmatch(r"[ -~]+", key):
        raise ModelError(f"{variable} holds a line break or a character that no API key has\n  Set it again.")
    return key


def _allow_open_files(concurrency: int) -> None:
    """Each request in flight takes a descriptor, and some systems allow only 256 unless asked."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 4096 + 4 * concurrency
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
