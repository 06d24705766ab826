"""The settings that several providers share."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, ValidationInfo, model_validator

from medqa_pipeline.config.values import (
    Address,
    Header,
    Variable,
    address_has_secret,
    config_folder,
    secret_field,
    unhashed,
)
from medqa_pipeline.core.replies import AUTO_TOKENS, TOKEN_FIELDS, Prices, ending_by
from medqa_pipeline.prompting.settings import PromptSettings


class BudgetedSettings(PromptSettings):
    max_requests: int | None = unhashed(
        None, ge=0, description="A budget for each run or night, in requests that were answered or timed out."
    )

    @property
    def request_budget(self) -> int | None:
        return self.max_requests


class GeneratingSettings(BudgetedSettings):
    max_tokens: int = Field(AUTO_TOKENS, gt=0, description="The token limit of a reply, reasoning included.")
    input_price: float | None = unhashed(None, ge=0, description="The price of a million input tokens.")
    output_price: float | None = unhashed(None, ge=0, description="The price of a million output tokens.")
    cached_input_price: float | None = unhashed(None, ge=0, description="The price of a million cached input tokens.")
    max_cost: float | None = unhashed(
        None, ge=0, description="A budget for each run or night, in the prices' currency."
    )
    max_image_tokens: int = unhashed(50_000, ge=0, description="The tokens that `max_cost` sets aside for an image.")

    @model_validator(mode="after")
    def _budget_has_prices(self) -> Self:
        if self.max_cost is not None and None in (self.input_price, self.output_price):
            raise ValueError("`max_cost` needs `input_price` and `output_price`")
        return self

    @property
    def prices(self) -> Prices:
        return Prices(self.input_price, self.output_price, self.cached_input_price)

    @property
    def most_output_tokens(self) -> int:
        return self.max_tokens

    @property
    def cost_budget(self) -> float | None:
        return self.max_cost

    @property
    def image_token_reserve(self) -> int:
        return self.max_image_tokens


class ServedSettings(GeneratingSettings):
    max_tokens: Annotated[int, Field(gt=0)] | Literal["auto"] = Field(  # type: ignore[assignment]
        "auto",
        description='The token limit of a reply, reasoning included. `"auto"`: 16,000, or what the server has room for.',
    )
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = Field(
        None, description="The field that carries it. Default: `max_completion_tokens` for OpenAI and Azure only."
    )
    temperature: float | Literal["default"] | None = Field(
        None,
        description='A number, or `"default"` to send none. Default: 0 if the server takes it; none for Anthropic.',
    )
    extra: dict[str, JsonValue] = Field({}, description="More request fields, sent as written. No secrets.")
    base_url: Address | None = Field(None, description="The server. Default: the vendor's.")
    identity: str | None = Field(None, description="Stands for the server in request hashes, so that it can move.")
    api_key_env: Variable | None = unhashed(
        None, description="The variable that holds the key. Default, on the vendor's own server only: its usual one."
    )
    api_key_header: str | None = unhashed(
        None, description="The header for the key. Default: the provider's, or Azure's."
    )
    headers_env: dict[Header, Variable] = unhashed({}, description="More headers, each with its value's variable.")
    query_env: dict[Header, Variable] = unhashed({}, description="More URL parameters, each with its value's variable.")
    batch: bool = unhashed(False, description="Use the vendor's batches: half the price, and replies within a day.")
    cache_write_price: float | None = unhashed(
        None, ge=0, description="The price of a million tokens written to the cache. Default: 1.25 times `input_price`."
    )
    normal_finish_reasons: list[str] = unhashed([], description="Unknown finish reasons that mean a whole reply.")
    concurrency: int = unhashed(16, gt=0, description="Requests in flight, for each shard.")
    max_retries: int = unhashed(5, ge=0, description="Retries of one request.")
    timeout: float | None = unhashed(
        None, gt=0, description="Seconds allowed for one request. Default: 600, or a tenth of `max_tokens` if more."
    )
    patience: float = unhashed(600, ge=0, description="Seconds to wait for a server that answered, then went away.")
    requests_per_minute: float | None = unhashed(None, gt=0, description="A rate limit to keep under.")
    tokens_per_minute: float | None = unhashed(
        None, gt=0, description="A quota, charged each prompt and its `max_tokens`."
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if taken := sorted({"model", "messages", "stream"} & set(self.extra)):
            raise ValueError(f"`extra` cannot set `{taken[0]}`")
        for reason in self.normal_finish_reasons:
            if ending_by(reason).finish not in ("unknown", "stop"):
                raise ValueError(f'`normal_finish_reasons`: "{reason}" is known not to be a normal end; remove it')
        return self

    @model_validator(mode="after")
    def _holds_no_secret(self, info: ValidationInfo) -> Self:
        if config_folder(info) == Path():
            return self  # These come from the history, which must open whatever it holds.
        if place := secret_field(self.extra, "extra"):
            raise ValueError(
                f"`{place}` seems to hold a secret, and would be stored with each reply; use `api_key_env` or `headers_env`"
            )
        if address_has_secret(self.base_url or ""):
            raise ValueError(
                "`base_url` seems to hold a secret, and would be stored with each reply; use `api_key_env` or `query_env`"
            )
        return self

    @property
    def prices(self) -> Prices:
        return super().prices._replace(cache_write=self.cache_write_price)

    @property
    def is_greedy(self) -> bool:
        return self.extra.get("temperature", self.temperature) == 0

    @property
    def has_limits(self) -> bool:
        return super().has_limits or bool(self.requests_per_minute or self.tokens_per_minute)

    @property
    def uses_batches(self) -> bool:
        return self.batch

    @property
    def normal_endings(self) -> list[str]:
        return self.normal_finish_reasons

    @property
    def seconds_allowed(self) -> float:
        return self.timeout or max(600, self.most_output_tokens / 10)

    @property
    def token_limit(self) -> int:
        return AUTO_TOKENS if self.max_tokens == "auto" else self.max_tokens

    @property
    def most_output_tokens(self) -> int:
        """The most tokens that one request may generate. `extra` may raise the limit, or ask for several replies."""
        stated = {name: value for name, value in self.extra.items() if isinstance(value, int)}
        return max([self.token_limit, *(stated.get(name, 0) for name in TOKEN_FIELDS)]) * stated.get("n", 1)

    @property
    def request_settings(self) -> dict[str, Any]:
        return super().request_settings | ({"base_url": None} if self.identity else {})
