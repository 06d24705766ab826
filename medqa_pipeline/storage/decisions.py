"""What users decide about their history: to accept a night, or to forget a model or a benchmark."""

from collections.abc import Collection
from dataclasses import replace

from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.storage.events import ModelAsked, NightAccepted, NightJudged, SnapshotTaken
from medqa_pipeline.storage.history import History


def accept(
    history: History, benchmarks: Collection[str], models: Collection[str], label: str | None
) -> list[NightJudged]:
    """Make a night the baseline: the one named, or else each whose drift stands. Returns their verdicts."""
    nights = (
        [night for night in history.verdicts(draw=label) if night.verdict != "inconclusive"]
        if label
        else history.alarms()
    )
    chosen = [e for e in nights if e.benchmark in (benchmarks or [e.benchmark]) and e.model in (models or [e.model])]
    if not chosen:
        found = f"no conclusive night is labelled {label}" if label else "no model's latest night has drifted"
        raise ConfigError(f'{found}\n  `medqa sql "FROM drift"` lists the nights; `--label` names one to accept.')
    for night in chosen:
        history.add(NightAccepted(benchmark=night.benchmark, model=night.model, setup=night.setup, draw=night.draw))
    return chosen


def forgettable(history: History) -> dict[str, list[SnapshotTaken | ModelAsked]]:
    """By the name of a benchmark or model, the events that would stop its being published until it is run again."""
    found: dict[str, list[SnapshotTaken | ModelAsked]] = {}
    for name, taken in {event.benchmark: event for event in history.all(SnapshotTaken)}.items():
        found[name] = [replace(taken, forgotten=True)]
    for (_, name), asked in {(event.benchmark, event.model): event for event in history.all(ModelAsked)}.items():
        found.setdefault(name, []).append(replace(asked, forgotten=True))
    return found
