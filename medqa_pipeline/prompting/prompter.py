"""Building the prompts for one model on one benchmark."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.core.items import Question
from medqa_pipeline.core.prompts import ImageRef, Message, Prompt, Trial
from medqa_pipeline.grading.rubric import judge_check_prompt
from medqa_pipeline.inputs.images import ImageFacts, ImageLimits, blanked, reference
from medqa_pipeline.prompting import controls
from medqa_pipeline.prompting.controls import Shortfall, can_rotate
from medqa_pipeline.prompting.examples import Example, Pool
from medqa_pipeline.prompting.retrieval import CorpusIndex
from medqa_pipeline.prompting.settings import PromptSettings
from medqa_pipeline.prompting.templates import Template
from medqa_pipeline.storage.items import read_questions
from medqa_pipeline.storage.parquet import read_columns, read_rows

PLACEHOLDER = re.compile(r"<image ([1-9]\d{0,2})>")


class PreparedImage(NamedTuple):
    """A usable image: how this model is sent it, about how many tokens it costs, and its prepared copy."""

    ref: ImageRef
    tokens: int
    recipe: str
    prepared_sha256: str


class BuiltPrompt(NamedTuple):
    """A prompt, or None if the question cannot be asked.

    `order` holds the option in each place, if they were shuffled.
    """

    prompt: Prompt | None
    order: list[int] | None = None
    note: Shortfall | None = None


@dataclass
class Prompter:
    """Builds one model's prompts.

    `items` and `images` are those steps' files; `image_bytes` is the provider's limit.
    """

    items: Path
    images: Path
    settings: ModelSettings
    template: Template
    index: CorpusIndex | None
    image_bytes: int
    pool: Pool | None = None

    @cached_property
    def pictures(self) -> dict[str, PreparedImage]:
        allowed = ImageLimits(bytes=self.image_bytes)
        if isinstance(self.settings, PromptSettings):
            side, size = self.settings.max_image_side, self.settings.max_image_bytes
            allowed = ImageLimits(side or allowed.side, size or allowed.bytes)
        return {
            row["sha256"]: PreparedImage(
                reference(row["sha256"], ImageFacts(*(row[name] for name in ImageFacts._fields)), allowed),
                # About what the large vendors charge; they scale larger pictures down.
                min(row["width"] * row["height"] // 750 + 85, 1600),
                row["recipe"],
                row["prepared_sha256"],
            )
            for file in (self.images, *([self.pool.images] if self.pool else []))
            for row in read_rows(file)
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
            rotations = len(question.options) if circular and _can_move(question) else 1
            for condition in conditions:
                yield from (Trial(item_id, condition, n) for n in range(rotations))

    def prompt(self, trial: Trial) -> Prompt | None:
        return self.put(trial).prompt

    def put(self, trial: Trial) -> BuiltPrompt:
        question, has_images = self.questions[trial.item_id]
        with_image, control = trial.condition == "with_image", self.settings.control
        if self.template.judges:
            return BuiltPrompt(judge_check_prompt(self.template.open, question))
        if with_image and not has_images:
            return BuiltPrompt(None)
        images, note = self._controlled(question, self._images(question, with_image))
        if images is None:
            return BuiltPrompt(None, note=note)
        is_shuffled, n = control == "shuffled_options" and note is None, trial.rotation
        order = (
            controls.shuffled_order(question, self.settings.seed) if is_shuffled else list(range(len(question.options)))
        )
        order = order[n:] + order[:n]
        asked = question._replace(text="", context="", turns=(), system="") if control == "options_only" else question
        shown = asked._replace(options=tuple([asked.options[one] for one in order])) if n or is_shuffled else asked
        messages: list[Message] = []
        if self.pool:
            examples, are_alike = self.pool.draw(question, self._groups.get(question))
            messages = [message for example in examples for message in self._worked(example, with_image)]
            note = note or (None if are_alike else Shortfall.UNLIKE_EXAMPLES)
        # Rotations share their passages, and so do a shuffled question and its plain self.
        text = self.template.render(shown, self._passages(asked))
        messages += _earlier_turns(shown)
        messages.append(message_with_images(text, images, only_placed=control == "options_only"))
        return BuiltPrompt(Prompt(tuple(messages), shown), order if is_shuffled else None, note)

    def _controlled(self, question: Question, images: list[ImageRef]) -> tuple[list[ImageRef] | None, Shortfall | None]:
        """Return the images that the control shows, or None if it cannot ask the question, and any shortfall."""
        control = self.settings.control
        if control == "options_only":
            return (images, None) if question.options else (None, Shortfall.NO_OPTIONS)
        if control == "shuffled_options":
            return images, None if _can_move(question) else Shortfall.NOT_SHUFFLED
        if control is None or not images:
            return images, control and Shortfall.NO_IMAGE
        if control == "blank_image":
            return list(map(blanked, images)), None
        if not self._swaps:
            return None, Shortfall.NO_OTHER_CASE
        return [self.pictures[self._swaps[ref.sha256]].ref for ref in images], None

    def _images(self, question: Question, with_image: bool) -> list[ImageRef]:
        return [self.pictures[sha256].ref for sha256 in question.images if with_image]

    def _passages(self, question: Question) -> list[str]:
        if self.index is None or not self.settings.passage_count:
            return []
        earlier = [content for role, content in question.turns if role == "user"]
        words = filter(None, [*earlier, question.context, question.text, *question.options])
        return self.index.passages(" ".join(words), self.settings.passage_count)

    def _worked(self, example: Example, with_image: bool) -> list[Message]:
        template = self.template.in_language(example.question.language)
        is_scored = self.settings.scores_options
        answer = example.answer(as_text=is_scored or "{options}" not in template.choice)
        asked = message_with_images(template.render(example.question), self._images(example.question, with_image))
        answered = Message("assistant", (answer if is_scored else template.answer.format(answer),))
        return [*_earlier_turns(example.question), asked, answered]

    @cached_property
    def _groups(self) -> dict[Question, str | None]:
        """Each question's group. It goes by question and not by item, since equal questions share one request."""
        if self.pool is None or self.pool.by is None:
            return {}
        strata = zip(*read_columns(self.items, "item_id", "strata"), strict=True)
        return {self.questions[item_id][0]: dict(own).get(self.pool.by) for item_id, own in strata}

    @cached_property
    def _swaps(self) -> dict[str, str]:
        items = zip(*read_columns(self.items, "images", "cluster_id"), strict=True)
        cases = {sha256: cluster for images, cluster in items for sha256 in images if sha256 in self.pictures}
        return controls.swapped_images(cases, self.settings.seed)

    def sending_order(self, trial: Trial) -> int:
        """Return a sort key that keeps the items' order, but brings the questions on one image together."""
        return self._places[trial.item_id][trial.condition == "with_image"]

    @cached_property
    def _places(self) -> dict[str, tuple[int, int]]:
        first: dict[str, int] = {}
        return {
            item_id: (2 * n + 1, 2 * first.setdefault(question.images[0], n) if question.images else 2 * n + 1)
            for n, (item_id, (question, _)) in enumerate(self.questions.items())
        }


def _earlier_turns(question: Question) -> list[Message]:
    return [Message(role, (content,)) for role, content in question.turns]


def _can_move(question: Question) -> bool:
    if question.images and any(map(PLACEHOLDER.search, question.options)):
        return False
    text = f"{question.context}\n{question.text}" if question.context else question.text
    return len(question.options) > 1 and can_rotate(question.options, text, question.language)


def message_with_images(text: str, images: Sequence[ImageRef], only_placed: bool = False) -> Message:
    """Return a message with each image in the place of its `<image N>`, and the others before the text.

    A placeholder that recurs stays as its image's label, so that the later ones can be understood.
    """
    if not images:
        return Message("user", (text,))
    mentions = Counter(int(number) for number in PLACEHOLDER.findall(text))
    waiting = dict(enumerate(images, 1))
    parts: list[str | ImageRef] = [ref for n, ref in waiting.items() if n not in mentions and not only_placed]
    start = 0
    for match in PLACEHOLDER.finditer(text):
        if ref := waiting.pop(number := int(match[1]), None):
            parts += [text[start : match.end() if mentions[number] > 1 else match.start()], ref]
            start = match.end()
    # Anthropic refuses a part that is only the space between two images.
    return Message("user", tuple([part for part in (*parts, text[start:]) if str(part).strip()]))
