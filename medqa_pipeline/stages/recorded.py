"""Replies that another tool saved: copied into the store, and matched with the items."""

from pathlib import Path

from medqa_pipeline.config.recorded import RecordedSettings
from medqa_pipeline.core.prompts import MAIN_DRAW, Condition
from medqa_pipeline.core.steps import Each, StepResult
from medqa_pipeline.importers.recorded import read_recorded, store_recorded
from medqa_pipeline.storage.events import ModelAsked, Selected
from medqa_pipeline.storage.manifests import Made, Manifest, derive
from medqa_pipeline.storage.run import Run
from medqa_pipeline.storage.store import Store


def store_files(
    run: Run,
    name: str,
    model: str,
    settings: RecordedSettings,
    store: Store,
    items: Manifest,
    conditions: list[Condition],
    shaping: str,
) -> None:
    files = store_recorded(store, settings)
    # Files that cannot be read must not displace those that could.
    home = run.data.model(name, model) / MAIN_DRAW / "replies"
    derive(home, run.run_id, replies, store=store, items=items, files=files, conditions=conditions)
    event = ModelAsked(benchmark=name, model=model, settings=settings.as_written(), files=files, shaping=shaping)
    run.history.update(event, "benchmark", "model")
    run.history.update(Selected(benchmark=name, model=model, limit=None, seed=0), "benchmark", "model")


def files(asked: ModelAsked | None) -> list[list[str]]:
    """Each stored file's condition, name and hash."""
    return asked.files if asked else []


def replies(out: Path, store: Store, items: Manifest, files: list[list[str]], conditions: list[Condition]) -> Made:
    return read_recorded(out, store, items.file("items"), files, conditions)


def show(replies: Each[Manifest]) -> StepResult:
    return StepResult(replies[MAIN_DRAW].facts | {"provider": "recorded"}, replies[MAIN_DRAW].checks)
