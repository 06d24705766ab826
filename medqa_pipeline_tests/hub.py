"""A Hugging Face Hub on loopback."""

import hashlib
import inspect
import re

from aiohttp import web

from medqa_pipeline_tests.servers import Loopback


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
