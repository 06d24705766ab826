"""Asking a model for what the selection needs and the archive lacks. On a cluster, `ask` runs once for each shard."""

from collections import Counter, deque
from dataclasses import replace
from typing import Any

from medqa_pipeline.asking import selection
from medqa_pipeline.asking.fulfil import failure_of, fulfil, missing
from medqa_pipeline.asking.outgoing import Outgoing, Pending, Shard, pending_in
from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.config.settings import NightlySettings
from medqa_pipeline.core.checks import Check
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.steps import Each, StepResult
from medqa_pipeline.prompting.prompter import Prompter
from medqa_pipeline.providers.base import Provider
from medqa_pipeline.storage.events import ModelAsked, Selected
from medqa_pipeline.storage.manifests import Manifest
from medqa_pipeline.storage.plans import keep_plan
from medqa_pipeline.storage.run import Run


def record_plan(
    run: Run,
    name: str,
    model: str,
    provider: Provider[Any],
    corpus: str | None,
    shaping: str,
    setup: str,
    planned: Manifest,
) -> None:
    """Archive what is asked of whom. All later stages work from this."""
    event = ModelAsked(
        benchmark=name,
        model=model,
        settings=provider.settings.as_written(),
        revision=provider.revision,
        corpus=corpus,
        shaping=shaping,
        plan=keep_plan(run.data, planned.file("plan")),
        shelf=provider.shelf,
        setup=setup,
    )
    run.history.update(event, "benchmark", "model")


def begin(
    run: Run,
    name: str,
    model: str,
    items: Manifest,
    provider: Provider[Any],
    planned: Manifest,
    setup: str,
    seed: int,
    nightly: NightlySettings,
) -> None:
    if run.collect_only:
        return
    if run.label is None:
        run.history.add(Selected(benchmark=name, model=model, limit=run.limit, seed=seed, open_in=run.run_id))
    elif provider.settings.generates:
        chosen, size = (
            selection.Selection(run, name, model, items, seed),
            None if nightly.panel == "all" else nightly.panel,
        )
        chosen.begin_night(setup, planned.file("plan"), provider.shelf, size, nightly.repeats)


def draws(
    run: Run, name: str, model: str, settings: ModelSettings, items: Manifest, setup: str, seed: int
) -> selection.Draws:
    return selection.Selection(run, name, model, items, seed).draws(setup, settings.samples)


def wanted(planned: Manifest, draws: selection.Draws) -> list[Pending]:
    return list(pending_in(planned.file("plan"), draws))


def ask(
    run: Run, name: str, model: str, provider: Provider[Any], prompter: Prompter, wanted: list[Pending], shard: Shard
) -> None:
    archive = run.archive(provider.shelf)
    needed = missing(archive, filter(shard.holds, wanted))
    if not needed or run.collect_only:
        return
    if run.label and any(pending.draw == MAIN_DRAW for pending in needed):
        selection.hold_open(run, name, model)
    order = {draw: n for n, draw in enumerate(dict.fromkeys(pending.draw for pending in needed))}
    needed.sort(key=lambda pending: (order[pending.draw], prompter.sending_order(pending.trial)))
    has_replies = any(pending.key in archive for pending in wanted)
    outgoing = Outgoing(
        deque(needed), provider, prompter.prompt, run.store(name), prompter.pictures, (name, model), has_replies
    )
    fulfil(run, model, f"{name}: asking {model}", outgoing, shard)


def finish(
    run: Run, name: str, model: str, asked: ModelAsked, wanted: list[Pending], replies: Each[Manifest]
) -> StepResult:
    if (chosen := run.history.latest(Selected, benchmark=name, model=model)) and chosen.open_in == run.run_id:
        run.history.add(replace(chosen, open_in=None))
    archive = run.archive(asked.shelf)
    error = failure_of(run, name, model, archive, wanted)
    runs = Counter(entry.run_id for key in {pending.key for pending in wanted} if (entry := archive.find(key)))
    facts = replies[MAIN_DRAW].facts | {"asked_now": runs[run.run_id], "provider": asked.settings["provider"]}
    check = Check("replies", "answered", "error", error is None, error or "Every selected request has a reply.")
    if not error and (waiting := len({pending.key for pending in wanted} & archive.waiting.keys())):
        facts["waiting"] = waiting
        check = Check("replies", "answered", "warning", False, f"{waiting:,} of its requests wait in a batch.")
    return StepResult(facts, [check, *replies[MAIN_DRAW].checks], error)
