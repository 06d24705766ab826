"""A model server and a Hub, on loopback."""

import asyncio
import hashlib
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


class Hub(Loopback):
    """One dataset, in the Hub's protocol. `fault(request, name)` may answer a file's GET in its own way."""

    PAGE = 3

    def __init__(self):
        self.commits, self.downloads, self.pages = {}, [], 0
        self.token = self.refusal = None
        self.fault = lambda request, name: None

    def commit(self, files, sha=None):
        self.head = sha or hashlib.sha1(repr(files).encode()).hexdigest()
        self.commits[self.head] = dict(files)
        return self.head

    async def handle(self, request):
        if self.token and request.headers.get("Authorization") != f"Bearer {self.token}":
            return self._error(401, "RepoNotFound")
        if self.refusal:
            return self._error(*self.refusal)
        if match := re.fullmatch(r"/api/datasets/(.+)/revision/(.+)", request.path):
            sha = self.head if match[2] == "main" else match[2]
            found = sha in self.commits
            return web.json_response({"id": match[1], "sha": sha}) if found else self._error(404, "RevisionNotFound")
        if match := re.fullmatch(r"/api/datasets/.+/tree/(\w+)", request.path):
            return self._tree(request, self.commits[match[1]])
        if match := re.fullmatch(r"/datasets/.+?/resolve/(\w+)/(.+)", request.path):
            return await self._file(request, match[1], match[2])
        return self._error(404, "EntryNotFound")

    def _error(self, status, code):
        return web.json_response({"error": code}, status=status, headers={"X-Error-Code": code})

    def _tree(self, request, files):
        start, self.pages = int(request.query.get("cursor", 0)), self.pages + 1
        entries = []
        for name in sorted(files)[start : start + self.PAGE]:
            content = files[name]
            oid = hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
            entries.append({"type": "file", "path": name, "size": len(content), "oid": oid})
            if not name.endswith((".jsonl", ".csv", "SUMS")):
                entries[-1]["lfs"] = {
                    "oid": hashlib.sha256(content).hexdigest(),
                    "size": len(content),
                    "pointerSize": 9,
                }
        following = f'<{self.url}{request.path}?cursor={start + self.PAGE}>; rel="next"'
        return web.json_response(entries, headers={"Link": following} if start + self.PAGE < len(files) else {})

    async def _file(self, request, sha, name):
        content = self.commits[sha][name]
        headers = {"X-Repo-Commit": sha, "ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
        if request.method == "GET":
            answer = self.fault(request, name)
            if (answer := await answer if inspect.iscoroutine(answer) else answer) is not None:
                return answer
            self.downloads.append(name)
        return web.Response(body=content, headers=headers)
