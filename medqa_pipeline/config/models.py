"""The settings that every model has, those of recorded replies, and protocols. Each provider adds its own settings."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, create_model, model_validator

from medqa_pipeline.config.values import Section, SourcePath, unhashed
from medqa_pipeline.core.prompts import Condition, Control
from medqa_pipeline.core.replies import Prices

ReplyColumn = Literal["id", "question", "reply", "options", "language", "choice", "correct", "error"]
# These say which model it is, or what it may spend under all its protocols together.
_MODELS_OWN = (
    *("provider", "model", "base_url", "identity", "files", "display_name"),
    *("protocols", "protocol", "max_cost", "max_requests"),
)


class ModelSettings(Section):
    generates: ClassVar[bool] = False
    """Whether it answers a prompt in words: it can then judge, and asking it again could give another reply."""
    is_asked: ClassVar[bool] = True
    """Whether we make its requests, and so can change them."""

    provider: str = Field(description="One of the providers below.")
    model: str = Field(min_length=1, description="The provider's name for the model, or a local model's folder.")
    benchmarks: list[str] | None = unhashed(
        None, description="Evaluate on these only; `[]` suits a judge. Default: all."
    )
    conditions: list[Condition] | None = unhashed(
        None, min_length=1, description="Replaces the benchmark's conditions."
    )
    queue: str | None = unhashed(None, description="Celery: the queue that asks this model.")
    shards: int | None = unhashed(None, ge=1, le=32, description="Celery: replaces `cluster.shards`.")
    display_name: str | None = unhashed(None, min_length=1, description="Its name in the summary and in figures.")
    protocols: list[str] = unhashed([], description="Also evaluate it under each of these, as `MODEL@PROTOCOL`.")
    protocol: str | None = unhashed(None)
    """The one that it runs under. Reading the configuration sets this, and no user does."""
    shots: int = Field(0, ge=0, le=1000, description="Worked examples before each question.")
    samples: int = unhashed(1, ge=1, le=1000, description="Draws of each request: `main`, `main+1` and so on.")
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
        """Return the name of the section that a model comes from, without its `@PROTOCOL`."""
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
    def system_message(self) -> str | None:
        return None

    @property
    def scores_options(self) -> bool:
        """Whether it picks the option whose words are likeliest, and writes no answer."""
        return False

    @property
    def passage_count(self) -> int:
        """How many retrieved passages go into each prompt."""
        return 0

    @property
    def most_output_tokens(self) -> int:
        """The most tokens that one request may generate; 0 if its tokens are not counted."""
        return 0

    @property
    def request_budget(self) -> int | None:
        return None

    @property
    def cost_budget(self) -> float | None:
        return None

    @property
    def image_token_reserve(self) -> int:
        """The tokens that a budget sets aside for an image."""
        return 0

    @property
    def has_limits(self) -> bool:
        """Whether it has a budget or a rate limit."""
        return self.request_budget is not None or self.cost_budget is not None

    @property
    def uses_batches(self) -> bool:
        return False

    @property
    def normal_endings(self) -> list[str]:
        """The unknown finish reasons that the user has declared to mean a whole reply."""
        return []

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
        """The prompt that replaces the benchmark's, if there is one."""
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


class RecordedSettings(ModelSettings):
    """The settings of a model whose replies another tool saved."""

    is_asked: ClassVar[bool] = False

    model: str = ""
    files: dict[Condition, SourcePath | list[SourcePath]] = Field(
        min_length=1, description='Files or patterns, by condition, as in `{ with_image = "replies/*.xlsx" }`.'
    )
    columns: dict[ReplyColumn, str | list[str]] = Field(
        {},
        description='A table\'s columns, by role, as in `{ id = "No.", reply = "Respuesta" }`. Default: usual names.',
    )
    encoding: str | None = Field(None, description="The files' text encoding. Default: told from their bytes.")
    scorer: str | None = Field(
        None, description="Which of a log's scorers or filters gives its own grading. Default: the first."
    )
    numbered: bool = Field(False, description="Whether the options were shown as 1, 2, 3. A log says so by itself.")

    @property
    def own_conditions(self) -> list[Condition]:
        return self.conditions or list(self.files)


class ProtocolSettings(Section):
    """A protocol: a named set of a model's settings. A model under one is a model of its own, named MODEL@PROTOCOL."""

    @model_validator(mode="before")
    @classmethod
    def _leaves_the_model_alone(cls, written: Any) -> Any:
        if isinstance(written, dict) and (own := [name for name in _MODELS_OWN if name in written]):
            raise ValueError(f"`{own[0]}` belongs in the model's own section, and holds under all its protocols")
        return written


def protocol_settings(kinds: Iterable[type[ModelSettings]]) -> type[ProtocolSettings]:
    """Create the class of a protocol's section, which takes the settings of any of these kinds of model."""
    fields: dict[str, Any] = {}
    for kind in kinds:
        for name, field in kind.model_fields.items():
            if name not in _MODELS_OWN and not field.is_required():
                fields.setdefault(name, (field.annotation, field))
    return create_model("ProtocolSettings", __base__=ProtocolSettings, **fields)


def under_protocols(name: str, section: Mapping[str, Any], protocols: Mapping[str, Section]) -> dict[str, Any]:
    """Return, by name, a section for this model under each of its `protocols`. `extra` is merged key by key."""
    sections = {}
    for protocol in section.get("protocols") or ():
        if protocol not in protocols:
            known = f"there are {', '.join(protocols)}" if protocols else f"add [protocols.{protocol}]"
            raise ValueError(f"{name} names the protocol {protocol}, which has no section; {known}")
        own = {key: value for key, value in section.items() if key != "protocols"} | {"protocol": protocol}
        for key, value in protocols[protocol].as_written().items():
            own[key] = own.get(key, {}) | value if key == "extra" else value
        sections[f"{name}@{protocol}"] = own
    return sections
