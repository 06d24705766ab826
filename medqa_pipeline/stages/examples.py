"""What shapes a model's prompts: their wording, and the examples for `shots` less those that leak a scored item."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from medqa_pipeline.benchmarks import Benchmark
from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.config.settings import model_settings
from medqa_pipeline.core import progress
from medqa_pipeline.core.checks import Check
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import Item, NumberKey
from medqa_pipeline.prompting.examples import SCHEMA, Pool
from medqa_pipeline.prompting.fitting import KeyKinds, fitted, kinds_of, misfit_warning
from medqa_pipeline.prompting.leaks import leaks
from medqa_pipeline.prompting.settings import PromptSettings
from medqa_pipeline.prompting.templates import Template, template_for
from medqa_pipeline.stages.replies import shaping
from medqa_pipeline.storage.events import ModelAsked
from medqa_pipeline.storage.items import read_items
from medqa_pipeline.storage.manifests import Made, Manifest, derive
from medqa_pipeline.storage.parquet import read_columns, write_rows
from medqa_pipeline.storage.run import Run


def key_kinds(out: Path, items: Manifest) -> Made:
    return Made(kinds_of(item.key for item in read_items(items.file("items")))._asdict())


def template(
    run: Run, benchmark: Benchmark, model: str, settings: ModelSettings, key_kinds: Manifest, asks: bool
) -> Template:
    """The prompt to ask with or, unless `asks`, the one that the model's stored replies were asked with."""
    if stated := _own_prompt(settings) or benchmark.settings.prompt:
        return template_for(stated)
    default, kinds = template_for(benchmark.prompt), KeyKinds(**key_kinds.facts)
    # A short answer may be a number, so a benchmark that was asked for one keeps its wording and its replies.
    fitting = [fitted(default, kinds), fitted(default, kinds._replace(only_numbers=False))]
    if fitting[0] == default:
        return default
    events = run.history.all(ModelAsked, benchmark=benchmark.name)
    for event in sorted(events, key=lambda event: (event.model == model, event.at), reverse=True):
        then = model_settings(event.settings)
        if then.generates and not _own_prompt(then):
            if event.shaping in (None, shaping(benchmark, then, default)):
                return fitting[1] if asks or event.model != model else default
            for one in fitting:
                if event.shaping == shaping(benchmark, then, one):
                    return one
    return fitting[0]


def _own_prompt(settings: ModelSettings) -> str | dict[str, str] | None:
    return settings.own_prompt if isinstance(settings, PromptSettings) else None


def misfit(settings: ModelSettings, template: Template, key_kinds: Manifest) -> Check | None:
    return misfit_warning(template, KeyKinds(**key_kinds.facts)) if settings.generates else None


class Source(NamedTuple):
    """The items and the images of the benchmark that examples come from."""

    items: Manifest
    images: Manifest


def usable(run: Run, benchmark: Benchmark, items: Manifest, example_source: Source | None) -> Manifest | None:
    if example_source is None:
        return None
    home = run.data.benchmark(benchmark.name) / "usable"
    return derive(home, run.run_id, _usable, source=example_source, scored=items, by=benchmark.examples_by)


def _usable(out: Path, source: Source, scored: Manifest, by: str | None) -> Made:
    candidates = list(read_items(source.items.file("items"), with_strata=by is not None))
    shared = leaks(candidates, read_items(scored.file("items")))
    left_out = {item_id: f"share {what} with what is scored" for item_id, what in shared.items()}
    for item_id, has_images in zip(*read_columns(source.images.file("askable"), "item_id", "has_images"), strict=True):
        if not has_images:
            left_out.setdefault(item_id, "lack their image")
    kept = {item.question: item for item in candidates if item.item_id not in left_out}
    rows = (
        question._asdict() | {"key": _written_key(item), "group": by and item.strata.get(by)}
        for question, item in kept.items()
    )
    count = write_rows(out / "examples.parquet", SCHEMA, rows)
    reasons = ", ".join(f"{number:,} {reason}" for reason, number in Counter(left_out.values()).items())
    return Made({"examples": count, "left_out": reasons})


def _written_key(item: Item) -> str:
    key = item.key
    return (
        f"{key.text} {key.unit}" if isinstance(key, NumberKey) and key.unit and key.unit not in key.text else key.text
    )


def pool(
    benchmark: Benchmark, settings: ModelSettings, example_source: Source | None, usable: Manifest | None
) -> Pool | None:
    if example_source is None or usable is None:
        return None
    if (count := usable.facts["examples"]) < settings.shots:
        others = f"; of the others, {usable.facts['left_out']}" if usable.facts["left_out"] else ""
        raise InputError(
            f"`shots` is {settings.shots}, and {count} of the examples can be used{others}\n"
            f"  Lower `shots`, or point benchmarks.{benchmark.name}.examples at more questions."
        )
    files = usable.file("examples"), example_source.images.file("images")
    return Pool(*files, settings.shots, settings.seed, benchmark.examples_fixed, benchmark.examples_by)


def say_what_is_left_out(run: Run, name: str, usable: Manifest | None) -> None:
    if usable and usable.facts["left_out"] and usable.run_id == run.run_id:
        progress.notice(
            f"{name}: {usable.facts['examples']:,} examples can be used; of the others, {usable.facts['left_out']}."
        )
