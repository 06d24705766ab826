"""A Hugging Face Hub on loopback."""

import hashlib
import inspect
import re

from aiohttp import web

from medqa_pipeline_tests.servers import Loopback


class Hub(Loopback):
    """One dataset, in the Hub's protocol. `fault(request, name)` may answer a file's GET in its own way.

    A mirror cannot look files up by name. With `uses_xet`, large files come from a Xet store at the same address.
    """

    PAGE = 3

    def __init__(self):
        self.commits, self.downloads, self.pages = {}, [], 0
        self.token = self.refusal = None
        self.is_mirror = self.uses_xet = False
        self.fault = lambda request, name: None

    def commit(self, files, sha=None):
        self.head = sha or hashlib.sha1(repr(files).encode()).hexdigest()
        self.commits[self.head] = dict(files)
        return self.head

    async def handle(self, request):
        if self.token and request.headers.get("Authorization") != f"Bearer {self.token}":
            return self._error(401, "RepoNotFound")
        if refusal := self.refusal() if callable(self.refusal) else self.refusal:
            return self._error(*refusal)
        if match := re.fullmatch(r"/api/datasets/(.+)/revision/(.+)", request.path):
            sha = self.head if match[2] == "main" else match[2]
            found = sha in self.commits
            return web.json_response({"id": match[1], "sha": sha}) if found else self._error(404, "RevisionNotFound")
        if match := re.fullmatch(r"/api/datasets/.+/tree/(\w+)/?(.*)", request.path):
            files = {name: content for name, content in self.commits[match[1]].items() if name.startswith(match[2])}
            return self._tree(request, files) if files or not match[2] else self._error(404, "EntryNotFound")
        if (match := re.fullmatch(r"/api/datasets/.+/paths-info/(\w+)", request.path)) and not self.is_mirror:
            files, names = self.commits[match[1]], (await request.post()).getall("paths")
            return web.json_response([self._entry(name, files[name]) for name in names if name in files])
        if request.path.startswith("/xet/"):
            return self._xet(request)
        if match := re.fullmatch(r"/datasets/.+?/resolve/(\w+)/(.+)", request.path):
            return await self._file(request, match[1], match[2])
        return self._error(404, "EntryNotFound")

    def _error(self, status, code, headers=()):
        return web.json_response({"error": code}, status=status, headers={"X-Error-Code": code, **dict(headers)})

    def _entry(self, name, content):
        oid = hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
        entry = {"type": "file", "path": name, "size": len(content), "oid": oid}
        if not name.endswith((".jsonl", ".csv", "SUMS")):
            entry["lfs"] = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 9}
        return entry

    def _tree(self, request, files):
        start, self.pages = int(request.query.get("cursor", 0)), self.pages + 1
        entries = [self._entry(name, files[name]) for name in sorted(files)[start : start + self.PAGE]]
        following = f'<{self.url}{request.path}?cursor={start + self.PAGE}>; rel="next"'
        return web.json_response(entries, headers={"Link": following} if start + self.PAGE < len(files) else {})

    async def _file(self, request, sha, name):
        content = self.commits[sha][name]
        headers = {"X-Repo-Commit": sha, "ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
        if self.uses_xet and "lfs" in self._entry(name, content):
            headers |= {"X-Xet-Hash": headers["ETag"].strip('"'), "X-Xet-Refresh-Route": f"{self.url}/xet/token"}
        if request.method == "GET":
            answer = self.fault(request, name)
            if (answer := await answer if inspect.iscoroutine(answer) else answer) is not None:
                return answer
            self.downloads.append(name)
        return web.Response(body=content, headers=headers)

    def _xet(self, request):
        """Each file is one uncompressed chunk, in a block of its own."""
        if request.path == "/xet/token":
            store = {"X-Xet-Cas-Url": f"{self.url}/xet", "X-Xet-Access-Token": "t", "X-Xet-Token-Expiration": "9" * 10}
            return web.Response(headers=store)
        digest = request.path.rpartition("/")[2]
        files = {
            hashlib.sha256(content).hexdigest(): (name, content) for name, content in self.commits[self.head].items()
        }
        if digest not in files or "/v2/" in request.path:
            return web.Response(status=404)
        name, content = files[digest]
        block = 2 * (b"\0" + len(content).to_bytes(3, "little")) + content
        if "/blocks/" in request.path:
            self.downloads.append(f"{name} by Xet")
            return web.Response(body=block, status=206)
        if (answer := self.fault(request, name)) is not None:
            return answer
        if (request.http_range.start or 0) >= len(content):
            return web.Response(status=416)
        chunks, url = {"start": 0, "end": 1}, f"{self.url}/xet/blocks/{digest}"
        return web.json_response(
            {
                "offset_into_first_range": 0,
                "terms": [{"hash": digest, "unpacked_length": len(content), "range": chunks}],
                "fetch_info": {
                    digest: [{"range": chunks, "url": url, "url_range": {"start": 0, "end": len(block) - 1}}]
                },
            }
        )
