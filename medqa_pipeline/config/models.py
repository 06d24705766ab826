"""The settings of a model."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, ValidationInfo, model_validator

from medqa_pipeline.config.section import Section
from medqa_pipeline.config.values import Address, Place, Source, Variable, Wording, folder_of
from medqa_pipeline.core.prompts import Condition

_SERVED = {"base_url", "identity", "api_key_env", "api_key_header", "concurrency", "max_retries", "timeout"}
_SERVED |= {"requests_per_minute", "tokens_per_minute", "extra", "max_tokens_field", "temperature"}
_GENERATING = {"prompt", "system", "max_tokens", "max_image_side", "max_image_bytes", "corpus", "passages"}
_GENERATING |= {"input_price", "output_price", "cached_input_price", "max_cost", "max_requests"}
_LOCAL = {"method", "revision", "device", "dtype", "batch_size", "image_splitting"}
_COMMON = {"provider", "model", "benchmarks", "conditions", "queue", "shards"}
PROVIDER_SETTINGS = {
    "openai": _COMMON | _SERVED | _GENERATING,
    "anthropic": _COMMON | _SERVED | _GENERATING,
    "transformers": _COMMON | _LOCAL | _GENERATING,
    "baseline": _COMMON | {"corpus", "seed"},
    "recorded": (_COMMON - {"shards"}) | {"files"},
}


class ModelSettings(Section):
    provider: Literal["openai", "anthropic", "transformers", "baseline", "recorded"] = Field(
        description="`openai` (any compatible server), `anthropic`, `transformers`, `baseline` or `recorded`."
    )
    model: str = Field("", description="The provider's name for the model, or a local model's folder.")
    benchmarks: list[str] | None = Field(None, description="Evaluate on these only; `[]` suits a judge. Default: all.")
    conditions: list[Condition] | None = Field(None, min_length=1, description="Replaces the benchmark's conditions.")
    prompt: Wording | None = Field(None, description="Replaces the benchmark's prompt.")
    system: str | None = Field(None, description="A system message.")
    max_tokens: int = Field(1024, gt=0, description="The token budget of a reply, reasoning included.")
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = Field(
        None, description="The field that carries it. Default: `max_completion_tokens` for OpenAI and Azure only."
    )
    temperature: float | Literal["default"] | None = Field(
        None, description='A number, or `"default"` to send none. Default: 0, but none for Anthropic.'
    )
    extra: dict[str, JsonValue] = Field({}, description="More request fields, sent as written.")
    base_url: Address | None = Field(None, description="The server. Default: the vendor's.")
    identity: str | None = Field(None, description="Stands for the server in request hashes, so that it can move.")
    api_key_env: Variable | None = Field(
        None, description="The variable that holds the key. Default, on the vendor's own server only: its usual one."
    )
    api_key_header: str | None = Field(None, description="The header for the key. Default: the provider's, or Azure's.")
    concurrency: int = Field(16, gt=0, description="Requests in flight, for each shard.")
    max_retries: int = Field(5, ge=0, description="Retries of one request.")
    timeout: float = Field(300, gt=0, description="Seconds allowed for one request.")
    requests_per_minute: float | None = Field(None, gt=0, description="A rate limit to keep under.")
    tokens_per_minute: float | None = Field(None, gt=0, description="A rate limit on input and output tokens.")
    input_price: float | None = Field(None, ge=0, description="The price of a million input tokens.")
    output_price: float | None = Field(None, ge=0, description="The price of a million output tokens.")
    cached_input_price: float | None = Field(None, ge=0, description="The price of a million cached input tokens.")
    max_cost: float | None = Field(None, ge=0, description="A budget for each run or night, in the prices' currency.")
    max_requests: int | None = Field(None, ge=0, description="A budget for each run or night, in replies.")
    max_image_side: int | None = Field(None, ge=16, description="Larger images are scaled down. Default: 8,000 pixels.")
    max_image_bytes: int | None = Field(
        None, ge=10_000, description="Heavier images are compressed. Default: 15 MB; 3.75 MB for Anthropic."
    )
    method: Literal["generate", "likelihood"] = Field(
        "generate", description="Local models: `generate` a reply, or score the options by `likelihood`."
    )
    revision: str | None = Field(None, description="Local models: a branch, tag or commit on the Hub.")
    device: str = Field("auto", description="Local models: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.")
    dtype: Literal["auto", "float32", "float16", "bfloat16"] = Field(
        "auto", description="Local models: the precision. `auto` suits the device."
    )
    batch_size: int | None = Field(None, gt=0, description="Local models: questions at once. Default: by device.")
    image_splitting: bool | None = Field(None, description="Local models: cut images into tiles. Default: the model's.")
    seed: int = Field(0, description="The `random` baseline's seed.")
    corpus: Place | None = Field(None, description="Text files or JSON Lines to retrieve from: a file or a folder.")
    passages: int = Field(3, gt=0, description="How many retrieved passages go into the prompt.")
    files: dict[Condition, Source | list[Source]] = Field(
        {}, description="Recorded replies: files or patterns, by condition."
    )
    queue: str | None = Field(None, description="Celery: the queue that asks this model.")
    shards: int | None = Field(None, ge=1, le=32, description="Celery: replaces `cluster.shards`.")

    @model_validator(mode="before")
    @classmethod
    def _locate_model_folder(cls, data: Any, info: ValidationInfo) -> Any:
        if isinstance(data, dict) and data.get("provider") == "transformers" and isinstance(data.get("model"), str):
            folder = folder_of(info) / Path(data["model"]).expanduser()
            if data["model"] and (folder.is_dir() or data["model"].startswith((".", "/", "~"))):
                return {**data, "model": str(folder.resolve())}
        return data

    @model_validator(mode="after")
    def _fit_provider(self) -> Self:
        if foreign := sorted(self.model_fields_set - PROVIDER_SETTINGS[self.provider]):
            raise ValueError(f"`{foreign[0]}` means nothing to the provider {self.provider}; remove it")
        if self.provider == "recorded" and not self.files:
            raise ValueError('recorded replies need `files = { with_image = "..." }` or `without_image`')
        if self.provider != "recorded" and not self.model:
            raise ValueError("`model` is missing")
        if self.provider == "baseline" and not re.fullmatch(r"random|longest|retrieval|blind-([1-9]|10)", self.model):
            raise ValueError("the baselines are random, longest, blind-1 to blind-10 and retrieval")
        if self.provider == "baseline" and (self.model == "retrieval") != (self.corpus is not None):
            raise ValueError("the `retrieval` baseline, and no other, needs a `corpus`")
        if self.max_cost is not None and None in (self.input_price, self.output_price):
            raise ValueError("`max_cost` needs `input_price` and `output_price`")
        if taken := sorted({"model", "messages", "stream"} & set(self.extra)):
            raise ValueError(f"`extra` cannot set `{taken[0]}`")
        return self

    @property
    def can_drift(self) -> bool:
        """Whether asking again could give another reply."""
        return self.provider not in ("baseline", "recorded")

    def covers(self, benchmark: str) -> bool:
        return self.benchmarks is None or benchmark in self.benchmarks
