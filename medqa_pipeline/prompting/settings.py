"""The settings of a model that is put a prompt."""

from typing import ClassVar

from pydantic import Field

from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.config.values import Place
from medqa_pipeline.prompting.wording import Wording


class PromptSettings(ModelSettings):
    generates: ClassVar[bool] = True

    prompt: Wording | None = Field(None, description="Replaces the benchmark's prompt; may be a table by language.")
    system: str | None = Field(None, description="A system message.")
    max_image_side: int | None = Field(None, ge=16, description="Larger images are scaled down. Default: 8,000 pixels.")
    max_image_bytes: int | None = Field(
        None, ge=10_000, description="Heavier images are compressed. Default: 15 MB; 3.75 MB for Anthropic."
    )
    corpus: Place | None = Field(None, description="Text files or JSON Lines to retrieve from: a file or a folder.")
    passages: int = Field(3, gt=0, description="How many retrieved passages go into the prompt.")

    @property
    def own_prompt(self) -> str | dict[str, str] | None:
        return self.prompt

    @property
    def scores_options(self) -> bool:
        """Whether it picks the option whose words are likeliest, and writes no answer."""
        return False

    @property
    def retrieves_from(self) -> str | None:
        return self.corpus
