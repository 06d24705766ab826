"""Whether what is stored is of the model or benchmark that a section describes, and following renamed sections."""

import os
from functools import lru_cache
from pathlib import PurePath
from typing import Any

import orjson

from medqa_pipeline.benchmarks import Benchmark
from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.config.settings import Config, model_settings
from medqa_pipeline.core import progress
from medqa_pipeline.prompting.fitting import fittings, without_answer_format
from medqa_pipeline.prompting.templates import Template, template_for
from medqa_pipeline.storage.events import JudgeAsked, ModelAsked, Renamed, Wording, Written
from medqa_pipeline.storage.history import POOL_SUFFIX, BenchmarkHistory, History

# A section that changes only in these as it is renamed is still the same benchmark.
_PRESENTATION = (
    "private",
    "display_name",
    "corrections",
    "judge",
    "judge_prompt",
    "judge_from_command",
    "search_roots",
)


def stored_settings(written: Written) -> ModelSettings:
    return _validated(orjson.dumps(written))


@lru_cache(maxsize=1024)
def _validated(written: bytes) -> ModelSettings:
    return model_settings(orjson.loads(written))


def wording_of(template: Template) -> Wording:
    return Wording(template.name, template.choice, template.open)


def stated_template(benchmark: Benchmark, settings: ModelSettings) -> Template | None:
    """Return the prompt that the model's section or the benchmark's asks for."""
    return benchmark.stated_template(settings.own_prompt)


def differing_settings(then: ModelAsked | JudgeAsked, now: ModelSettings, root: str | None, by_name: bool) -> list[str]:
    """Return the names of the settings that would make other requests. `root` is where the data folder lies now.

    A path is the same if it names the same place, or the same place beside the data folder. With `by_name`, its last
    part is enough where the rest is unknown, as in a bundle.
    """

    def is_same(old: Any, new: Any) -> bool:
        if isinstance(old, dict) and isinstance(new, dict):
            return old.keys() == new.keys() and all(is_same(old[name], new[name]) for name in old)
        if isinstance(old, list) and isinstance(new, list):
            return len(old) == len(new) and all(map(is_same, old, new))
        return _is_same_place(old, then.root, new, root, by_name)

    old, new = stored_settings(then.settings).request_settings, now.request_settings
    if not by_name:  # Two functions of one name may lie in different folders.
        old, new = old | {"folder": then.settings.get("folder")}, new | {"folder": now.as_written().get("folder")}
    return [name for name in sorted(old.keys() | new.keys()) if not is_same(old.get(name), new.get(name))]


def _is_same_place(old: Any, old_root: str | None, new: Any, new_root: str | None, by_name: bool) -> bool:
    if old == new or not all(isinstance(one, str) and one.startswith("/") for one in (old, new)):
        return bool(old == new)
    if old_root is None or new_root is None:
        return by_name and PurePath(old).name == PurePath(new).name
    return os.path.relpath(old, old_root) == os.path.relpath(new, new_root)


def has_same_prompt(asked: ModelAsked, benchmark: Benchmark, settings: ModelSettings, root: str | None) -> bool:
    """Return whether it was asked with the wording and the examples that the sections state.

    Any default wording counts.
    """
    if settings.shots and not _is_same_place(asked.examples, asked.root, benchmark.settings.examples, root, True):
        return False
    stated = stated_template(benchmark, settings)
    allowed = [stated, without_answer_format(stated)] if stated else fittings(template_for(benchmark.prompt))
    return not settings.generates or asked.wording in [wording_of(one) for one in allowed]


def find_asking(
    history: BenchmarkHistory, benchmark: Benchmark, name: str, settings: ModelSettings, root: str
) -> ModelAsked | None:
    """Return the last record of this model being asked with these settings, under this name or else another."""

    def last_among(askings: list[ModelAsked], by_name: bool) -> ModelAsked | None:
        for asked in sorted(askings, key=lambda asked: -asked.number):
            if not differing_settings(asked, settings, root, by_name) and has_same_prompt(
                asked, benchmark, settings, root
            ):
                return asked
        return None

    others = (asked for other, own in dict(history.models).items() if other != name for asked in own.askings)
    return last_among(history.model(name).askings, True) or last_among(list(others), False)


def follow_renames(config: Config, history: History) -> None:
    """Give a new section all that is stored of one that has gone, if they differ in nothing but their names."""
    if not _renamed_benchmark(config, history) and not _renamed_model(config, history):
        return
    with history.exclusive():
        told = set()
        while renamed := _renamed_benchmark(config, history) or _renamed_model(config, history):
            history.add(renamed)
            if (change := (renamed.model or renamed.benchmark, renamed.new_name)) not in told:
                told.add(change)
                progress.notice(f"{change[0]} is now called {change[1]}, and keeps its replies and nights.")


def _renamed_benchmark(config: Config, history: History) -> Renamed | None:
    def essentials(name: str, settings: BenchmarkSettings) -> Written:
        return settings.model_dump(exclude=set(_PRESENTATION)) | {"format": settings.format or name}

    for new, settings in config.benchmarks.items():
        for old, own in history.benchmarks.items() if not history.benchmark(new).snapshots else ():
            last = own.last_items
            if old in config.benchmarks or old.endswith(POOL_SUFFIX) or own.forgotten or not last or last.merged:
                continue
            if essentials(old, BenchmarkSettings.model_validate(last.settings)) == essentials(new, settings):
                return Renamed(benchmark=old, new_name=new)
    return None


def _renamed_model(config: Config, history: History) -> Renamed | None:
    for benchmark in config.benchmarks:
        stored = history.benchmark(benchmark).models
        gone = [own.asked for name, own in stored.items() if name not in config.models and not own.forgotten]
        for new, settings in config.models_of(benchmark).items():
            for asked in filter(None, gone if new not in stored else ()):
                then = stored_settings(asked.settings)
                is_alike = (then.samples, then.conditions) == (settings.samples, settings.conditions)
                if is_alike and not asked.merged and not differing_settings(asked, settings, config.data_dir, False):
                    return Renamed(benchmark=benchmark, model=asked.model, new_name=new)
    return None
