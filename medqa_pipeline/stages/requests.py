"""Every request to a model, built and hashed before any is sent. No key is read here."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from medqa_pipeline.asking.outgoing import planned_as
from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.core.items import Question
from medqa_pipeline.core.prompts import Condition, Prompt
from medqa_pipeline.prompting.prompter import Prompter
from medqa_pipeline.prompting.retrieval import Index
from medqa_pipeline.prompting.settings import PromptSettings
from medqa_pipeline.prompting.templates import Template
from medqa_pipeline.providers import PROVIDERS
from medqa_pipeline.providers.base import Provider
from medqa_pipeline.storage import plans
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.manifests import Made, Manifest
from medqa_pipeline.storage.parquet import write_rows


def provider(settings: ModelSettings, corpus: str | None, indexed: Manifest | None) -> Provider[Any]:
    """The model as it is now. This may ask the Hub for its commit."""
    kind = PROVIDERS[settings.provider]
    return kind(settings, kind.current_revision(settings, corpus), Index(indexed.folder / "index") if indexed else None)


def prompter(items: Manifest, images: Manifest, template: Template, provider: Provider[Any]) -> Prompter:
    files = items.file("items"), images.file("images")
    return Prompter(*files, provider.settings, template, provider.index, provider.max_image_bytes)


def planned(
    out: Path, provider: Provider[Any], prompter: Prompter, conditions: list[Condition], circular: bool
) -> Made:
    def rows() -> Iterator[Row]:
        for trial in prompter.trials(conditions, circular):
            question, _ = prompter.questions[trial.item_id]
            yield planned_as(trial, question, provider, prompter.prompt(trial), prompter.pictures)

    return Made({"requests": write_rows(out / "plan.parquet", plans.SCHEMA, rows())})


def setup(provider: Provider[Any], template: Template, corpus: str | None) -> str:
    """Nights are compared within one setup: the model, its settings and its prompt. It is stored, so it cannot change."""
    samples = [Question("?", options, "en") for options in (("a", "b"), ())]
    hashes = [provider.request(Prompt.single(template.render(question), question)).sha256 for question in samples]
    passages = provider.settings.passages if isinstance(provider.settings, PromptSettings) else 3
    return digest_of([hashes, corpus and passages])[:16]
