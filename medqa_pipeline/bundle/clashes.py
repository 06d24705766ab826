"""Finding names that would mean one thing in a study and another in a bundle."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from medqa_pipeline.bundle import parcel
from medqa_pipeline.bundle.portable import portable
from medqa_pipeline.config.values import HUB_PREFIX
from medqa_pipeline.importers.saved import original_of
from medqa_pipeline.inputs.snapshot import Snapshot, local_path
from medqa_pipeline.pipeline.benchmark_data import BenchmarkData
from medqa_pipeline.pipeline.evaluation import Evaluation
from medqa_pipeline.pipeline.matching import differing_settings, has_same_prompt, stored_settings
from medqa_pipeline.pipeline.study import Study
from medqa_pipeline.storage.digests import file_sha256
from medqa_pipeline.storage.events import JudgeAsked, ModelAsked
from medqa_pipeline.storage.items import read_items
from medqa_pipeline.storage.plans import Plan
from medqa_pipeline.storage.store import Store

_WHERE_IT_LIES = ("source", "sha256", "image_root")


def stored_benchmark(study: Study, name: str) -> BenchmarkData | None:
    """Return the study's benchmark of this name, if it is published and has valid items."""
    return study.stored(name).data if name in study.stored_names and study.history.benchmark(name).valid_items else None


def clashes(study: Study, bundle: Study) -> Iterator[str]:
    """Describe each benchmark, model and judge of the bundle whose name means something else in the study."""
    for name, theirs in bundle.published[0].items():
        ours = stored_benchmark(study, name)
        if why := other_items(ours, theirs.data) if ours else _other_source(study, theirs.data):
            yield f"the benchmark {name}: {why}"
            continue
        for one in theirs.evaluations:
            if why := _other_model(study, one.name, parcel.asking_of(one)) or _other_asking(study, ours, one):
                yield f"the model {one.name}: {why}"
            for judged in parcel.judge_plans_of(one)[-1:]:
                if why := _other_model(study, judged.judge, judged):
                    yield f"the model {judged.judge}: {why}"


def differing_names(ours: dict[str, Any], theirs: dict[str, Any]) -> str:
    """Return the names of the settings that differ."""
    return ", ".join(f"`{name}`" for name in sorted(ours.keys() | theirs.keys()) if ours.get(name) != theirs.get(name))


def other_items(ours: BenchmarkData, theirs: BenchmarkData) -> str | None:
    """Say how the two benchmarks' items differ, if they do. The same questions may come from another file."""
    here, there = (
        {item.item_id: (item.question, item.key) for item in read_items(one.items.table)} for one in (ours, theirs)
    )
    others = sorted(item_id for item_id in here.keys() | there.keys() if here.get(item_id) != there.get(item_id))
    return f"its questions or keys differ in {len(others):,} of its items, such as {others[0]}" if others else None


def _other_source(study: Study, theirs: BenchmarkData) -> str | None:
    """Say how a benchmark that is configured here, but has not been read yet, differs from the bundle's."""
    if theirs.name not in study.config.benchmarks:
        return None
    ours = study.data(theirs.name).benchmark
    here, there = (portable(one.for_reading()) for one in (ours.settings, theirs.settings))
    if names := differing_names(*({name: one[name] for name in one.keys() - _WHERE_IT_LIES} for one in (here, there))):
        return f"it differs in {names}"
    if ours.source.startswith(HUB_PREFIX):
        return None
    snapshot, source = theirs.snapshot, local_path(ours.source)
    files = [source] if source.is_file() else [source / name for name in snapshot.data_files if ".." not in name]
    other = next((file for file in files if _is_other_file(file, source, snapshot)), None)
    if other is None:
        return None
    return f"{other.name} is not the bundle's file; after `medqa run`, their questions can be compared"


def _is_other_file(file: Path, source: Path, snapshot: Snapshot) -> bool:
    return file.is_relative_to(source) and file.is_file() and file_sha256(file) not in snapshot.files.values()


def _other_model(study: Study, name: str, theirs: ModelAsked | JudgeAsked) -> str | None:
    """Say how the model differs from ours of that name: from its section, or else from how it was last asked."""
    models = [model for own in study.history.benchmarks.values() if not own.forgotten for model in own.models.values()]
    asked = [model.asked for model in models if model.asked and model.asked.model == name and not model.forgotten]
    judged = [plan for model in models for plan in model.judge_plans if plan.judge == name]
    written = [one.settings for one in asked] + [one.settings for one in judged[-1:]]
    ours = [study.config.models[name]] if name in study.config.models else list(map(stored_settings, written))
    differences = [differing_settings(theirs, settings, None, by_name=True) for settings in ours]
    if ours and all(differences):
        return f"it differs in {', '.join(f'`{setting}`' for setting in differences[0])}"
    if isinstance(theirs, ModelAsked) and theirs.plan:
        made_of = {(one.revision, one.corpus) for one in asked if one.plan}
        if made_of and (theirs.revision, theirs.corpus) not in made_of:
            return "its weights or its corpus differ"
    return None


def _other_asking(study: Study, ours: BenchmarkData | None, theirs: Evaluation) -> str | None:
    """Say why the bundle's replies are not to the requests that this study would make, if they are not."""
    name, other = theirs.data.name, parcel.asking_of(theirs)
    if ours is None and name not in study.config.benchmarks:
        return None
    benchmark = (ours or study.data(name)).benchmark
    if not has_same_prompt(other, benchmark, theirs.settings, None):
        return f"it was asked with another `prompt` or other `examples` than {name} has here"
    if ours is None or (own := own_asking(ours, theirs)) is None:
        return None
    if own.plan and theirs.plan and own.wording == other.wording:
        requests = Plan(study.run.data, own.plan).requests()
        # A request that was made under an older default also stands for the one that is made now.
        archives = [
            run.archive(one.identity.archive_folder)
            for run, one in ((ours.run, own), (theirs.run, other))
            if one.identity
        ]
        same = {
            frozenset((e.request_sha256, new)) for archive in archives for e in archive.entries() for new in e.upgraded
        }
        pairs = [(first, requests.get(trial, [None])[0]) for trial, (first, *_) in theirs.plan.requests().items()]
        others = {frozenset(pair) for pair in pairs if all(pair) and pair[0] != pair[1]}
        if others and others.isdisjoint(same):
            return f"it was sent other requests on {name}"
    files, their_files = _originals(ours.store, own), _originals(theirs.data.store, other)
    return None if files <= their_files or their_files <= files else f"its recorded files for {name} differ"


def own_asking(ours: BenchmarkData, theirs: Evaluation) -> ModelAsked | None:
    """Return the record of how we last asked this model, if it is not forgotten and has the bundle's settings."""
    own = ours.history.model(theirs.name)
    if own.asked is None or own.forgotten or not has_same_prompt(own.asked, ours.benchmark, theirs.settings, None):
        return None
    return None if differing_settings(own.asked, theirs.settings, None, by_name=True) else own.asked


def _originals(store: Store, asked: ModelAsked) -> set[tuple[str, str]]:
    return {(file.condition, original_of(store.path(file.sha256)) or file.sha256) for file in asked.files}
