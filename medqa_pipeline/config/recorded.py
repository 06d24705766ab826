"""The settings of a model whose replies another tool saved."""

from pydantic import Field

from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.config.values import Source
from medqa_pipeline.core.prompts import Condition


class RecordedSettings(ModelSettings):
    model: str = ""
    files: dict[Condition, Source | list[Source]] = Field(
        min_length=1, description='Files or patterns, by condition, as in `{ with_image = "replies/*.xlsx" }`.'
    )

    @property
    def own_conditions(self) -> list[Condition]:
        return self.conditions or list(self.files)
