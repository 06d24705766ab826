"""Replies that another tool saved: copied into the store, and matched with the items."""

from pathlib import Path

from medqa_pipeline.config.recorded import RecordedSettings
from medqa_pipeline.core import asset_keys
from medqa_pipeline.core.checks import Check
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.prompts import Condition
from medqa_pipeline.core.steps import StepResult
from medqa_pipeline.importers.recorded import FILES, read_recorded, refuse_ambiguous, store_recorded
from medqa_pipeline.storage.events import ModelAsked, Selected, StepEnded
from medqa_pipeline.storage.manifests import Made, Manifest, derive
from medqa_pipeline.storage.run import Run
from medqa_pipeline.storage.store import Store

MISFIT = "misfit"


class MisfitError(InputError):
    """The model's replies are to other questions. It has no rows on this benchmark, and nothing has failed."""


def store_files(
    run: Run,
    name: str,
    model: str,
    settings: RecordedSettings,
    store: Store,
    items: Manifest,
    conditions: list[Condition],
    shaping: str,
    configured: list[str],
) -> None:
    files = store_recorded(store, settings)
    # Files that cannot be read must not displace those that could.
    home = run.data.model(name, model) / "matched"
    given = {"store": store, "items": items, "files": files, "conditions": conditions, "settings": settings}
    found_in_files = derive(home, run.run_id, matched, **given)
    refuse_ambiguous(found_in_files, settings, len(configured))
    if why := found_in_files.facts.get(MISFIT):
        others = (asset_keys.key_of(other, "replies", model) for other in configured if other != name)
        if settings.benchmarks or all(
            run.history.all(StepEnded, run_id=run.run_id, asset=other, digest=MISFIT) for other in others
        ):
            anywhere = " of any benchmark" if len(configured) > 1 and not settings.benchmarks else ""
            found = [f"no recorded reply matches an item{anywhere}:", *why, "Check `files` and `benchmarks`."]
            raise InputError("\n  ".join(found))
    event = ModelAsked(benchmark=name, model=model, settings=settings.as_written(), files=files, shaping=shaping)
    run.history.update(event, "benchmark", "model")
    run.history.update(Selected(benchmark=name, model=model, limit=None, seed=0), "benchmark", "model")


def files(asked: ModelAsked | None) -> list[list[str]]:
    """Each stored file's condition, name and hash."""
    return asked.files if asked else []


def matched(
    out: Path,
    store: Store,
    items: Manifest,
    files: list[list[str]],
    conditions: list[Condition],
    settings: RecordedSettings,
) -> Made:
    return read_recorded(out, store, items.file("items"), files, conditions, settings)


def replies(matched: Manifest) -> Manifest:
    if MISFIT in matched.facts:
        raise MisfitError("none of its recorded replies is to these questions")
    return matched


def show(matched: Manifest) -> StepResult:
    digest = MISFIT if MISFIT in matched.facts else ""
    facts = {name: value for name, value in matched.facts.items() if name != FILES}
    return StepResult(facts | {"provider": "recorded"}, matched.checks, digest=digest)


def recheck(asked: ModelAsked | None, matched: Manifest) -> StepResult:
    message = "Its files have been read." if asked else "Its files have not been read with these settings."
    return StepResult(checks=[Check("replies", "answered", "error", bool(asked), message), *matched.checks])
