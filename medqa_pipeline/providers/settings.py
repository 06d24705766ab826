"""The settings that several providers share."""

from typing import Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from medqa_pipeline.config.section import incidental
from medqa_pipeline.config.values import Address, Variable
from medqa_pipeline.core.replies import Prices
from medqa_pipeline.prompting.settings import PromptSettings


class GeneratingSettings(PromptSettings):
    max_tokens: int = Field(1024, gt=0, description="The token budget of a reply, reasoning included.")
    input_price: float | None = incidental(None, ge=0, description="The price of a million input tokens.")
    output_price: float | None = incidental(None, ge=0, description="The price of a million output tokens.")
    cached_input_price: float | None = incidental(None, ge=0, description="The price of a million cached input tokens.")
    max_cost: float | None = incidental(
        None, ge=0, description="A budget for each run or night, in the prices' currency."
    )
    max_requests: int | None = incidental(None, ge=0, description="A budget for each run or night, in replies.")

    @model_validator(mode="after")
    def _budget_has_prices(self) -> Self:
        if self.max_cost is not None and None in (self.input_price, self.output_price):
            raise ValueError("`max_cost` needs `input_price` and `output_price`")
        return self

    @property
    def prices(self) -> Prices:
        return Prices(self.input_price, self.output_price, self.cached_input_price)


class ServedSettings(GeneratingSettings):
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = Field(
        None, description="The field that carries it. Default: `max_completion_tokens` for OpenAI and Azure only."
    )
    temperature: float | Literal["default"] | None = Field(
        None, description='A number, or `"default"` to send none. Default: 0, but none for Anthropic.'
    )
    logprobs: bool = Field(False, description="Ask for each token's probability, which gives `scores.confidence`.")
    extra: dict[str, JsonValue] = Field({}, description="More request fields, sent as written.")
    base_url: Address | None = Field(None, description="The server. Default: the vendor's.")
    identity: str | None = Field(None, description="Stands for the server in request hashes, so that it can move.")
    api_key_env: Variable | None = incidental(
        None, description="The variable that holds the key. Default, on the vendor's own server only: its usual one."
    )
    api_key_header: str | None = incidental(
        None, description="The header for the key. Default: the provider's, or Azure's."
    )
    concurrency: int = incidental(16, gt=0, description="Requests in flight, for each shard.")
    max_retries: int = incidental(5, ge=0, description="Retries of one request.")
    timeout: float = incidental(300, gt=0, description="Seconds allowed for one request.")
    requests_per_minute: float | None = incidental(None, gt=0, description="A rate limit to keep under.")
    tokens_per_minute: float | None = incidental(None, gt=0, description="A rate limit on input and output tokens.")

    @model_validator(mode="after")
    def _extra_adds_only(self) -> Self:
        if taken := sorted({"model", "messages", "stream"} & set(self.extra)):
            raise ValueError(f"`extra` cannot set `{taken[0]}`")
        if self.logprobs and self.provider == "anthropic":
            raise ValueError("Anthropic gives no `logprobs`; remove it")
        return self

    def shaping(self) -> dict[str, Any]:
        return super().shaping() | ({"base_url": None} if self.identity else {})
