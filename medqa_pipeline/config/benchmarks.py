"""The settings of a benchmark."""

from typing import Any, Literal

from pydantic import Field

from medqa_pipeline.config.section import Section
from medqa_pipeline.config.values import Digest, Place, Source, Wording
from medqa_pipeline.core.prompts import Condition

ColumnRole = Literal["id", "question", "options", "answer", "image", "language", "pair_id", "unit", "tolerance"]


class BenchmarkSettings(Section):
    format: str | None = Field(None, description="How the benchmark is read. Default: its name.")
    source: Source | None = Field(
        None, description="A folder, a file or `hf://datasets/OWNER/NAME@REVISION/PATH`. Default: its Hub repository."
    )
    sha256: Digest | dict[str, Digest] | None = Field(
        None, description="The digest of the one data file, or a table of digests by file."
    )
    splits: list[str] | None = Field(None, min_length=1, description="The splits to evaluate. Default: the test set.")
    subsets: list[str] | None = Field(
        None, min_length=1, description="MedWeave's domains, WorldMedQA-V's countries or MMLU's subjects. Default: all."
    )
    languages: list[str] | None = Field(None, min_length=1, description="ISO 639-1 codes to keep. Default: all.")
    conditions: list[Condition] | None = Field(
        None, min_length=1, description="`with_image`, `without_image` or both. Default: the benchmark's own protocol."
    )
    prompt: Wording | None = Field(None, description="A prompt's name, a template, or a file that holds one.")
    search_roots: list[Place] = Field([], description="Folders where images that are not redistributed may lie.")
    circular: bool = Field(False, description="Also ask every rotation of the options.")
    judge: str | None = Field(None, description="A configured model that judges open answers and unread replies.")
    private: bool | None = Field(
        None, description="Leave questions, replies and images out of the report. Default: true for MedWeave."
    )
    columns: dict[ColumnRole, str | list[str]] = Field({}, description="Tables: the column that plays each role.")
    answer_type: Literal["letter", "text", "index"] | None = Field(
        None, description="Tables: how keys name an option. Default: found from the whole column."
    )
    index_base: Literal[0, 1] | None = Field(None, description="Tables: keys are indices, and this is the first.")
    language: str = Field("en", description="Tables: the language of rows that state none.")
    strata: list[str] | None = Field(None, description="Tables: the columns to report by. Default: all the others.")
    image_root: Place | None = Field(None, description="Tables: where image paths start. Default: beside the table.")
    encoding: str | None = Field(None, description="Tables: the text encoding, where it cannot be told.")
    sheet: str | None = Field(None, description="Tables: the workbook's sheet, where several hold questions.")

    def for_reading(self) -> dict[str, Any]:
        """The settings that decide which items there are."""
        asking = ("conditions", "prompt", "search_roots", "circular", "judge", "private")
        return {name: value for name, value in self.as_written().items() if name not in asking}
