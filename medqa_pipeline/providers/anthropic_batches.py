"""Anthropic's Message Batches: the requests are posted in one body, and a file of results comes back."""

from collections.abc import AsyncIterator, Collection
from datetime import datetime
from typing import IO, Any
from urllib.parse import urlsplit

import orjson

from medqa_pipeline.providers.batches import CLOCK_SLACK, BatchService, Found, Result

_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}


class AnthropicBatches(BatchService):
    most_requests, most_bytes = 100_000, 255_000_000

    def _at(self, path: str = "", **query: Any) -> str:
        return self._url(f"{self._endpoint.path}/batches{path}", **query)

    def entry(self, custom_id: str, payload: bytes, is_first: bool) -> bytes:
        request = orjson.dumps({"custom_id": custom_id, "params": orjson.Fragment(payload)})
        return (b'{"requests":[' if is_first else b",") + request

    async def stage(self, entries: IO[bytes], token: str) -> IO[bytes]:
        entries.write(b"]}")
        entries.seek(0)
        return entries

    async def create(self, staged: bytes | IO[bytes]) -> str:
        return str((await self._http.create(self._at(), staged))["id"])

    async def find(self, token: str, size: int, since: float, others: Collection[str]) -> Found:
        """A batch carries no mark but its custom ids, and those show only once it has ended."""
        after, is_sure = None, True
        while True:
            page = await self._http.get(self._at(limit=100, after_id=after))
            for batch in page["data"]:
                if _created(batch) < since - CLOCK_SLACK:
                    return Found(None, is_sure)
                if batch["id"] in others or sum(batch["request_counts"].values()) != size or batch.get("archived_at"):
                    continue
                if batch["processing_status"] != "ended":
                    is_sure = False
                elif [result async for result in self.results(batch) if result.custom_id.startswith(token)]:
                    return Found(batch["id"])
            if not page.get("has_more"):
                return Found(None, is_sure)
            after = page["data"][-1]["id"]

    async def ended(self, batch_id: str) -> dict[str, Any] | None:
        batch: dict[str, Any] = await self._http.get(self._at(f"/{batch_id}"))
        return batch if batch["processing_status"] == "ended" else None

    async def results(self, batch: dict[str, Any]) -> AsyncIterator[Result]:
        # Behind a gateway the stated address is another server's, which must not be sent the key.
        stated = batch.get("results_url") or ""
        url = stated if urlsplit(stated)[:2] == self._endpoint[:2] else self._at(f"/{batch['id']}/results")
        async for line in self._http.lines(url):
            result = line["result"]
            if result["type"] == "succeeded":
                yield Result(line["custom_id"], 200, result["message"])
            elif result["type"] == "errored":
                yield Result(line["custom_id"], _STATUSES.get(result["error"]["error"]["type"], 500), result["error"])
            else:
                yield Result(line["custom_id"], None, None)

    def refusal(self, batch: dict[str, Any]) -> str | None:
        return "its results are no longer kept" if batch.get("archived_at") else None


def _created(batch: dict[str, Any]) -> float:
    return datetime.fromisoformat(batch["created_at"]).timestamp()
