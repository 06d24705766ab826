"""The settings of a benchmark."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationInfo

from medqa_pipeline.config.marks import ExamSettings
from medqa_pipeline.config.section import Section
from medqa_pipeline.config.values import Digest, Name, Place, Source, folder_of
from medqa_pipeline.core.prompts import Condition
from medqa_pipeline.grading.judge import PLACEHOLDER
from medqa_pipeline.prompting.wording import Wording

ColumnRole = Literal[
    "id", "context", "question", "options", "answer", "accepted", "image", "language", "pair_id", "cluster",
    "unit", "tolerance", "lower", "upper", "messages", "rubric", "ignore",
]  # fmt: skip
# `{}` stands for the cell, and `{:03}` for the cell with zeros before it.
IMAGE_SLOT = re.compile(r"\{(?::0(\d)d?)?\}")
_NOT_FOR_READING = (
    "conditions",
    "prompt",
    "search_roots",
    "circular",
    "judge",
    "judge_prompt",
    "judge_from_command",
    "ranked",
    "private",
    "examples",
    "display_name",
    "corrections",
    "exam",
)


def examples_are_a_table(examples: str) -> bool:
    """Else they are a split's name."""
    return any(mark in examples for mark in ("/", os.sep, "."))


def _examples(value: str, info: ValidationInfo) -> str:
    return TypeAdapter(Source).validate_python(value, context=info.context) if examples_are_a_table(value) else value


def _judge_prompt(value: str, info: ValidationInfo) -> str:
    """A file is read here, so that its words become part of the settings."""
    if not PLACEHOLDER.search(value):
        try:
            value = (folder_of(info) / Path(value).expanduser()).read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError):
            raise ValueError("name a UTF-8 file that holds the judge's prompt, with its placeholders") from None
    names = {match[1] or match[2] for match in PLACEHOLDER.finditer(value)}
    for either in (("reply", "conversation"), ("reference", "rubric_item")):
        if names.isdisjoint(either):
            raise ValueError(f"the judge's prompt needs <<{either[0]}>> or <<{either[1]}>>")
    return value


def _suite(value: Any, info: ValidationInfo) -> Any:
    """A file is read here, so that its expectations become part of the settings."""
    if isinstance(value, str):
        try:
            value = json.loads((folder_of(info) / Path(value).expanduser()).read_bytes())
        except OSError as error:
            raise ValueError(f"{error.filename}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise ValueError(f"the file is not valid JSON: {error}") from None
    listed = value.get("expectations") if isinstance(value, dict) else None
    if not isinstance(listed, list):
        raise ValueError("name a JSON file that holds a Great Expectations suite, with its list of `expectations`")
    for number, stated in enumerate(listed, 1):
        if not (
            isinstance(stated, dict) and isinstance(stated.get("type"), str) and isinstance(stated.get("kwargs"), dict)
        ):
            raise ValueError(f"expectation {number} needs a `type` and `kwargs`")
        # Pandas would run it as an expression, and settings travel in bundles.
        if stated["kwargs"].get("row_condition"):
            raise ValueError(f"expectation {number} has a `row_condition`, which is not supported; remove it")
    kept = ("type", "kwargs", "severity", "description")
    return {"expectations": [{name: stated[name] for name in kept if name in stated} for stated in listed]}


def _image_pattern(pattern: str) -> str:
    if not IMAGE_SLOT.search(pattern):
        raise ValueError('write {} where the cell goes, as in "images/figure_{}.png"')
    return pattern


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
        None,
        min_length=1,
        description="A built-in benchmark's domains, countries or subjects (default: all), or a Hub table's configs.",
    )
    languages: list[str] | None = Field(None, min_length=1, description="ISO 639-1 codes to keep. Default: all.")
    conditions: list[Condition] | None = Field(
        None, min_length=1, description="`with_image`, `without_image` or both. Default: the benchmark's own protocol."
    )
    prompt: Wording | None = Field(
        None, description="A prompt's name, a template, a file that holds one, or a table of those by language."
    )
    search_roots: list[Place] = Field([], description="Folders where images that are not redistributed may lie.")
    circular: bool = Field(False, description="Also ask every rotation of the options.")
    ranked: int | None = Field(None, ge=2, le=20, description="Ask open questions for so many diagnoses, in order.")
    judge: str | None = Field(
        None, description="The model that [judges](judges.md) it. Default: the top-level `judge`."
    )
    judge_prompt: Annotated[str, AfterValidator(_judge_prompt)] | None = Field(
        None, description="A file with [your own wording](judges.md#your-own-prompt) for the judge, or that wording."
    )
    judge_from_command: bool = False
    """Whether `--judge` named the judge. It then stays published until the benchmark is next run."""
    private: bool | None = Field(
        None, description="Leave questions, replies and images out of the report. Default: true for MedWeave."
    )
    display_name: Name | None = Field(None, description="Its name in reports, figures and summaries.")
    examples: Annotated[str, AfterValidator(_examples)] | None = Field(
        None, description="The pool for `shots`: a table, or a split's name. Most built-in benchmarks have a default."
    )
    corrections: Place | None = Field(
        None, description="The workbook that `medqa review` wrote, filled in. See [review](review.md)."
    )
    annulled: list[Annotated[str, Field(coerce_numbers_to_str=True)]] = Field(
        [], description="The ids of questions that are not asked, and need no key."
    )
    exam: ExamSettings | None = Field(
        None, description="Points, reserve questions and a pass mark. See [exams](exams.md)."
    )
    expectations: Annotated[dict[str, Any], BeforeValidator(_suite)] | None = Field(
        None, description="A JSON file with a Great Expectations suite of your own, checked beside the built-in ones."
    )
    columns: dict[ColumnRole, str | list[str]] = Field(
        {}, description="Tables: the columns that play each role, such as `context`, or that are to be ignored."
    )
    answer_type: Literal["letter", "text", "index"] | None = Field(
        None, description="Tables: how keys name an option. Default: found from the whole column."
    )
    index_base: Literal[0, 1] | None = Field(None, description="Tables: keys are indices, and this is the first.")
    language: str | None = Field(None, description="Tables: the language of rows that state none. Default: detected.")
    strata: list[str] | None = Field(
        None,
        description="Tables: the columns to report by. Default: those with no role that hold neither prose nor pictures.",
    )
    image_root: Place | None = Field(None, description="Tables: where image paths start. Default: beside the table.")
    image_pattern: Annotated[str, AfterValidator(_image_pattern)] | None = Field(
        None, description="Tables: the path that an image cell stands for, as in `images/figure_{}.png`."
    )
    encoding: str | None = Field(None, description="Tables: the text encoding, where it cannot be told.")
    sheet: str | None = Field(None, description="Tables: the workbook's sheet, where several hold questions.")

    def for_reading(self) -> dict[str, Any]:
        """The settings that decide which items there are."""
        return {name: value for name, value in self.as_written().items() if name not in _NOT_FOR_READING}
