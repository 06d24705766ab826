"""The settings of a model that runs through transformers."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from medqa_pipeline.config.values import config_folder, unhashed
from medqa_pipeline.providers.settings import GeneratingSettings


def _located(name: str, info: ValidationInfo) -> str:
    """A folder's path is made absolute. Any other name is the Hub's."""
    folder = config_folder(info) / Path(name).expanduser()
    return str(folder.resolve()) if folder.is_dir() or name.startswith((".", "/", "~")) else name


FolderOrHub = Annotated[str, Field(min_length=1), AfterValidator(_located)]


class TransformersSettings(GeneratingSettings):
    method: Literal["generate", "likelihood"] = Field(
        "generate", description="`generate` a reply, or score the options by `likelihood`."
    )
    revision: str | None = Field(None, description="A branch, tag or commit on the Hub.")
    device: str = unhashed("auto", description="`auto`, `cpu`, `cuda`, `cuda:N` or `mps`.")
    dtype: Literal["auto", "float32", "float16", "bfloat16"] = Field(
        "auto", description="The precision. `auto` suits the device."
    )
    batch_size: int | None = unhashed(None, gt=0, description="Questions at once. Default: by device.")
    image_splitting: bool | None = Field(None, description="Cut images into tiles. Default: the model's.")
    temperature: float = Field(0, ge=0, description="Above 0, replies are sampled, by `seed` and draw.")
    adapter: FolderOrHub | None = Field(None, description="A LoRA adapter: a folder, or `OWNER/NAME@REVISION`.")
    tokenizer: FolderOrHub | None = Field(
        None, description="Replaces the model's own: a folder, or `OWNER/NAME@REVISION`."
    )

    _locate_model = field_validator("model")(_located)

    @property
    def own_prompt(self) -> str | dict[str, str] | None:
        return self.prompt or ("continuation-v1" if self.scores_options else None)

    @property
    def weights(self) -> str:
        return " ".join(filter(None, [self.model, self.revision, self.adapter, self.tokenizer, self.dtype]))

    @property
    def scores_options(self) -> bool:
        return self.method == "likelihood"

    @property
    def is_seeded(self) -> bool:
        return super().is_seeded or self.temperature > 0

    @property
    def is_greedy(self) -> bool:
        return self.scores_options or not self.temperature
