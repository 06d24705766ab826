"""A model server and a Hub, on loopback."""

import asyncio
import inspect
import re
import socket
import threading
import time
from dataclasses import dataclass

from aiohttp import web


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Loopback:
    """Serves `handle` from a thread of its own."""

    port = 0

    def __enter__(self):
        """Entered again, it is back on the port that it had."""
        self._loop = asyncio.new_event_loop()
        self._runner = web.ServerRunner(web.Server(self.handle, loop=self._loop, request_factory=self._request))
        self._runner._shutdown_timeout = 0.1
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=1024).start())
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def _request(self, *parts):
        return web.BaseRequest(*parts, self._loop, client_max_size=1 << 28)

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


@dataclass
class Asked:
    path: str
    headers: dict
    body: dict
    at: float

    @property
    def parts(self):
        content = (self.body.get("messages") or self.body["input"])[-1]["content"]
        return [{"type": "text", "text": content}] if isinstance(content, str) else content

    @property
    def text(self):
        return self.parts[-1]["text"]

    @property
    def images(self):
        return [part["image_url"]["url"] for part in self.parts if part["type"] == "image_url"]

    @property
    def number(self):
        """The number in a question made by `write_questions`."""
        return int(re.search(r"Case (\d+)", self.text)[1])


def completion(text, finish="stop", model="served-1", usage=(100, 10), **message):
    return {
        "model": model,
        "choices": [{"index": 0, "finish_reason": finish, "message": {"content": text, **message}}],
        "usage": {"prompt_tokens": usage[0], "completion_tokens": usage[1]},
    }


def message(*blocks, stop="end_turn", **usage):
    """Anthropic's. A text stands for its block."""
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    about = {"id": "msg_1", "type": "message", "role": "assistant", "model": "c-1"}
    return about | {"content": content, "stop_reason": stop, "usage": usage}


def response(text, status="completed", before=(), **more):
    """Of OpenAI's Responses API."""
    said = {"type": "message", "content": [{"type": "output_text", "text": text}]}
    usage = {"input_tokens": 100, "output_tokens": 10}
    return {"model": "r-1", "status": status, "error": None, "output": [*before, said], "usage": usage} | more


def valid_for(kind, body):
    """Whether a vendor's own type takes all of the body."""
    from pydantic import TypeAdapter

    def whole(value):
        """Pydantic checks an iterable only as it is consumed, and drops the fields that it does not know."""
        if isinstance(value, dict):
            return {name: whole(inner) for name, inner in value.items()}
        return value if isinstance(value, str | int | float) else [whole(inner) for inner in value]

    adapter = TypeAdapter(kind)
    return whole(adapter.validate_python(body)) == body


def failure(status, headers=None, **error):
    return web.json_response({"error": {"message": "no", **error}}, status=status, headers=headers)


class Webhook(Loopback):
    def __init__(self):
        self.texts = []

    async def handle(self, request):
        self.texts.append((await request.json())["text"])
        return web.Response()


class ModelServer(Loopback):
    """`answer` takes an Asked, and gives a reply's text, a body or a whole response. It may be a coroutine."""

    def __init__(self, answer=lambda asked: "A"):
        self.answer, self.asked = answer, []

    async def handle(self, request):
        asked = Asked(request.path_qs, dict(request.headers), await request.json(), time.monotonic())
        self.asked.append(asked)
        answer = self.answer(asked)
        answer = await answer if inspect.iscoroutine(answer) else answer
        if isinstance(answer, web.StreamResponse):
            return answer
        return web.json_response(completion(answer) if isinstance(answer, str) else answer)

    def take(self):
        asked, self.asked = self.asked, []
        return asked
