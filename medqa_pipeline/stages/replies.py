"""A model's replies: the archived plan, joined with what the archive holds. From here on no provider is needed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from medqa_pipeline.benchmarks import Benchmark
from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.config.recorded import RecordedSettings
from medqa_pipeline.core import asset_keys
from medqa_pipeline.core.checks import Check
from medqa_pipeline.core.prompts import MAIN_DRAW, Condition
from medqa_pipeline.core.reporting import sample_draws
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.core.steps import Each, StepResult, Version
from medqa_pipeline.prompting import notes
from medqa_pipeline.prompting.templates import Template
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.events import ModelAsked, NightBegun, PanelDrawn, SnapshotTaken
from medqa_pipeline.storage.manifests import Made, Manifest, key_of
from medqa_pipeline.storage.parquet import batched, read_columns, write_rows
from medqa_pipeline.storage.plans import Held, Plan
from medqa_pipeline.storage.reply_checks import reply_checks
from medqa_pipeline.storage.run import Run
from medqa_pipeline.storage.schemas import REPLY_ROWS

_NIGHTS_IN_A_PART = 8


@dataclass(frozen=True)
class Part:
    """For each draw, the digests of the panels that it asked, or None if it is of all items."""

    draws: dict[str, set[str] | None]
    panels: dict[str, list[str]] = field(default_factory=dict, compare=False)


def conditions(benchmark: Benchmark, settings: ModelSettings, items: Manifest) -> list[Condition]:
    stated = settings.own_conditions or benchmark.settings.conditions
    chosen = sorted(set(stated or benchmark.conditions(items.facts["with_image"] > 0)))
    # Without its image, a question is the same under these controls as it is plain.
    replaces_images = settings.control in ("swapped_image", "blank_image")
    return ["with_image"] if replaces_images and "with_image" in chosen else chosen


def circular(benchmark: Benchmark, settings: ModelSettings) -> bool:
    return benchmark.settings.circular and not isinstance(settings, RecordedSettings)


def shaping(benchmark: Benchmark, settings: ModelSettings, template: Template) -> str:
    wording = {"name": template.name, "choice": template.choice, "open": template.open} if settings.generates else None
    examples = [PurePath(benchmark.settings.examples or "").name] if settings.shots else []
    return key_of([settings.shaping(), wording, *examples])


def asked(run: Run, name: str, model: str, settings: ModelSettings, shaping: str) -> ModelAsked | None:
    """The last asking under today's settings, by this name or else by another. Other settings' replies never show."""
    events = run.history.all(ModelAsked, benchmark=name, shaping=shaping)
    # `shaping` does not tell the default `max_tokens` from 1,024, the old default.
    limit = settings.as_written().get("max_tokens")
    events = [event for event in events if event.model == model or event.settings.get("max_tokens") == limit]
    return max(events, key=lambda event: (event.model == model, event.at), default=None)


def plan(run: Run, asked: ModelAsked | None) -> Plan | None:
    return Plan(run.data, asked.plan) if asked and asked.plan else None


def parts(run: Run, name: str, model: str, settings: ModelSettings, asked: ModelAsked | None) -> dict[str, Part]:
    """The first holds every sample. Nights reuse those as their repeats."""
    found = {MAIN_DRAW: Part(dict.fromkeys(sample_draws(settings.samples)))}
    panels = {event.digest: event.item_ids for event in run.history.all(PanelDrawn, benchmark=name, model=model)}
    draws: dict[str, set[str]] = {}
    for night in run.history.all(NightBegun, benchmark=name, model=model, setup=asked and asked.setup):
        for draw in night.draws:
            draws.setdefault(draw, set()).add(night.panel)
    nights = [(draw, asks) for draw, asks in draws.items() if draw not in found[MAIN_DRAW].draws]
    return found | {
        f"nights-{n}": Part(dict(some), panels) for n, some in enumerate(batched(nights, _NIGHTS_IN_A_PART))
    }


def held(run: Run, settings: ModelSettings, asked: ModelAsked | None, plan: Plan | None, part: Part) -> Held | None:
    if asked is None or plan is None:
        return None
    archive = run.archive(asked.shelf)
    return Held(
        plan, archive.state(plan.hashes, part.draws), settings.prices, archive, bool(asked.settings.get("logprobs"))
    )


def shared(run: Run, name: str, model: str) -> Check | None:
    """A warning, if a model that is published too, and comes first by name, asks just what this one does."""
    last = {event.model: event for event in run.history.all(ModelAsked, benchmark=name)}
    asks = {
        own: (last[own].plan, last[own].settings.get("samples", 1)) for own in sorted(last) if not last[own].forgotten
    }
    first = next((own for own in asks if asks[own][0] and asks[own] == asks.get(model)), model)
    return None if first == model else notes.sharing(first)


def replies(
    out: Path,
    images: Manifest,
    conditions: list[Condition],
    circular: bool,
    part: Part,
    held: Held | None,
    shared: Check | None,
    misfit: Check | None,
) -> Made:
    """A row for each trial: its reply, or the outcome that says why it has none."""
    requests, outcomes = held.plan.requests() if held else {}, Counter[str]()
    askable = list(zip(*read_columns(images.file("askable"), "item_id", "question", "has_images"), strict=True))
    orders, noted = (held.plan.orders(), held.plan.notes()) if held else ({}, {})

    def trials() -> Iterator[Row]:
        for draw, panels in part.draws.items():
            panel = panels and {item_id for digest in panels for item_id in part.panels[digest]}
            for item, (item_id, question, has_images) in enumerate(askable):
                for condition in conditions if panel is None or item_id in panel else ():
                    hashes = requests.get((question, condition), [None])
                    unasked = Outcome.NOT_ASKED if has_images or condition != "with_image" else Outcome.IMAGE_MISSING
                    row = {"item": item, "condition": condition, "draw": draw, "outcome": unasked}
                    if hashes == [None] and (note := noted.get((question, condition))):
                        row["error"] = notes.why_not_asked(note)
                    for rotation, sha256 in enumerate(hashes if circular and draw == MAIN_DRAW else hashes[:1]):
                        order = orders.get((question, rotation))
                        yield row | {"rotation": rotation, "request_sha256": sha256, "order": order}

    def counted() -> Iterator[Row]:
        for row in held.with_replies(trials()) if held else trials():
            outcomes[row["outcome"] or "replies"] += row["draw"] == MAIN_DRAW
            yield row

    write_rows(out / "replies.parquet", REPLY_ROWS, counted())
    facts = {name: outcomes[name] for name in ("replies", "failed", "image_missing", "not_asked")}
    if MAIN_DRAW not in part.draws:
        return Made(facts)
    amiss = notes.of_trials(
        (item_id, noted[question, condition])
        for item_id, question, _ in (askable if noted else ())
        for condition in conditions
        if (question, condition) in noted
    )
    return Made(
        facts,
        [
            *filter(None, [shared, misfit]),
            *amiss,
            *reply_checks(out / "replies.parquet", bool(held and held.wants_logprobs)),
        ],
    )


def main_replies(replies: Each[Manifest]) -> Manifest:
    return replies[MAIN_DRAW]


def recheck(asked: ModelAsked | None, main_replies: Manifest) -> StepResult:
    failed = main_replies.facts.get("failed", 0)
    message = f"{failed:,} requests failed." if asked else "It has not been asked with these settings."
    return StepResult(
        checks=[Check("replies", "answered", "error", bool(asked) and not failed, message), *main_replies.checks]
    )


def version(
    run: Run, benchmark: Benchmark, settings: ModelSettings, asked: ModelAsked | None, replies: Each[Manifest]
) -> Version:
    sources: list[tuple[str, str | None]] = [(file, sha256) for _, file, sha256 in asked.files] if asked else []
    if settings.retrieves_from and asked:
        sources.append((asset_keys.of_corpus(settings.retrieves_from), asked.corpus))
    if settings.shots and asked and (pool := benchmark.pool_settings()):
        taken = [event for event in run.history.all(SnapshotTaken, benchmark=pool[0]) if event.at < asked.at]
        sources += [(pool[0], event.digest) for event in taken[-1:]]
    last = max(replies.values(), key=lambda part: part.made_at)
    return Version(digest_of([part.digest for part in replies.values()]), last.run_id, tuple(sources))
