"""The settings that every model has. Each provider adds its own."""

from pathlib import PurePath
from typing import Any, ClassVar

from pydantic import Field

from medqa_pipeline.config.section import Section, incidental
from medqa_pipeline.core.prompts import Condition
from medqa_pipeline.core.replies import Prices


class ModelSettings(Section):
    generates: ClassVar[bool] = False
    """Whether it answers a prompt in words: it can then judge, and asking it again could give another reply."""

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

    def shaping(self) -> dict[str, Any]:
        """The settings that its requests depend on. A path counts by its last part, so that a study can move."""
        fields = type(self).model_fields
        stated = self.model_dump(mode="json", exclude_defaults=True)
        return {name: _movable(value) for name, value in stated.items() if not fields[name].json_schema_extra}


def _movable(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _movable(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_movable(inner) for inner in value]
    return PurePath(value).name if isinstance(value, str) and value.startswith("/") else value
