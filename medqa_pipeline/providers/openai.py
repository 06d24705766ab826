"""OpenAI's chat completions, Responses and Batch APIs, as OpenAI and compatible servers speak them."""

from collections.abc import AsyncIterator, Collection
from functools import cached_property
from typing import IO, Any, Literal, Self
from urllib.parse import urlsplit

import orjson
from pydantic import Field, model_validator

from medqa_pipeline.core.prompts import Message, Prompt
from medqa_pipeline.core.replies import Reply, split_reasoning
from medqa_pipeline.providers.base import ImageValue, Request, ServedProvider
from medqa_pipeline.providers.batches import CLOCK_SLACK, BatchLookup, BatchResult, BatchService
from medqa_pipeline.providers.responses import TOP_LOGPROBS, common_fields, join_url, logprobs_in, token_count
from medqa_pipeline.providers.settings import ServedSettings

_VENDOR = "https://api.openai.com/v1"
_OTHER_FIELD = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


class OpenAiBatches(BatchService):
    """The Batch API: a file of requests is uploaded, and files of results come back."""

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

    async def find(self, token: str, size: int, since: float, others: Collection[str]) -> BatchLookup:
        after = None
        while True:
            page = await self._http.get(self._at("/batches", limit=100, after=after))
            for batch in page["data"]:
                if (batch.get("metadata") or {}).get("medqa") == token:
                    return BatchLookup(batch["id"])
            if not page.get("has_more") or page["data"][-1]["created_at"] < since - CLOCK_SLACK:
                return BatchLookup(None)
            after = page["data"][-1]["id"]

    async def ended(self, batch_id: str) -> dict[str, Any] | None:
        batch: dict[str, Any] = await self._http.get(self._at(f"/batches/{batch_id}"))
        return batch if batch["status"] in ("completed", "expired", "cancelled", "failed") else None

    async def results(self, batch: dict[str, Any]) -> AsyncIterator[BatchResult]:
        for file in filter(None, (batch.get("output_file_id"), batch.get("error_file_id"))):
            async for line in self._http.lines(self._at(f"/files/{file}/content")):
                if response := line.get("response"):
                    yield BatchResult(line["custom_id"], response["status_code"], response.get("body"))
                else:
                    was_left = (line.get("error") or {}).get("code") in ("batch_expired", "batch_cancelled")
                    yield BatchResult(line["custom_id"], None if was_left else 400, {"error": line.get("error")})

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
            payload = responses_payload(settings, prompt, image, self.settings.logprobs)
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
            return responses_reply(body)
        choice = body["choices"][0] if body["choices"] != [] else {}
        message = choice.get("message") or {}
        content, chunks = message.get("content") or message.get("refusal") or "", None
        if isinstance(content, list):
            chunks = "".join(_text_of(part["thinking"]) for part in content if part.get("type") == "thinking")
            content = _text_of(content)
        stated = common_fields(body, content)
        if not message and stated.get("finish") == "stop":
            raise KeyError("message")
        text, inline = split_reasoning(content)
        reasoning = message.get("reasoning") or message.get("reasoning_content") or chunks or inline
        usage = body.get("usage") or {}
        tokens_in, tokens_out = token_count(usage, "prompt_tokens"), token_count(usage, "completion_tokens")
        # Gemini counts thoughts in the total alone.
        unlisted = (
            0
            if tokens_in is None
            else max(0, (token_count(usage, "total_tokens") or 0) - tokens_in - (tokens_out or 0))
        )
        return Reply(
            text=text,
            reasoning=str(reasoning) if reasoning else None,
            input_tokens=tokens_in,
            output_tokens=(tokens_out or 0) + unlisted if unlisted else tokens_out,
            reasoning_tokens=unlisted or token_count(usage.get("completion_tokens_details"), "reasoning_tokens"),
            cached_tokens=token_count(usage.get("prompt_tokens_details"), "cached_tokens")
            or token_count(usage, "prompt_cache_hit_tokens"),
            cache_write_tokens=token_count(usage.get("prompt_tokens_details"), "cache_write_tokens"),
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


def responses_payload(settings: ServedSettings, prompt: Prompt, image: ImageValue, logprobs: bool) -> dict[str, Any]:
    """Return a request to the Responses API."""
    return {
        "model": settings.model,
        "input": [{"role": message.role, "content": _responses_content(message, image)} for message in prompt.messages],
        "max_output_tokens": settings.token_limit,
        # Unless told, OpenAI keeps the questions for at least 30 days.
        "store": False,
        **({"instructions": system} if (system := prompt.system_message(settings.system)) else {}),
        **({"include": ["message.output_text.logprobs"], "top_logprobs": TOP_LOGPROBS} if logprobs else {}),
    }


def _responses_content(message: Message, image: ImageValue) -> Any:
    if not message.images:
        return message.text
    return [
        {"type": "input_text", "text": part}
        if isinstance(part, str)
        else {"type": "input_image", "image_url": image(part, f"data:{part.media_type};base64,"), "detail": "auto"}
        for part in message.parts
    ]


def responses_reply(body: dict[str, Any]) -> Reply:
    """Read a response of the Responses API."""
    answer: list[dict[str, Any]] = []
    thoughts: list[dict[str, Any]] = []
    for item in body["output"]:
        if item["type"] == "message" and item.get("phase") != "commentary":
            answer += item["content"]
        elif item["type"] in ("message", "reasoning"):
            thoughts += item.get("content") or item.get("summary") or []
    content = "".join(part.get("text") or part.get("refusal") or "" for part in answer)
    text, inline = split_reasoning(content)
    usage = body.get("usage") or {}
    return Reply(
        text=text,
        reasoning="\n\n".join(part.get("text") or "" for part in thoughts) or inline,
        input_tokens=token_count(usage, "input_tokens"),
        output_tokens=token_count(usage, "output_tokens"),
        reasoning_tokens=token_count(usage.get("output_tokens_details"), "reasoning_tokens"),
        cached_tokens=token_count(usage.get("input_tokens_details"), "cached_tokens"),
        cache_write_tokens=token_count(usage.get("input_tokens_details"), "cache_write_tokens"),
        logprobs=logprobs_in(token for part in answer for token in part.get("logprobs") or ()),
        **common_fields(body, content),
    )
