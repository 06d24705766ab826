"""What a model must reach: the settings of an exam and of a gate."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from medqa_pipeline.config.section import Section
from medqa_pipeline.inputs.tables import column_name

Stratum = Annotated[str, AfterValidator(column_name)]
PassMark = Annotated[float, Field(gt=0)]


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
