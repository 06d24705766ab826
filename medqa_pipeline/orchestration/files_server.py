"""The two local web servers, and the check that keeps other sites out of both.

One serves the report and the snapshots' lists of files, since a browser follows no link from a page to a file. The other
is Dagster's: running this module starts it, with its own arguments, behind the check.
"""

import os
import re
import runpy
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import dagster as dg
import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from medqa_pipeline.storage.files import read_json, write_json
from medqa_pipeline.storage.paths import DataFolder

HOST = "127.0.0.1"
_SERVED = re.compile(r"/(report\.html|inputs/snapshots/[0-9a-f]{64}\.json)")
_LOCAL = r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?"


def is_local(hosts: Sequence[str], origins: Sequence[str]) -> bool:
    """Return whether a request's `Host` and `Origin` headers name this machine, on any port, so that a tunnel works.

    Another site's page can reach a local port under its own name, by pointing that name here. It can also open a
    websocket to the port's real name, and then only `Origin` tells.
    """
    names = [*hosts, *(origin.partition("://")[2] for origin in origins)]
    return bool(hosts) and all(re.fullmatch(_LOCAL, name.lower()) for name in names)


def link(title: str, data: DataFolder, file: Path) -> dict[str, Any]:
    """Return a link that works while `medqa ui` is up, or the path where that has never been."""
    if port := read_json(data.dagster / "files-port.json"):
        return {title: dg.MetadataValue.url(f"http://{HOST}:{port}/{file.relative_to(data.root)}")}
    return {title: file}


class _Handler(SimpleHTTPRequestHandler):
    def send_head(self) -> Any:
        hosts, origins = (self.headers.get_all(name, []) for name in ("Host", "Origin"))
        if is_local(hosts, origins) and _SERVED.fullmatch(self.path):
            return super().send_head()
        self.send_error(404)
        return None

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def log_message(self, *_: Any, **__: Any) -> None: ...


@contextmanager
def serving_files(data: DataFolder, beside: int) -> Iterator[None]:
    """Serve the study's files, on the port after the UI's if that is free, so that earlier runs' links keep working."""
    handler = partial(_Handler, directory=os.fspath(data.root))
    try:
        server = ThreadingHTTPServer((HOST, beside + 1), handler)
    except (OSError, OverflowError):
        server = ThreadingHTTPServer((HOST, 0), handler)
    write_json(data.dagster / "files-port.json", server.server_port)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server:
        yield
        server.shutdown()


def local_only(app: ASGIApp) -> ASGIApp:
    """Wrap an application so that it refuses every foreign request and websocket."""

    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or is_local(*map(Headers(scope=scope).getlist, ("host", "origin"))):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await PlainTextResponse(f"Open the UI at {HOST} or localhost.", 403)(scope, receive, send)

    return checked


def _run_webserver() -> None:
    """Run Dagster's web server behind a `Host` check. Dagster has no option for one, so its application is wrapped."""
    run = uvicorn.run
    uvicorn.run = lambda app, **options: run(local_only(app), **options)
    runpy.run_module("dagster_webserver", run_name="__main__")


if __name__ == "__main__":
    _run_webserver()
