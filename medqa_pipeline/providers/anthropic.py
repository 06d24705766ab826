"""Anthropic's Messages."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from medqa_pipeline.core.prompts import Message, Prompt
from medqa_pipeline.core.replies import Reply
from medqa_pipeline.providers.anthropic_batches import AnthropicBatches
from medqa_pipeline.providers.base import ImageValue, ServedProvider
from medqa_pipeline.providers.wire import count, join_url, stated_in

_VENDOR = "https://api.anthropic.com"
# Where Anthropic's own client starts to stream, so that no proxy takes the connection for idle.
_STREAM_ABOVE = 21_333
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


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
        inputs = [tokens for name in _INPUT_COUNTS if (tokens := count(usage, name)) is not None]
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        return Reply(
            text=text,
            reasoning="".join(block["thinking"] for block in blocks if block["type"] == "thinking") or None,
            input_tokens=sum(inputs) if inputs else None,
            output_tokens=count(usage, "output_tokens"),
            reasoning_tokens=count(usage.get("output_tokens_details"), "thinking_tokens"),
            cached_tokens=count(usage, "cache_read_input_tokens"),
            cache_write_tokens=count(usage, "cache_creation_input_tokens"),
            **stated_in(body, text),
        )

    @property
    def streams(self) -> bool:
        return self.in_effect.most_output_tokens > _STREAM_ABOVE

    def gathered(self, events: Iterable[Any]) -> Any:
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
