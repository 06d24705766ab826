"""An OpenAI-compatible server on loopback that counts what it is asked, in a process of its own.

It never parses a request, so that it is never what a client waits for.
"""

import asyncio
import json
import multiprocessing
import random
import socket
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from urllib.request import ProxyHandler, build_opener

from aiohttp import web

from speed.trial import BenchmarkError

REPLY_CHARACTERS = 2_000
_WORDS = ["the", "lesion", "suggests", "but", "perhaps", "option", "renal", "so", "wait,", "unlikely."]


@dataclass
class Tally:
    requests: int = 0
    distinct: int = 0
    bytes: int = 0
    judge_bytes: int = 0
    shared_bytes: int = 0
    most_in_flight: int = 0
    first_request: float = 0
    last_reply: float = 0

    @property
    def seconds(self) -> float:
        return self.last_reply - self.first_request


@dataclass(frozen=True)
class Server:
    url: str

    def tally(self) -> Tally:
        """What was asked since the last tally."""
        with build_opener(ProxyHandler({})).open(f"{self.url}/tally", timeout=60) as response:
            return Tally(**json.load(response))

    def expect(self, title: str, requests: int) -> Tally:
        tally = self.tally()
        if not tally.requests == tally.distinct == requests:
            raise BenchmarkError(
                f"{title} asked the wrong number of questions\n"
                f"  expected {requests:,} distinct requests, found {tally.requests:,}, {tally.distinct:,} distinct"
            )
        return tally


@contextmanager
def serving(delay: float = 0, reasoning: int = 0, judges: bool = False) -> Iterator[Server]:
    """Each reply comes after `delay` seconds, with `reasoning` bytes of reasoning.

    With `judges`, the model `judge` gives verdicts, and the others write long replies.
    """
    # The socket listens before the process starts, so an early request waits and is not refused.
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        process = multiprocessing.get_context("spawn").Process(
            target=_serve, args=(listener, delay, reasoning, judges), daemon=True
        )
        process.start()
        server = Server(f"http://127.0.0.1:{listener.getsockname()[1]}/v1")
    try:
        server.tally()
        yield server
    finally:
        process.kill()
        process.join()


def _prose(seed: str, length: int) -> str:
    return " ".join(random.Random(seed).choices(_WORDS, k=length))[:length]


def _completion(text: str, reasoning: int) -> bytes:
    thought = _prose(text, reasoning)
    message = {"role": "assistant", "content": text} | ({"reasoning_content": thought} if thought else {})
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    usage = {"prompt_tokens": 100, "completion_tokens": 1, "total_tokens": 101}
    about = {"id": "chatcmpl-0", "object": "chat.completion", "created": 0, "model": "loopback"}
    return json.dumps({**about, "choices": [choice], "usage": usage}).encode()


class _Counter:
    def __init__(self, delay: float, reasoning: int, judges: bool) -> None:
        self._delay = delay
        texts = [_prose(letter, REPLY_CHARACTERS) if judges else letter for letter in "ABCD"]
        self._replies = [_completion(text, reasoning) for text in texts]
        verdicts = ({"explanation": _prose("why", 400), "criteria_met": met} for met in (True, False))
        self._verdicts = [_completion(f"```json\n{json.dumps(one)}\n```", 0) for one in verdicts if judges]
        self._first_about: dict[bytes, bytes] = {}
        self._tally = Tally()
        self._seen: set[int] = set()
        self._in_flight = 0

    async def complete(self, request: web.Request) -> web.Response:
        tally = self._tally
        tally.first_request = tally.first_request or time.monotonic()
        body = await request.read()
        self._seen.add(digest := hash(body))
        tally.requests += 1
        tally.bytes += len(body)
        self._in_flight += 1
        tally.most_in_flight = max(tally.most_in_flight, self._in_flight)
        if self._delay:
            await asyncio.sleep(self._delay)
        self._in_flight -= 1
        tally.last_reply = time.monotonic()
        replies = self._replies
        if self._verdicts and b'"model":"judge"' in body:
            replies = self._verdicts
            self._count_prefix(body)
        return web.Response(body=replies[digest % len(replies)], content_type="application/json")

    def _count_prefix(self, body: bytes) -> None:
        """Count the bytes with which the request begins like the first about its case. That one shares none."""
        case = body.partition(b"Case ")[2].partition(b":")[0]
        self._tally.judge_bytes += len(body)
        if (first := self._first_about.setdefault(case, body)) is not body:
            self._tally.shared_bytes += bisect_left(
                range(len(body)), True, key=lambda n: body[: n + 1] != first[: n + 1]
            )

    async def report(self, _: web.Request) -> web.Response:
        found = asdict(self._tally) | {"distinct": len(self._seen)}
        self._tally, self._seen, self._first_about = Tally(), set(), {}
        return web.json_response(found)


def _serve(listener: socket.socket, delay: float, reasoning: int, judges: bool) -> None:
    counter, app = _Counter(delay, reasoning, judges), web.Application(client_max_size=64 << 20)
    app.add_routes([web.post("/v1/chat/completions", counter.complete), web.get("/v1/tally", counter.report)])
    web.run_app(app, sock=listener, backlog=1024, access_log=None, print=None)
