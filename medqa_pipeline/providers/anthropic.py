"""Anthropic's Messages API, and its batches."""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable
from datetime import datetime
from functools import cached_property
from typing import IO, Any
from urllib.parse import urlsplit

import orjson

from medqa_pipeline.core.prompts import Message, Prompt
from medqa_pipeline.core.replies import Reply
from medqa_pipeline.providers.base import ImageValue, ServedProvider
from medqa_pipeline.providers.batches import CLOCK_SLACK, BatchLookup, BatchResult, BatchService
from medqa_pipeline.providers.responses import common_fields, join_url, token_count

_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}
_VENDOR = "https://api.anthropic.com"
# Where Anthropic's own client starts to stream, so that no proxy takes the connection for idle.
_STREAM_ABOVE = 21_333
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class AnthropicBatches(BatchService):
    """Message Batches: the requests are posted in one body, and a file of results comes back."""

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

    async def find(self, token: str, size: int, since: float, others: Collection[str]) -> BatchLookup:
        """Look for a batch by its custom ids, which show only once it has ended."""
        after, is_sure = None, True
        while True:
            page = await self._http.get(self._at(limit=100, after_id=after))
            for batch in page["data"]:
                if _created(batch) < since - CLOCK_SLACK:
                    return BatchLookup(None, is_sure)
                if batch["id"] in others or sum(batch["request_counts"].values()) != size or batch.get("archived_at"):
                    continue
                if batch["processing_status"] != "ended":
                    is_sure = False
                elif [result async for result in self.results(batch) if result.custom_id.startswith(token)]:
                    return BatchLookup(batch["id"])
            if not page.get("has_more"):
                return BatchLookup(None, is_sure)
            after = page["data"][-1]["id"]

    async def ended(self, batch_id: str) -> dict[str, Any] | None:
        batch: dict[str, Any] = await self._http.get(self._at(f"/{batch_id}"))
        return batch if batch["processing_status"] == "ended" else None

    async def results(self, batch: dict[str, Any]) -> AsyncIterator[BatchResult]:
        # Behind a gateway the stated address is another server's, which must not be sent the key.
        stated = batch.get("results_url") or ""
        url = stated if urlsplit(stated)[:2] == self._endpoint[:2] else self._at(f"/{batch['id']}/results")
        async for line in self._http.lines(url):
            result = line["result"]
            if result["type"] == "succeeded":
                yield BatchResult(line["custom_id"], 200, result["message"])
            elif result["type"] == "errored":
                yield BatchResult(
                    line["custom_id"], _STATUSES.get(result["error"]["error"]["type"], 500), result["error"]
                )
            else:
                yield BatchResult(line["custom_id"], None, None)

    def refusal(self, batch: dict[str, Any]) -> str | None:
        return "its results are no longer kept" if batch.get("archived_at") else None


def _created(batch: dict[str, Any]) -> float:
    return datetime.fromisoformat(batch["created_at"]).timestamp()


class AnthropicProvider(ServedProvider):
    vendor = "ANTHROPIC"
    Batches = AnthropicBatches
    # 5 MB once in base64.
    max_image_bytes = 3_750_000

    @cached_property
    def endpoint(self) -> str:
        return join_url(self.settings.base_url or _VENDOR, "/v1/messages")

    def key_variable(self) -> str | None:
        return self.settings.api_key_env or ("ANTHROPIC_API_KEY" if self.endpoint.startswith(f"{_VENDOR}/") else None)

    def headers(self, key: str | None) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({self.settings.api_key_header or "x-api-key": key} if key else {})

    def payload(self, prompt: Prompt, image: ImageValue) -> dict[str, Any]:
        settings = self.in_effect
        payload: dict[str, Any] = {
            "model": settings.model,
            "max_tokens": settings.token_limit,
            "messages": [{"role": message.role, "content": _content(message, image)} for message in prompt.messages],
        }
        if prompt.shared_prefix:
            payload["messages"][0]["content"][0]["cache_control"] = {"type": "ephemeral"}
        if system := prompt.system_message(settings.system):
            payload["system"] = system
        if settings.temperature not in (None, "default"):
            payload["temperature"] = settings.temperature
        return payload | settings.extra

    def decode(self, body: dict[str, Any]) -> Reply:
        blocks, usage = body["content"], body.get("usage") or {}
        inputs = [tokens for name in _INPUT_COUNTS if (tokens := token_count(usage, name)) is not None]
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        return Reply(
            text=text,
            reasoning="".join(block["thinking"] for block in blocks if block["type"] == "thinking") or None,
            input_tokens=sum(inputs) if inputs else None,
            output_tokens=token_count(usage, "output_tokens"),
            reasoning_tokens=token_count(usage.get("output_tokens_details"), "thinking_tokens"),
            cached_tokens=token_count(usage, "cache_read_input_tokens"),
            cache_write_tokens=token_count(usage, "cache_creation_input_tokens"),
            **common_fields(body, text),
        )

    @property
    def streams(self) -> bool:
        return self.in_effect.most_output_tokens > _STREAM_ABOVE

    def join_stream(self, events: Iterable[Any]) -> Any:
        message: dict[str, Any] = {}
        pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
        for event in events:
            match event:
                case {"type": "message_start", "message": started}:
                    message = started | {"content": []}
                case {"type": "content_block_start", "content_block": block}:
                    message["content"].append(block)
                case {"type": "content_block_delta", "index": index, "delta": delta}:
                    for name in delta.keys() & {"text", "thinking"}:
                        pieces[index, name].append(delta[name])
                case {"type": "message_delta", "delta": delta}:
                    counted = {name: n for name, n in (event.get("usage") or {}).items() if n is not None}
                    message |= delta | {"usage": (message.get("usage") or {}) | counted}
                case {"type": "error"}:
                    return event
        for (index, name), texts in pieces.items():
            message["content"][index][name] = message["content"][index].get(name, "") + "".join(texts)
        return message if message.get("stop_reason") else {"error": {"message": "the stream broke off"}}


def _content(message: Message, image: ImageValue) -> list[dict[str, Any]]:
    return [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": image(part, "")}}
        for part in message.parts
        # Anthropic refuses a blank block, such as the space between two images.
        if not isinstance(part, str) or part.strip() or len(message.parts) == 1
    ]
