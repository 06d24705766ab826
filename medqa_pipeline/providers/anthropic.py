"""Anthropic's Messages."""

from functools import cached_property
from typing import Any

from medqa_pipeline.core.prompts import Message, Prompt
from medqa_pipeline.core.replies import Finish, Reply
from medqa_pipeline.providers.base import ImageValue, ServedProvider
from medqa_pipeline.providers.responses import count, join_url

_VENDOR = "https://api.anthropic.com"
_FINISHES: dict[str, Finish] = {"max_tokens": "length", "model_context_window_exceeded": "length", "refusal": "blocked"}
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class AnthropicProvider(ServedProvider):
    vendor = "ANTHROPIC"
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
        settings = self.settings
        payload: dict[str, Any] = {
            "model": settings.model,
            "max_tokens": settings.max_tokens,
            "messages": [{"role": message.role, "content": _content(message, image)} for message in prompt.messages],
        }
        if settings.system:
            payload["system"] = settings.system
        if settings.temperature not in (None, "default"):
            payload["temperature"] = settings.temperature
        return payload | settings.extra

    def decode(self, body: dict[str, Any]) -> Reply:
        blocks, usage = body["content"], body.get("usage") or {}
        inputs = [tokens for name in _INPUT_COUNTS if (tokens := count(usage, name)) is not None]
        return Reply(
            text="".join(block["text"] for block in blocks if block["type"] == "text"),
            finish=_FINISHES.get(body["stop_reason"], "stop"),
            reasoning="".join(block["thinking"] for block in blocks if block["type"] == "thinking") or None,
            served_model=str(body["model"]) if body.get("model") else None,
            input_tokens=sum(inputs) if inputs else None,
            output_tokens=count(usage, "output_tokens"),
            cached_tokens=count(usage, "cache_read_input_tokens"),
        )


def _content(message: Message, image: ImageValue) -> list[dict[str, Any]]:
    return [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": image(part, "")}}
        for part in message.parts
        # Anthropic refuses a blank block, such as the space between two images.
        if not isinstance(part, str) or part.strip() or len(message.parts) == 1
    ]
