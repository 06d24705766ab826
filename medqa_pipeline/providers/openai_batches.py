"""OpenAI's Batch API: a file of requests is uploaded, and files of results come back."""

from collections.abc import AsyncIterator, Collection
from functools import cached_property
from typing import IO, Any

import orjson

from medqa_pipeline.providers.batches import CLOCK_SLACK, BatchService, Found, Result


class OpenAiBatches(BatchService):
    most_requests, most_bytes = 50_000, 200_000_000

    @cached_property
    def _api(self) -> str:
        return "/responses" if self._endpoint.path.endswith("/responses") else "/chat/completions"

    def _at(self, path: str, **query: Any) -> str:
        root = self._endpoint.path.removesuffix(self._api).partition("/deployments/")[0]
        return self._url(root + path, **query)

    def entry(self, custom_id: str, payload: bytes, is_first: bool) -> bytes:
        line = {"custom_id": custom_id, "method": "POST", "url": f"/v1{self._api}", "body": orjson.Fragment(payload)}
        return orjson.dumps(line) + b"\n"

    async def stage(self, entries: IO[bytes], token: str) -> bytes:
        entries.seek(0)
        file = await self._http.upload(self._at("/files"), entries, {"purpose": "batch"})
        return orjson.dumps(
            {
                "input_file_id": file["id"],
                "endpoint": f"/v1{self._api}",
                "completion_window": "24h",
                "metadata": {"medqa": token},
            }
        )

    async def create(self, staged: bytes | IO[bytes]) -> str:
        return str((await self._http.create(self._at("/batches"), staged))["id"])

    async def find(self, token: str, size: int, since: float, others: Collection[str]) -> Found:
        after = None
        while True:
            page = await self._http.get(self._at("/batches", limit=100, after=after))
            for batch in page["data"]:
                if (batch.get("metadata") or {}).get("medqa") == token:
                    return Found(batch["id"])
            if not page.get("has_more") or page["data"][-1]["created_at"] < since - CLOCK_SLACK:
                return Found(None)
            after = page["data"][-1]["id"]

    async def ended(self, batch_id: str) -> dict[str, Any] | None:
        batch: dict[str, Any] = await self._http.get(self._at(f"/batches/{batch_id}"))
        return batch if batch["status"] in ("completed", "expired", "cancelled", "failed") else None

    async def results(self, batch: dict[str, Any]) -> AsyncIterator[Result]:
        for file in filter(None, (batch.get("output_file_id"), batch.get("error_file_id"))):
            async for line in self._http.lines(self._at(f"/files/{file}/content")):
                if response := line.get("response"):
                    yield Result(line["custom_id"], response["status_code"], response.get("body"))
                else:
                    was_left = (line.get("error") or {}).get("code") in ("batch_expired", "batch_cancelled")
                    yield Result(line["custom_id"], None if was_left else 400, {"error": line.get("error")})

    def missing_results(self, batch: dict[str, Any], size: int, statuses: list[int | None]) -> int:
        if batch["status"] == "completed":
            return super().missing_results(batch, size, statuses)
        # One that expired or was cancelled may have no file at all, so only the replies that it counts are awaited.
        return int((batch.get("request_counts") or {}).get("completed") or 0) - statuses.count(200)

    def refusal(self, batch: dict[str, Any]) -> str | None:
        if batch["status"] != "failed":
            return None
        errors = (batch.get("errors") or {}).get("data") or [{}]
        return str(errors[0].get("message") or "no reason was given")
