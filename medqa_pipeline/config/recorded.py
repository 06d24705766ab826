"""The settings of a model whose replies another tool saved."""

from typing import ClassVar, Literal

from pydantic import Field

from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.config.values import Source
from medqa_pipeline.core.prompts import Condition

Role = Literal["id", "question", "reply", "options", "language", "choice", "correct", "error"]


class RecordedSettings(ModelSettings):
    is_asked: ClassVar[bool] = False

    model: str = ""
    files: dict[Condition, Source | list[Source]] = Field(
        min_length=1, description='Files or patterns, by condition, as in `{ with_image = "replies/*.xlsx" }`.'
    )
    columns: dict[Role, str | list[str]] = Field(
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
