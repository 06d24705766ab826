"""The settings of a model that runs through transformers."""

from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from medqa_pipeline.config.section import incidental
from medqa_pipeline.config.values import folder_of
from medqa_pipeline.providers.settings import GeneratingSettings


class TransformersSettings(GeneratingSettings):
    method: Literal["generate", "likelihood"] = Field(
        "generate", description="`generate` a reply, or score the options by `likelihood`."
    )
    revision: str | None = Field(None, description="A branch, tag or commit on the Hub.")
    device: str = incidental("auto", description="`auto`, `cpu`, `cuda`, `cuda:N` or `mps`.")
    dtype: Literal["auto", "float32", "float16", "bfloat16"] = Field(
        "auto", description="The precision. `auto` suits the device."
    )
    batch_size: int | None = incidental(None, gt=0, description="Questions at once. Default: by device.")
    image_splitting: bool | None = Field(None, description="Cut images into tiles. Default: the model's.")

    @field_validator("model")
    @classmethod
    def _locate_folder(cls, model: str, info: ValidationInfo) -> str:
        folder = folder_of(info) / Path(model).expanduser()
        return str(folder.resolve()) if folder.is_dir() or model.startswith((".", "/", "~")) else model

    @property
    def own_prompt(self) -> str | None:
        return self.prompt or ("continuation-v1" if self.method == "likelihood" else None)
