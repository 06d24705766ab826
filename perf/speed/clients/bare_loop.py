"""The plainest client that asks every question and counts the right answers.

python bare_loop.py PROMPTS.jsonl URL IN_FLIGHT
"""

import asyncio
import base64
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import aiohttp


def content_of(row: dict[str, str]) -> str | list[dict[str, Any]]:
    if not row["image"]:
        return row["prompt"]
    url = "data:image/jpeg;base64," + base64.b64encode(Path(row["image"]).read_bytes()).decode()
    return [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": row["prompt"]}]


async def ask(session: aiohttp.ClientSession, url: str, rows: Iterator[dict[str, str]]) -> int:
    correct = 0
    for row in rows:
        payload = {"model": "loopback", "messages": [{"role": "user", "content": content_of(row)}]}
        async with session.post(f"{url}/chat/completions", json=payload, raise_for_status=True) as response:
            correct += (await response.json())["choices"][0]["message"]["content"] == row["answer"]
    return correct


async def main(prompts: str, url: str, in_flight: str) -> None:
    rows = map(json.loads, Path(prompts).read_text().splitlines())
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        print(sum(await asyncio.gather(*(ask(session, url, rows) for _ in range(int(in_flight))))))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
