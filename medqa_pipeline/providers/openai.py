"""OpenAI's chat completions, as OpenAI, Azure, Gemini, vLLM, llama.cpp and Ollama speak them."""

from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from medqa_pipeline.core.prompts import Message, Prompt
from medqa_pipeline.core.reasoning import split_reasoning
from medqa_pipeline.core.replies import Finish, Reply
from medqa_pipeline.providers.base import ImageValue, ServedProvider
from medqa_pipeline.providers.responses import TOP_LOGPROBS, count, join_url, logprobs_in

_VENDOR = "https://api.openai.com/v1"


class OpenAiProvider(ServedProvider):
    vendor = "OPENAI"

    @cached_property
    def endpoint(self) -> str:
        return join_url(self.settings.base_url or _VENDOR, "/chat/completions")

    @cached_property
    def _is_vendor(self) -> bool:
        return self.endpoint.startswith(f"{_VENDOR}/")

    @cached_property
    def _is_azure(self) -> bool:
        url = urlsplit(self.endpoint)
        own_path = url.path.startswith("/openai/deployments/")
        return own_path or (url.hostname or "").endswith((".azure.com", ".azure.us"))

    def key_variable(self) -> str | None:
        return self.settings.api_key_env or ("OPENAI_API_KEY" if self._is_vendor else None)

    def headers(self, key: str | None) -> dict[str, str]:
        header = self.settings.api_key_header or ("api-key" if self._is_azure else "Authorization")
        return {header: f"Bearer {key}" if header.lower() == "authorization" else key} if key else {}

    def payload(self, prompt: Prompt, image: ImageValue) -> dict[str, Any]:
        settings = self.settings
        messages = [{"role": message.role, "content": _content(message, image)} for message in prompt.messages]
        system = [{"role": "system", "content": settings.system}] if settings.system else []
        # OpenAI's reasoning models refuse the old field, and Ollama reads no other.
        usual_field = "max_completion_tokens" if self._is_vendor or self._is_azure else "max_tokens"
        payload = {
            "model": settings.model,
            "messages": system + messages,
            settings.max_tokens_field or usual_field: settings.max_tokens,
        }
        if settings.temperature != "default":
            payload["temperature"] = settings.temperature or 0.0
        if settings.logprobs:
            payload |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        return payload | settings.extra

    def decode(self, body: dict[str, Any]) -> Reply:
        # Gemini reports a blocked prompt with no choices, and a blocked reply with no message.
        choice = body["choices"][0] if body["choices"] != [] else {"finish_reason": "content_filter"}
        reason = str(choice.get("finish_reason") or "")
        finish: Finish = (
            "blocked" if reason.startswith("content_filter") else "length" if reason == "length" else "stop"
        )
        if reason == "error":
            raise ValueError("the server ended the reply with an error")
        message: Any = (choice.get("message") or {}) if finish == "blocked" else choice["message"]
        content = message.get("content") or message.get("refusal") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        text, inline = split_reasoning(content)
        reasoning = message.get("reasoning") or message.get("reasoning_content") or inline
        usage = body.get("usage") or {}
        return Reply(
            text=text,
            finish=finish,
            reasoning=str(reasoning) if reasoning else None,
            served_model=str(body["model"]) if body.get("model") else None,
            input_tokens=count(usage, "prompt_tokens"),
            output_tokens=count(usage, "completion_tokens"),
            reasoning_tokens=count(usage.get("completion_tokens_details"), "reasoning_tokens"),
            cached_tokens=count(usage.get("prompt_tokens_details"), "cached_tokens"),
            logprobs=logprobs_in(choice["logprobs"].get("content")) if choice.get("logprobs") else None,
        )


def _content(message: Message, image: ImageValue) -> Any:
    if not message.images:
        return message.text
    return [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image_url", "image_url": {"url": image(part, f"data:{part.media_type};base64,")}}
        for part in message.parts
    ]
