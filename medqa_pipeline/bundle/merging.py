"""Adding a bundle to a study. What the study has stands; the bundle adds only what it lacks, all of it or none."""

import math
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from medqa_pipeline.bundle import parcel
from medqa_pipeline.bundle.clashes import clashes, differing, stored
from medqa_pipeline.bundle.opening import opened
from medqa_pipeline.bundle.parcel import Parcel
from medqa_pipeline.bundle.portable import portable
from medqa_pipeline.bundle.writing import workplace
from medqa_pipeline.bundle.zipped import Manifest
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.errors import ConfigError, InputError
from medqa_pipeline.stages.walk import Scope
from medqa_pipeline.storage import events, journal
from medqa_pipeline.storage.digests import file_sha256
from medqa_pipeline.storage.files import locked
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.plans import Plan
from medqa_pipeline.storage.run import Run

_FOR_SCORING = ("conditions", "circular", "judge", "corrections")
_CLASHES_NAMED = 20


@dataclass
class Merged:
    """What was added. `reproduced` counts the accuracies that came out as the bundle states them."""

    benchmarks: list[str] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    replies: int = 0
    reproduced: int = 0
    warnings: list[str] = field(default_factory=list)


def merge_bundle(config: Config, path: Path) -> Merged:
    if not path.is_file():
        raise ConfigError(f"{path} is not a file\n  Name the zip that `medqa bundle` wrote, without unpacking it.")
    data = DataFolder.at(config.data_dir)
    is_new = not data.root.exists()
    try:
        with closing(Run(data)) as run, workplace(data) as folder, opened(path, folder / "theirs") as (stated, bundle):
            merged = Merged()
            _compare(stated, bundle, merged)
            with locked(data.lock("publish")):
                _add(Scope.of(config, run), bundle, DataFolder(folder / "new"), merged)
            return merged
    except InputError as error:
        if is_new and not (data.archive / "history").exists():
            shutil.rmtree(data.root)
        raise InputError(f"{path} was not merged, and nothing has changed:\n  {error}") from None


def _compare(stated: Manifest, bundle: Scope, merged: Merged) -> None:
    rebuilt = parcel.accuracies(one.children[model] for one in bundle.children.values() for model in one["scored"])
    for benchmark, models in stated.accuracies.items():
        for model, conditions in models.items():
            for condition, theirs in conditions.items():
                ours = rebuilt[benchmark].get(model, {}).get(condition, (None, 0))
                if ours[1] == theirs[1] and math.isclose(ours[0] or 0, theirs[0] or 0):
                    merged.reproduced += 1
                    continue
                here, there = (f"{value or 0:.1%} of {n:,} items" for value, n in (ours, theirs))
                merged.warnings.append(
                    f"{benchmark}, {model}, {condition}: its replies score {here} here, and {there} for the author, "
                    f"who had release {stated.release} (scorer {stated.scorer_version})."
                )


def _add(study: Scope, bundle: Scope, aside: DataFolder, merged: Merged) -> None:
    if found := list(dict.fromkeys(clashes(study, bundle))):
        remedy = (
            "Rename it in one of the studies and run that, which asks nothing again; then `medqa forget` the old name."
        )
        raise InputError("\n  ".join(["a name would stand for two different things", *found[:_CLASHES_NAMED], remedy]))
    new, run = Parcel(bundle.run), study.run
    for name, theirs in bundle.children.items():
        if (ours := stored(study, name)) is None:
            new.add_questions(theirs)
            merged.benchmarks.append(name)
        new.add_images(theirs)
        merged.warnings += _other_scoring(study, ours, theirs)
        for model in theirs["scored"]:
            _add_model(study, ours, theirs.children[model], new, merged)
    # Stamped now, since the latest counts and the author's clock is not ours.
    new.history = [replace(e, at=journal.now()) if isinstance(e, parcel.STATES) else e for e in new.history]
    known = {(event.kind, event.at) for kind in parcel.RUNS for event in run.history.all(kind)}
    runs = (event for kind in parcel.RUNS for event in bundle.run.history.all(kind) if vars(event)["run_id"])
    new.history += [e for e in runs if (e.kind, e.at) not in known and "/replies/" not in vars(e).get("asset", "")]

    archives, unlike = {shelf: run.archive(shelf) for shelf in new.requests}, list[bool]()

    def is_lacking(shelf: str, record: journal.Record) -> bool:
        key, archive = (record["request_sha256"], record["draw"]), archives[shelf]
        [own] = archive.fetch([key])
        if own and "reply" in record:
            unlike.append(own["reply"]["text"] != record["reply"]["text"])
        if "reply" not in record:
            return own is None and key not in archive.failures
        return own is None and all(entry.at != record["at"] for entry in archive.unfinished.get(key, ()))

    new.write_archive(aside, lambda record: record, is_lacking)
    merged.replies = new.replies
    if any(unlike):
        merged.warnings.append(
            f"Both studies made {len(unlike):,} requests; {sum(unlike):,} replies differ, and yours stand."
        )
    _move_in(list(_moves(new, aside, run)))


def _other_scoring(study: Scope, ours: Scope | None, theirs: Scope) -> list[str]:
    settings = ours["benchmark"].settings if ours else study.config.benchmarks.get(theirs["name"])
    if settings is None:
        return []
    here, there = (
        portable(one.model_dump(include=set(_FOR_SCORING))) for one in (settings, theirs["benchmark"].settings)
    )
    names = differing(here, there)
    return [f"{theirs['name']} differs in {names}; it is scored with yours."] if names else []


def _add_model(study: Scope, benchmark: Scope | None, theirs: Scope, new: Parcel, merged: Merged) -> None:
    asked, judged, config = parcel.model_asked(theirs), parcel.judge_asked(theirs), study.config
    name, model, history = asked.benchmark, asked.model, study.run.history
    new.add_replies(asked)
    new.add_replies(judged)
    own = history.latest(events.ModelAsked, benchmark=name, model=model)
    is_absent = own is None or own.forgotten or own.shaping != asked.shaping
    if is_absent or (own and not (own.plan or own.files) and (asked.plan or asked.files)):
        new.history.append(asked)
        new.stored.update(sha256 for _, _, sha256 in asked.files)
        merged.models += [] if model in merged.models else [model]
    judge = benchmark["benchmark"].settings.judge if benchmark else None
    if judged and judge in (None, judged.judge) and _judges_more(study.run, judged, theirs):
        new.history.append(judged)
    # Two series of nights cannot be interleaved, so the bundle's is taken only where it continues ours.
    past, known = parcel.model_past(theirs.run, name, model), {e.at for e in parcel.model_past(study.run, name, model)}
    if known <= {event.at for event in past}:
        new.history += [event for event in past if event.at not in known]
    if name in config.benchmarks and model in config.models and not config.models[model].covers(name):
        merged.warnings.append(f"{model} is not shown on {name} until its `benchmarks` names that.")


def _judges_more(run: Run, judged: events.JudgeAsked, theirs: Scope) -> bool:
    own = run.history.latest(events.JudgeAsked, benchmark=judged.benchmark, model=judged.model, shaping=judged.shaping)
    return own is None or Plan(run.data, own.plan).hashes < theirs["verdicts"].plan.hashes


def _moves(new: Parcel, aside: DataFolder, run: Run) -> Iterator[tuple[Path, Path]]:
    """The history is last: until it is there, nothing names the rest, and a merge that was killed can be repeated."""
    for file, sha256 in new.files():
        target = run.data.root / file.relative_to(new.run.data.root)
        if not target.is_file() or file_sha256(target) != sha256:
            yield file, target
    for folder in ("replies", "errors", "history"):
        for file in sorted((aside.archive / folder).rglob("*.jsonl")):
            yield file, run.data.root / file.relative_to(aside.root)


def _move_in(moves: Sequence[tuple[Path, Path]]) -> None:
    done = []
    try:
        for file, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            done.append(target)
            # `inputs/` may be a link to another disk.
            shutil.move(file, target)
    except BaseException:
        for target in done:
            with suppress(OSError):
                target.unlink()
        raise
