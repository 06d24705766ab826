"""OpenAI's Responses API: the payload and the reply under `api = "responses"`."""

from typing import Any

from medqa_pipeline.core.prompts import Message, Prompt
from medqa_pipeline.core.reasoning import split_reasoning
from medqa_pipeline.core.replies import Reply
from medqa_pipeline.providers.base import ImageValue
from medqa_pipeline.providers.settings import ServedSettings
from medqa_pipeline.providers.wire import TOP_LOGPROBS, count, logprobs_in, stated_in


def payload(settings: ServedSettings, prompt: Prompt, image: ImageValue, logprobs: bool) -> dict[str, Any]:
    return {
        "model": settings.model,
        "input": [{"role": message.role, "content": _content(message, image)} for message in prompt.messages],
        "max_output_tokens": settings.token_limit,
        # Unless told, OpenAI keeps the questions for at least 30 days.
        "store": False,
        **({"instructions": system} if (system := prompt.system_message(settings.system)) else {}),
        **({"include": ["message.output_text.logprobs"], "top_logprobs": TOP_LOGPROBS} if logprobs else {}),
    }


def _content(message: Message, image: ImageValue) -> Any:
    if not message.images:
        return message.text
    return [
        {"type": "input_text", "text": part}
        if isinstance(part, str)
        else {"type": "input_image", "image_url": image(part, f"data:{part.media_type};base64,"), "detail": "auto"}
        for part in message.parts
    ]


def decode(body: dict[str, Any]) -> Reply:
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
        input_tokens=count(usage, "input_tokens"),
        output_tokens=count(usage, "output_tokens"),
        reasoning_tokens=count(usage.get("output_tokens_details"), "reasoning_tokens"),
        cached_tokens=count(usage.get("input_tokens_details"), "cached_tokens"),
        cache_write_tokens=count(usage.get("input_tokens_details"), "cache_write_tokens"),
        logprobs=logprobs_in(token for part in answer for token in part.get("logprobs") or ()),
        **stated_in(body, content),
    )
