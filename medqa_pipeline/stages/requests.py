"""Every request to a model, built and hashed before any is sent. No key is read here."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from medqa_pipeline.asking.fulfil import missing
from medqa_pipeline.asking.outgoing import Pending, planned_as
from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.core import progress
from medqa_pipeline.core.items import Question
from medqa_pipeline.core.prompts import MAIN_DRAW, Condition, Prompt
from medqa_pipeline.prompting.examples import Pool
from medqa_pipeline.prompting.placing import PLACEHOLDER
from medqa_pipeline.prompting.prompter import Prompter
from medqa_pipeline.prompting.retrieval import Index
from medqa_pipeline.prompting.settings import PromptSettings
from medqa_pipeline.prompting.templates import Template
from medqa_pipeline.providers import PROVIDERS
from medqa_pipeline.providers.base import Provider
from medqa_pipeline.storage import plans
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.events import ModelAsked, NightBegun
from medqa_pipeline.storage.manifests import Made, Manifest
from medqa_pipeline.storage.parquet import write_rows
from medqa_pipeline.storage.run import Run


def provider(run: Run, settings: ModelSettings, corpus: str | None, indexed: Manifest | None) -> Provider[Any]:
    """The model as it is now. This may ask the Hub for its commit."""
    kind = PROVIDERS[settings.provider]
    index = Index(indexed.folder / "index") if indexed else None
    return kind(settings, kind.current_revision(settings, corpus), index).adapted(run.history)


def prompter(
    items: Manifest, images: Manifest, template: Template, provider: Provider[Any], pool: Pool | None
) -> Prompter:
    files = items.file("items"), images.file("images")
    return Prompter(*files, provider.settings, template, provider.index, provider.max_image_bytes, pool)


def planned(
    out: Path, provider: Provider[Any], prompter: Prompter, conditions: list[Condition], circular: bool
) -> Made:
    def rows() -> Iterator[Row]:
        for trial in prompter.trials(conditions, circular):
            question, _ = prompter.questions[trial.item_id]
            prompt, order, note = prompter.put(trial)
            yield planned_as(trial, question, provider, prompt, prompter.pictures) | {"order": order, "note": note}

    return Made({"requests": write_rows(out / "plan.parquet", plans.SCHEMA, rows())})


def setup(run: Run, name: str, model: str, provider: Provider[Any], template: Template, corpus: str | None) -> str:
    """Nights are compared within one setup. Those begun under the old default of `max_tokens` keep theirs."""
    old = _setup(provider.with_old_default(), template, corpus)
    return (
        old
        if run.history.latest(NightBegun, benchmark=name, model=model, setup=old)
        else _setup(provider, template, corpus)
    )


def _setup(provider: Provider[Any], template: Template, corpus: str | None) -> str:
    """A digest of the model, its settings and its prompt. It is stored, so it cannot change."""
    settings, wording = provider.settings, Template(template.name, template.choice, template.open)
    samples = [Question("?", options, "en") for options in (("a", "b"), ())]
    hashes = [provider.request(Prompt.single(wording.render(question), question)).sha256 for question in samples]
    passages = settings.passages if isinstance(settings, PromptSettings) else 3
    protocol = [settings.shots, settings.control, settings.seed] if settings.shots or settings.control else []
    return digest_of([hashes, corpus and passages, *protocol])[:16]


def say_if_samples_are_alike(name: str, model: str, settings: ModelSettings) -> None:
    if settings.samples > 1 and settings.is_greedy:
        progress.notice(
            f"{name}: {model}: its {settings.samples} samples will hardly differ, since it is not sampled. "
            "Set a `temperature` above 0 for a model that generates its reply."
        )


def say_why_again(
    run: Run, name: str, model: str, items: Manifest, provider: Provider[Any], prompter: Prompter, wanted: list[Pending]
) -> None:
    """The first release sent some questions wrongly. Whoever paid for those is told why they are asked again."""
    if not run.history.all(ModelAsked, benchmark=name, model=model, shaping=None):
        return
    due = {pending.trial[:2] for pending in missing(run.archive(provider.shelf), wanted) if pending.draw == MAIN_DRAW}
    reasons: dict[str, set[str]] = defaultdict(set)
    for item_id, condition in due:
        question, _ = prompter.questions[item_id]
        if question.context:
            reasons["without their context"].add(item_id)
        elif condition == "with_image" and any(map(PLACEHOLDER.search, (question.text, *question.options))):
            reasons["with their images out of place"].add(item_id)
        elif items.facts.get("options_rewritten"):
            reasons["with their options labelled or listed twice"].add(item_id)
    for reason, ids in reasons.items():
        progress.notice(
            f"{name}: {model}: the first release sent questions {reason}, so its replies to those are not reused, "
            f"and {len(ids):,} questions are asked. The old replies stay in the archive."
        )
