"""The prompts that one model is put on one benchmark."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.core.items import Question
from medqa_pipeline.core.prompts import ImageRef, Prompt, Trial
from medqa_pipeline.inputs.images import ImageFacts, ImageLimits, reference
from medqa_pipeline.prompting.retrieval import Index
from medqa_pipeline.prompting.rotation import can_rotate
from medqa_pipeline.prompting.settings import PromptSettings
from medqa_pipeline.prompting.templates import Template
from medqa_pipeline.storage.items import read_questions
from medqa_pipeline.storage.parquet import read_rows


class Picture(NamedTuple):
    """A usable image: how this model is sent it, about what that costs, and the copy that was prepared beforehand."""

    ref: ImageRef
    tokens: int
    recipe: str
    prepared_sha256: str


@dataclass
class Prompter:
    """`items` and `images` are those stages' files. `image_bytes` is the most that the provider takes."""

    items: Path
    images: Path
    settings: ModelSettings
    template: Template
    index: Index | None
    image_bytes: int

    @cached_property
    def pictures(self) -> dict[str, Picture]:
        allowed = ImageLimits(bytes=self.image_bytes)
        if isinstance(self.settings, PromptSettings):
            side, size = self.settings.max_image_side, self.settings.max_image_bytes
            allowed = ImageLimits(side or allowed.side, size or allowed.bytes)
        return {
            row["sha256"]: Picture(
                reference(row["sha256"], ImageFacts(*(row[name] for name in ImageFacts._fields)), allowed),
                # About what the large vendors charge; they scale larger pictures down.
                min(row["width"] * row["height"] // 750 + 85, 1600),
                row["recipe"],
                row["prepared_sha256"],
            )
            for row in read_rows(self.images)
            if row["status"] == "ready"
        }

    @cached_property
    def questions(self) -> dict[str, tuple[Question, bool]]:
        """By item id: the question, and whether all its images can be had."""
        return {
            item_id: (question, not lacks_image and all(sha256 in self.pictures for sha256 in question.images))
            for item_id, question, lacks_image in read_questions(self.items)
        }

    def trials(self, conditions: Sequence[str], circular: bool) -> Iterator[Trial]:
        for item_id, (question, _) in self.questions.items():
            rotates = circular and question.options and can_rotate(question.options, question.text)
            for condition in conditions:
                yield from (Trial(item_id, condition, n) for n in range(len(question.options) if rotates else 1))

    def prompt(self, trial: Trial) -> Prompt | None:
        """None if the condition needs an image that cannot be had."""
        question, has_images = self.questions[trial.item_id]
        if trial.condition == "with_image" and not has_images:
            return None
        images = [self.pictures[sha256].ref for sha256 in question.images if trial.condition == "with_image"]
        passages = []
        if self.index is not None and isinstance(self.settings, PromptSettings):
            passages = self.index.passages(" ".join([question.text, *question.options]), self.settings.passages)
        if n := trial.rotation:
            question = question._replace(options=question.options[n:] + question.options[:n])
        return Prompt.single(self.template.render(question, passages), question, images)

    def sending_order(self, trial: Trial) -> int:
        """A sort key that keeps the items' order, but brings the questions on one image together."""
        return self._places[trial.item_id][trial.condition == "with_image"]

    @cached_property
    def _places(self) -> dict[str, tuple[int, int]]:
        first: dict[str, int] = {}
        return {
            item_id: (2 * n + 1, 2 * first.setdefault(question.images[0], n) if question.images else 2 * n + 1)
            for n, (item_id, (question, _)) in enumerate(self.questions.items())
        }
