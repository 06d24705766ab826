"""Telling a Slack-compatible webhook that a night drifted or failed."""

import html
import http.client
import os
import urllib.request

import orjson

from medqa_pipeline.core import progress
from medqa_pipeline.core.sharing import shared_problems


def notify(variable: str | None, label: str, problems: list[str]) -> None:
    if variable is None or not problems:
        return
    url = os.environ.get(variable, "").strip()
    if not url.startswith(("https://", "http://")):
        progress.notice(f"The webhook was not called: {variable} does not hold a URL.")
        return
    lines = [f"medqa, night {label}:", *(f"• {line}" for line in shared_problems(problems))]
    body = orjson.dumps({"text": html.escape("\n".join(lines), quote=False)[:3500]})
    try:
        urllib.request.urlopen(
            urllib.request.Request(url, body, {"Content-Type": "application/json"}), timeout=15
        ).close()
    except (OSError, ValueError, http.client.HTTPException) as error:
        # The URL is a secret, and the error's own text may hold it.
        progress.notice(f"The webhook in {variable} failed ({getattr(error, 'code', type(error).__name__)}).")
