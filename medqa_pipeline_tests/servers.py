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

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._runner = web.ServerRunner(web.Server(self.handle, loop=self._loop, request_factory=self._request))
        self._runner._shutdown_timeout = 0.1
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start())
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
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
        content = self.body["messages"][-1]["content"]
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


def failure(status, headers=None, **error):
    return web.json_response({"error": {"message": "no", **error}}, status=status, headers=headers)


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
