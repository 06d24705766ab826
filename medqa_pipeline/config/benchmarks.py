"""The settings of a benchmark, of an exam on it, and of a gate."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationInfo, model_validator

from medqa_pipeline.config.values import AbsolutePath, Digest, Name, Section, SourcePath, config_folder
from medqa_pipeline.core.prompts import Condition
from medqa_pipeline.grading.judge import PLACEHOLDER
from medqa_pipeline.inputs.tables import column_name
from medqa_pipeline.prompting.settings import PromptSetting

Stratum = Annotated[str, AfterValidator(column_name)]
PassMark = Annotated[float, Field(gt=0)]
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


class ExamSettings(Section):
    right: float = Field(1, gt=0, description="The points for a right answer.")
    wrong: float = Field(0, le=0, description="The points for a wrong one. A reply without an answer gets none.")
    questions: int | None = Field(
        None, ge=1, description="How many earn points: the first that are not annulled. Default: all."
    )
    pass_mark: PassMark | dict[str, PassMark] | None = Field(
        None,
        description="In points, or if under 1 as a share of the most points. With `by`, it may be a table by exam.",
    )
    by: Stratum | None = Field(None, description="The stratum that tells exams apart, if there are several.")
    averaged_by: Stratum | None = Field(None, description="A stratum within which exams are averaged first.")
    best_humans: dict[str, float] = Field({}, description="By exam, the best candidates' points, to show beside.")

    @model_validator(mode="after")
    def _can_be_passed(self) -> Self:
        if not self.by and (isinstance(self.pass_mark, dict) or self.best_humans or self.averaged_by):
            raise ValueError("these settings are for several exams; name the stratum that tells them apart in `by`")
        if self.questions and max(self._marks, default=0) > (most := self.questions * self.right):
            raise ValueError(f"`pass_mark` is above the {most:g} points that can be earned; check `right`")
        return self

    @property
    def _marks(self) -> list[float]:
        return list(self.pass_mark.values() if isinstance(self.pass_mark, dict) else filter(None, [self.pass_mark]))

    @property
    def is_in_points(self) -> bool:
        """False if all that it states is the share of questions needed to pass."""
        return (self.right, self.wrong, self.questions) != (1, 0, None) or max(self._marks, default=1) >= 1


class GateSettings(Section):
    model: str = Field(description="The model that must pass.")
    benchmarks: list[str] | None = Field(None, min_length=1, description="Default: all that it is evaluated on.")
    at_least: float | None = Field(
        None, gt=0, lt=1, description="A floor for the lower end of its score's interval, such as 0.8 for 80%."
    )
    not_below: str | None = Field(None, description="A model that it must not be worse than, on the same questions.")
    margin: float = Field(
        0, ge=0, lt=1, description="How much worse it may be, such as 0.02 for two points. With 0, it must be better."
    )

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if self.at_least is None and self.not_below is None:
            raise ValueError("a gate needs `at_least`, `not_below` or both")
        if self.not_below is None and "margin" in self.model_fields_set:
            raise ValueError("`margin` needs `not_below`, the model to compare with")
        if self.not_below == self.model:
            raise ValueError("`not_below` must name another model")
        return self


def examples_are_a_table(examples: str) -> bool:
    """Return whether `examples` names a file, and not a split."""
    return any(mark in examples for mark in ("/", os.sep, "."))


def _examples(value: str, info: ValidationInfo) -> str:
    return (
        TypeAdapter(SourcePath).validate_python(value, context=info.context) if examples_are_a_table(value) else value
    )


def _judge_prompt(value: str, info: ValidationInfo) -> str:
    """Validate `judge_prompt`. A file is read here, so that its words become part of the settings."""
    if not PLACEHOLDER.search(value):
        try:
            value = (config_folder(info) / Path(value).expanduser()).read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError):
            raise ValueError("name a UTF-8 file that holds the judge's prompt, with its placeholders") from None
    names = {match[1] or match[2] for match in PLACEHOLDER.finditer(value)}
    for either in (("reply", "conversation"), ("reference", "rubric_item")):
        if names.isdisjoint(either):
            raise ValueError(f"the judge's prompt needs <<{either[0]}>> or <<{either[1]}>>")
    return value


def _suite(value: Any, info: ValidationInfo) -> Any:
    """Validate `expectations`. A file is read here, so that its expectations become part of the settings."""
    if isinstance(value, str):
        try:
            value = json.loads((config_folder(info) / Path(value).expanduser()).read_bytes())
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
    source: SourcePath | None = Field(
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
    prompt: PromptSetting | None = Field(
        None, description="A prompt's name, a template, a file that holds one, or a table of those by language."
    )
    search_roots: list[AbsolutePath] = Field([], description="Folders where images that are not redistributed may lie.")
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
        None,
        description="Leave questions, replies and images out of the report. Default: true for MedWeave and HealthBench.",
    )
    display_name: Name | None = Field(None, description="Its name in reports, figures and summaries.")
    examples: Annotated[str, AfterValidator(_examples)] | None = Field(
        None, description="The pool for `shots`: a table, or a split's name. Most built-in benchmarks have a default."
    )
    corrections: AbsolutePath | None = Field(
        None, description="The workbook that `medqa review` wrote, filled in. See [review](review.md)."
    )
    annulled: list[Annotated[str, Field(coerce_numbers_to_str=True)]] = Field(
        [], description="The ids of questions that are not asked, and need no key."
    )
    exam: ExamSettings | None = Field(
        None, description="Points, reserve questions and a pass mark. See [exams](questions.md#exams)."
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
    image_root: AbsolutePath | None = Field(
        None, description="Tables: where image paths start. Default: beside the table."
    )
    image_pattern: Annotated[str, AfterValidator(_image_pattern)] | None = Field(
        None, description="Tables: the path that an image cell stands for, as in `images/figure_{}.png`."
    )
    encoding: str | None = Field(None, description="Tables: the text encoding, where it cannot be told.")
    sheet: str | None = Field(None, description="Tables: the workbook's sheet, where several hold questions.")

    def for_reading(self) -> dict[str, Any]:
        """Return the settings that decide which items there are."""
        return {name: value for name, value in self.as_written().items() if name not in _NOT_FOR_READING}
