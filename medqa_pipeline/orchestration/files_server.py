"""Serving the report and the snapshots' lists of files, since a browser follows no link from a page to a file."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import dagster as dg

from medqa_pipeline.storage.files import read_json, write_json
from medqa_pipeline.storage.paths import DataFolder

HOST = "127.0.0.1"
_SERVED = re.compile(r"/(report\.html|inputs/snapshots/[0-9a-f]{64}\.json)")


def link(title: str, data: DataFolder, file: Path) -> dict[str, Any]:
    """A link that works while `medqa ui` is up, or the path where that has never been."""
    if port := read_json(data.dagster / "files-port.json"):
        return {title: dg.MetadataValue.url(f"http://{HOST}:{port}/{file.relative_to(data.root)}")}
    return {title: file}


class _Handler(SimpleHTTPRequestHandler):
    def send_head(self) -> Any:
        # Another site's page can reach this port under its own name, by pointing that name here.
        is_local = self.headers.get("Host", "").rpartition(":")[0] in (HOST, "localhost")
        if is_local and _SERVED.fullmatch(self.path):
            return super().send_head()
        self.send_error(404)
        return None

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def log_message(self, *_: Any, **__: Any) -> None: ...


@contextmanager
def serving_files(data: DataFolder, beside: int) -> Iterator[None]:
    """On the port after the UI's if that is free, so that earlier runs' links keep working."""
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
