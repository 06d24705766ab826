"""OpenAI's chat completions, as OpenAI, Azure, Gemini, Mistral, vLLM, llama.cpp and Ollama speak them."""

from functools import cached_property
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from medqa_pipeline.core.prompts import Message, Prompt
from medqa_pipeline.core.reasoning import split_reasoning
from medqa_pipeline.core.replies import Reply
from medqa_pipeline.providers import openai_responses
from medqa_pipeline.providers.base import ImageValue, Request, ServedProvider
from medqa_pipeline.providers.openai_batches import OpenAiBatches
from medqa_pipeline.providers.settings import ServedSettings
from medqa_pipeline.providers.wire import TOP_LOGPROBS, count, join_url, logprobs_in, stated_in

_VENDOR = "https://api.openai.com/v1"
_OTHER_FIELD = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


class OpenAiSettings(ServedSettings):
    api: Literal["chat", "responses"] = Field("chat", description="`chat` completions, or the `responses` API.")
    logprobs: bool = Field(False, description="Ask for each token's probability, which gives `scores.confidence`.")

    @model_validator(mode="after")
    def _suits_the_api(self) -> Self:
        if self.api == "responses" and (taken := sorted({"input", "background"} & set(self.extra))):
            raise ValueError(f"`extra` cannot set `{taken[0]}`")
        return self

    @property
    def is_greedy(self) -> bool:
        return not self.extra.get("temperature", self.temperature)


class OpenAiProvider(ServedProvider):
    Settings = OpenAiSettings
    settings: OpenAiSettings
    vendor = "OPENAI"
    Batches = OpenAiBatches

    @cached_property
    def endpoint(self) -> str:
        path = "/responses" if self.settings.api == "responses" else "/chat/completions"
        return join_url(self.settings.base_url or _VENDOR, path)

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
        settings = self.in_effect
        if self.settings.api == "responses":
            payload = openai_responses.payload(settings, prompt, image, self.settings.logprobs)
        else:
            # OpenAI's reasoning models refuse the old field, and Ollama reads no other.
            usual_field = "max_completion_tokens" if self._is_vendor or self._is_azure else "max_tokens"
            payload = {
                "model": settings.model,
                "messages": chat_messages(settings.system, prompt, image),
                settings.max_tokens_field or usual_field: settings.token_limit,
            }
            if self.settings.logprobs:
                payload |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        if settings.temperature != "default":
            payload["temperature"] = settings.temperature or 0.0
        return payload | settings.extra

    def as_sent(self, request: Request, max_tokens: int | None = None) -> Request:
        sent = super().as_sent(request, max_tokens)
        # Else the project's setting decides whether OpenAI keeps the question. Other servers may refuse the field.
        if (
            self._is_vendor or (self._is_azure and "/openai/v1/" in self.endpoint)
        ) and "store" not in self.settings.extra:
            sent.overrides["store"] = False
        return sent

    def instead_of(self, parameter: str) -> dict[str, Any]:
        if parameter == "temperature" and self.in_effect.temperature is None:
            return {"temperature": "default"}
        if parameter in _OTHER_FIELD and self.in_effect.max_tokens_field is None:
            return {"max_tokens_field": _OTHER_FIELD[parameter]}
        return {}

    def decode(self, body: dict[str, Any]) -> Reply:
        if "choices" not in body:
            return openai_responses.decode(body)
        choice = body["choices"][0] if body["choices"] != [] else {}
        message = choice.get("message") or {}
        content, chunks = message.get("content") or message.get("refusal") or "", None
        if isinstance(content, list):
            chunks = "".join(_text_of(part["thinking"]) for part in content if part.get("type") == "thinking")
            content = _text_of(content)
        stated = stated_in(body, content)
        if not message and stated.get("finish") == "stop":
            raise KeyError("message")
        text, inline = split_reasoning(content)
        reasoning = message.get("reasoning") or message.get("reasoning_content") or chunks or inline
        usage = body.get("usage") or {}
        tokens_in, tokens_out = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
        # Gemini counts thoughts in the total alone.
        unlisted = (
            0 if tokens_in is None else max(0, (count(usage, "total_tokens") or 0) - tokens_in - (tokens_out or 0))
        )
        return Reply(
            text=text,
            reasoning=str(reasoning) if reasoning else None,
            input_tokens=tokens_in,
            output_tokens=(tokens_out or 0) + unlisted if unlisted else tokens_out,
            reasoning_tokens=unlisted or count(usage.get("completion_tokens_details"), "reasoning_tokens"),
            cached_tokens=count(usage.get("prompt_tokens_details"), "cached_tokens")
            or count(usage, "prompt_cache_hit_tokens"),
            cache_write_tokens=count(usage.get("prompt_tokens_details"), "cache_write_tokens"),
            logprobs=logprobs_in(tokens.get("content")) if isinstance(tokens := choice.get("logprobs"), dict) else None,
            **stated,
        )


def chat_messages(configured: str | None, prompt: Prompt, image: ImageValue) -> list[dict[str, Any]]:
    system = prompt.system_message(configured)
    messages = [{"role": message.role, "content": _content(message, image)} for message in prompt.messages]
    return [{"role": "system", "content": system}, *messages] if system else messages


def _content(message: Message, image: ImageValue) -> Any:
    if not message.images:
        return message.text
    return [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image_url", "image_url": {"url": image(part, f"data:{part.media_type};base64,")}}
        for part in message.parts
    ]


def _text_of(parts: Any) -> str:
    return parts if isinstance(parts, str) else "".join(part["text"] for part in parts if part.get("type") == "text")
