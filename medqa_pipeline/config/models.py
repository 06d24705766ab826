"""The settings that every model has. Each provider adds its own."""

from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from medqa_pipeline.config.section import Section, incidental
from medqa_pipeline.core.prompts import Condition, Control
from medqa_pipeline.core.replies import Prices


class ModelSettings(Section):
    generates: ClassVar[bool] = False
    """Whether it answers a prompt in words: it can then judge, and asking it again could give another reply."""
    is_asked: ClassVar[bool] = True
    """Whether we make its requests, and so can change them."""

    provider: str = Field(description="One of the providers below.")
    model: str = Field(min_length=1, description="The provider's name for the model, or a local model's folder.")
    benchmarks: list[str] | None = incidental(
        None, description="Evaluate on these only; `[]` suits a judge. Default: all."
    )
    conditions: list[Condition] | None = incidental(
        None, min_length=1, description="Replaces the benchmark's conditions."
    )
    queue: str | None = incidental(None, description="Celery: the queue that asks this model.")
    shards: int | None = incidental(None, ge=1, le=32, description="Celery: replaces `cluster.shards`.")
    display_name: str | None = incidental(None, min_length=1, description="Its name in the summary and in figures.")
    protocols: list[str] = incidental([], description="Also evaluate it under each of these, as `MODEL@PROTOCOL`.")
    protocol: str | None = incidental(None)
    """The one that it runs under. Reading the configuration sets this, and no user does."""
    shots: int = Field(0, ge=0, le=1000, description="Worked examples before each question.")
    samples: int = incidental(1, ge=1, le=1000, description="Draws of each request: `main`, `main+1` and so on.")
    control: Control | None = Field(
        None, description="`swapped_image`, `blank_image`, `options_only` or `shuffled_options`."
    )
    seed: int = Field(0, description="Seeds examples, controls and local sampling. Default: the study's `seed`.")
    encoding: str | None = Field(None, description="The text encoding of its corpus. Default: told from the bytes.")

    @model_validator(mode="after")
    def _has_an_effect(self) -> Self:
        stated = {
            "shots": self.shots,
            "samples": self.samples > 1,
            "control": self.control,
            "protocols": self.protocols,
        }
        if not self.is_asked and (idle := [name for name in stated if stated[name]]):
            raise ValueError(f"`{idle[0]}` cannot change replies that are recorded; remove it")
        if self.encoding and self.is_asked and not self.retrieves_from:
            raise ValueError("`encoding` is that of a `corpus`, and this model has none")
        if self.seed and self.generates and not (self.is_seeded or self.protocols or self.protocol):
            raise ValueError(
                "`seed` is for examples, controls and local sampling, and this model has none; "
                "a server's own is `extra = { seed = ... }`"
            )
        return self

    def base_model(self, name: str) -> str:
        """Given its own name, that of the section that it comes from."""
        return name.removesuffix(f"@{self.protocol}") if self.protocol else name

    @property
    def is_seeded(self) -> bool:
        return bool(self.shots) or self.control in ("swapped_image", "shuffled_options")

    @property
    def is_greedy(self) -> bool:
        """Whether these settings alone say that it answers the same in every draw."""
        return not self.generates

    def covers(self, benchmark: str) -> bool:
        return self.benchmarks is None or benchmark in self.benchmarks

    @property
    def own_conditions(self) -> list[Condition] | None:
        return self.conditions

    @property
    def prices(self) -> Prices:
        return Prices()

    @property
    def retrieves_from(self) -> str | None:
        """Its corpus, if it has one."""
        return None

    @property
    def own_prompt(self) -> str | dict[str, str] | None:
        """The prompt that stands before the benchmark's."""
        return None

    @property
    def weights(self) -> str | None:
        """What it loads into this process's memory, if anything."""
        return None

    @property
    def request_settings(self) -> dict[str, Any]:
        """The settings that its requests depend on, less those that are at their default."""
        fields = type(self).model_fields
        stated = self.model_dump(mode="json", exclude_defaults=True)
        return {name: value for name, value in stated.items() if not fields[name].json_schema_extra}
