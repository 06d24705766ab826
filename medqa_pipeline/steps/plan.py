"""Every request of an evaluation, built and hashed before any is sent. No key is read here."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from medqa_pipeline.core.items import Question
from medqa_pipeline.core.prompts import ImageRef, Prompt
from medqa_pipeline.inputs.images import ImageFacts, ImageLimits, reference
from medqa_pipeline.prompting.retrieval import Index
from medqa_pipeline.prompting.rotation import can_rotate
from medqa_pipeline.providers import provider_class
from medqa_pipeline.providers.base import Provider, Request
from medqa_pipeline.providers.baseline import BaselineProvider
from medqa_pipeline.steps.corpus import open_index
from medqa_pipeline.steps.run import Evaluation, Model, Run, pipeline_version
from medqa_pipeline.storage.archive import ReplyArchive
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.files import slug
from medqa_pipeline.storage.manifests import Made, Manifest, derive
from medqa_pipeline.storage.parquet import read_rows, write_rows

BUCKETS = 32
_SCHEMA = pa.schema(
    {
        "item": pa.int32(),
        "condition": pa.string(),
        "rotation": pa.int8(),
        "request_sha256": pa.string(),
        "bucket": pa.int8(),
        "input_tokens": pa.int32(),
    }
)


def provider_of(model: Model) -> Provider:
    # The retrieval baseline's corpus is to it what weights are to a model.
    revision = model.corpus if model.settings.provider == "baseline" else model.revision
    return provider_class(model.settings.provider)(model.settings, revision)


def archive_of(run: Run, provider: Provider) -> ReplyArchive:
    who = [provider.settings.provider, provider.settings.identity or provider.endpoint, provider.model_identity]
    return ReplyArchive(run.data, f"{slug(provider.model_identity).partition('.')[0][:40]}-{digest_of(who)[:12]}")


def bucket_of(request: Request) -> int:
    """Locks and shards go by bucket. Questions on one image share theirs, so that it is encoded once."""
    images = request.prompt.images
    return int((images[0].sha256 if images else request.sha256)[:4], 16) % BUCKETS


def estimated_tokens(text: str) -> int:
    return len(text.encode()) // 4 + 1


class Requests:
    """Builds an evaluation's requests."""

    def __init__(self, run: Run, evaluation: Evaluation) -> None:
        self._run, self._evaluation, self._template = run, evaluation, evaluation.template
        self._settings = evaluation.model.settings
        self.provider = provider_of(evaluation.model)
        self.archive = archive_of(run, self.provider)
        self._first_use: dict[str, int] = {}

    @cached_property
    def setup(self) -> str:
        """Names the model, its settings and its prompt: it changes when every request does."""
        samples = [Question("?", options, "en") for options in (("a", "b"), ())]
        hashes = [self.provider.request(Prompt.single(self._template.render(q), q)).sha256 for q in samples]
        return digest_of([hashes, self._evaluation.model.corpus and self._settings.passages])[:16]

    @cached_property
    def index(self) -> Index | None:
        return open_index(self._run, self._settings.corpus) if self._settings.corpus else None

    def ready_provider(self) -> Provider:
        if isinstance(self.provider, BaselineProvider):
            self.provider.index = self.index
        return self.provider

    @cached_property
    def images(self) -> dict[str, dict[str, Any]]:
        """The usable images, each with how this model is sent it."""
        side = self._settings.max_image_side or ImageLimits.side
        allowed = ImageLimits(side, self._settings.max_image_bytes or self.provider.max_image_bytes)
        return {
            row["sha256"]: {
                "ref": reference(row["sha256"], ImageFacts(*(row[name] for name in ImageFacts._fields)), allowed),
                "prepared": (row["recipe"], row["prepared_sha256"]),
                # About what the large vendors charge; they scale larger pictures down.
                "tokens": min(row["width"] * row["height"] // 750 + 85, 1600),
            }
            for row in read_rows(self._evaluation.validated.images.file("images"))
            if row["status"] == "ready"
        }

    @cached_property
    def questions(self) -> list[tuple[Question, tuple[ImageRef, ...] | None]]:
        """Each item's question and images, or None for images that cannot be had."""
        columns = ["question", "options", "language", "image_required", "images", "absent_images"]
        usable, questions = self.images, []
        for row in read_rows(self._evaluation.validated.items.file("items"), columns):
            refs = tuple([usable[sha256]["ref"] for sha256 in row["images"] if sha256 in usable])
            lacking = row["absent_images"] or len(refs) < max(len(row["images"]), row["image_required"])
            question = Question(row["question"], tuple(row["options"]), row["language"])
            questions.append((question, None if lacking else refs))
        return questions

    def build(self, item: int, condition: str, rotation: int) -> Request | None:
        """None if the condition needs an image that cannot be had."""
        question, images = self.questions[item]
        if condition == "without_image":
            images = ()
        if images is None:
            return None
        passages = []
        if self._settings.provider != "baseline" and self.index is not None:
            passages = self.index.passages(" ".join([question.text, *question.options]), self._settings.passages)
        if rotation:
            options = question.options[rotation:] + question.options[:rotation]
            question = Question(question.text, options, question.language)
        return self.provider.request(Prompt.single(self._template.render(question, passages), question, images))

    def in_sending_order(self, item: int, condition: str, rotation: int) -> int:
        """A sort key that keeps the items' order, but brings the questions on one image together."""
        images = self.questions[item][1] if condition == "with_image" else None
        return 2 * self._first_use.setdefault(images[0].sha256, item) if images else 2 * item + 1

    def input_tokens(self, prompt: Prompt) -> int:
        pictures = sum([self.images[ref.sha256]["tokens"] for ref in prompt.images])
        return int(estimated_tokens(prompt.text + (self._settings.system or "")) + pictures)

    def plan(self) -> Manifest:
        evaluation, validated = self._evaluation, self._evaluation.validated
        inputs = {
            "items": validated.items.digest,
            "images": validated.images.digest,
            "setup": self.setup,
            "corpus": evaluation.model.corpus,
            "conditions": evaluation.conditions,
            "circular": validated.benchmark.settings.circular,
            "image_limits": [self._settings.max_image_side, self._settings.max_image_bytes],
        }

        def make(folder: Path) -> Made:
            return Made({"requests": write_rows(folder / "requests.parquet", _SCHEMA, self._rows())})

        home = self._run.data.model(validated.name, evaluation.model.name) / "requests"
        return derive(home, inputs, pipeline_version(), self._run.run_id, make)

    def _rows(self) -> Iterator[dict[str, Any]]:
        circular, conditions = self._evaluation.validated.benchmark.settings.circular, self._evaluation.conditions
        for item, (question, _) in enumerate(self.questions):
            rotates = circular and question.options and can_rotate(question.options, question.text)
            for condition in conditions:
                for rotation in range(len(question.options) if rotates else 1):
                    row: dict[str, Any] = {"item": item, "condition": condition, "rotation": rotation}
                    if request := self.build(item, condition, rotation):
                        row["request_sha256"], row["bucket"] = request.sha256, bucket_of(request)
                        row["input_tokens"] = self.input_tokens(request.prompt)
                    yield row
