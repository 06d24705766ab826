"""Names that would stand for two different things, one in a study and one in a bundle."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from medqa_pipeline.bundle import parcel
from medqa_pipeline.bundle.portable import portable
from medqa_pipeline.config.settings import model_settings
from medqa_pipeline.config.values import HUB_PREFIX
from medqa_pipeline.importers.extract import original_of
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.inputs.sources import local_path
from medqa_pipeline.stages.walk import Scope
from medqa_pipeline.storage.digests import file_sha256
from medqa_pipeline.storage.events import ItemsChecked, JudgeAsked, ModelAsked
from medqa_pipeline.storage.items import read_items
from medqa_pipeline.storage.plans import Plan
from medqa_pipeline.storage.run import Run

_WHERE_IT_LIES = ("source", "sha256", "image_root")


def stored(study: Scope, name: str) -> Scope | None:
    """The study's benchmark of this name, if it has sound items."""
    return study.children.get(name) if study.run.history.all(ItemsChecked, benchmark=name, error=None) else None


def clashes(study: Scope, bundle: Scope) -> Iterator[str]:
    for name, theirs in bundle.children.items():
        ours = stored(study, name)
        if why := _other_items(ours, theirs) if ours else _other_source(study, theirs):
            yield f"the benchmark {name}: {why}"
            continue
        for model in (theirs.children[model] for model in theirs["scored"]):
            asked, judged = parcel.model_asked(model), parcel.judge_asked(model)
            if why := _other_model(study, asked.model, asked) or _other_asking(study, ours, model):
                yield f"the model {asked.model}: {why}"
            if judged and (why := _other_model(study, judged.judge, judged)):
                yield f"the model {judged.judge}: {why}"


def differing(ours: dict[str, Any], theirs: dict[str, Any]) -> str:
    """The names of the settings that differ."""
    return ", ".join(f"`{name}`" for name in sorted(ours.keys() | theirs.keys()) if ours.get(name) != theirs.get(name))


def _other_items(ours: Scope, theirs: Scope) -> str | None:
    """The same questions may come from a file of another name or kind."""
    here, there = (
        {item.item_id: (item.question, item.key) for item in read_items(scope["items"].file("items"))}
        for scope in (ours, theirs)
    )
    others = sorted(item_id for item_id in here.keys() | there.keys() if here.get(item_id) != there.get(item_id))
    return f"its questions or keys differ in {len(others):,} of its items, such as {others[0]}" if others else None


def _other_source(study: Scope, theirs: Scope) -> str | None:
    """For one that is configured here, and has not been read yet."""
    if theirs["name"] not in study.config.benchmarks:
        return None
    ours = Scope.of(study.config, study.run, theirs["name"])["benchmark"]
    here, there = (portable(one.settings.for_reading()) for one in (ours, theirs["benchmark"]))
    if names := differing(*({name: one[name] for name in one.keys() - _WHERE_IT_LIES} for one in (here, there))):
        return f"it differs in {names}"
    if ours.source.startswith(HUB_PREFIX):
        return None
    snapshot, source = Snapshot.load(theirs.run.data, theirs["store"], theirs["snapshot"]), local_path(ours.source)
    files = [source] if source.is_file() else [source / name for name in snapshot.data_files if ".." not in name]
    other = next((file for file in files if _is_other_file(file, source, snapshot)), None)
    if other is None:
        return None
    return f"{other.name} is not the bundle's file; after `medqa run`, their questions can be compared"


def _is_other_file(file: Path, source: Path, snapshot: Snapshot) -> bool:
    return file.is_relative_to(source) and file.is_file() and file_sha256(file) not in snapshot.files.values()


def _other_model(study: Scope, name: str, theirs: ModelAsked | JudgeAsked) -> str | None:
    """A name holds for the whole study: it is compared with its section, or else with each asking that stands."""
    history = study.run.history
    asked = [e for e in {e.benchmark: e for e in history.all(ModelAsked, model=name)}.values() if not e.forgotten]
    written = [e.settings for e in asked] + [e.settings for e in history.all(JudgeAsked, judge=name)[-1:]]
    ours = [study.config.models[name]] if name in study.config.models else list(map(model_settings, written))
    stated = model_settings(theirs.settings).shaping()
    if ours and all(settings.shaping() != stated for settings in ours):
        return f"it differs in {differing(ours[0].shaping(), stated)}"
    if isinstance(theirs, ModelAsked) and theirs.plan:
        made_of = {(event.revision, event.corpus) for event in asked if event.plan}
        if made_of and (theirs.revision, theirs.corpus) not in made_of:
            return "its weights or its corpus differ"
    return None


def _other_asking(study: Scope, benchmark: Scope | None, theirs: Scope) -> str | None:
    """Whether the bundle's replies are to the requests that this study would make of that model."""
    name, model = theirs["name"], theirs["model"]
    settings = benchmark["benchmark"].settings if benchmark else study.config.benchmarks.get(name)
    if settings is None:
        return None
    config = study.config.model_copy(update={"benchmarks": {name: settings}, "models": {model: theirs["settings"]}})
    # The default prompt depends on the keys, and this study may have no items yet.
    taken = "key_kinds" if settings.prompt or theirs["benchmark"].settings.prompt else "template"
    if (here := Scope.of(config, study.run, name, model, **{taken: theirs[taken]}))["shaping"] != theirs["shaping"]:
        return f"it was asked with another `prompt` or other `examples` than {name} has here"
    own, other = study.run.history.latest(ModelAsked, benchmark=name, model=model), theirs["asked"]
    if benchmark is None or own is None or own.forgotten or own.shaping != here["shaping"]:
        return None
    if own.plan and other.plan:
        requests = Plan(study.run.data, own.plan).requests()
        for trial, (sha256, *_) in Plan(theirs.run.data, other.plan).requests().items():
            if sha256 and requests.get(trial, [None])[0] not in (sha256, None):
                return f"it was sent other requests on {name}"
    files, others = _originals(study.run, own), _originals(theirs.run, other)
    return None if files <= others or others <= files else f"its recorded files for {name} differ"


def _originals(run: Run, asked: ModelAsked) -> set[tuple[str, str]]:
    return {(condition, original_of(run.store("").path(sha256)) or sha256) for condition, _, sha256 in asked.files}
