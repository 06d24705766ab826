"""Opening a bundle and adding it to a study: a union of facts, all or none. The study's own decisions stand."""

import math
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import orjson
from pydantic import TypeAdapter

from medqa_pipeline.bundle import parcel, zipped
from medqa_pipeline.bundle.clashes import clashes, differing_names, other_items, own_asking, stored_benchmark
from medqa_pipeline.bundle.parcel import BundleContents
from medqa_pipeline.bundle.portable import is_inert, portable
from medqa_pipeline.bundle.writing import bundle_scratch
from medqa_pipeline.bundle.zipped import ANOTHER_COPY, Manifest
from medqa_pipeline.config.reading import parse_config
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import ConfigError, InputError
from medqa_pipeline.pipeline.benchmark_data import BenchmarkData
from medqa_pipeline.pipeline.benchmark_results import BenchmarkResults
from medqa_pipeline.pipeline.evaluation import Evaluation
from medqa_pipeline.pipeline.matching import differing_settings
from medqa_pipeline.pipeline.steps import attempt
from medqa_pipeline.pipeline.study import Study, open_study
from medqa_pipeline.storage import events, journal, migrate
from medqa_pipeline.storage.digests import file_sha256
from medqa_pipeline.storage.files import locked
from medqa_pipeline.storage.history import History, Nights
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.run import Run
from medqa_pipeline.storage.verify import verify

_FOR_SCORING = ("conditions", "circular", "judge", "judge_prompt", "ranked")
_CLASHES_NAMED = 20
_OF_BENCHMARKS = (events.SnapshotTaken, events.ItemsChecked, events.CorrectionsRead, events.PrivacySet)
_OF_MODELS = (
    events.ModelAsked,
    events.JudgeAsked,
    events.PanelDrawn,
    events.NightBegun,
    events.NightJudged,
    events.NightAccepted,
)
_OF_RUNS = (events.RunStarted, events.StepEnded, events.Published, events.RunClosed)
_KINDS: dict[str, TypeAdapter[Any]] = {
    kind.kind: TypeAdapter(kind) for kind in (*_OF_BENCHMARKS, *_OF_MODELS, *_OF_RUNS)
}


@dataclass
class Merged:
    """What was added. `corrections` names benchmarks. `reproduced` counts the figures that are the author's."""

    benchmarks: list[str] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    corrections: list[str] = field(default_factory=list)
    replies: int = 0
    nights: int = 0
    reproduced: int = 0
    warnings: list[str] = field(default_factory=list)


def merge_bundle(config: Config, path: Path) -> Merged:
    if not path.is_file():
        raise ConfigError(f"{path} is not a file\n  Name the zip that `medqa bundle` wrote, without unpacking it.")
    data = DataFolder.at(config.data_dir)
    is_new = not data.root.exists()
    try:
        with (
            open_study(config) as study,
            bundle_scratch(data) as folder,
            open_bundle(path, folder / "theirs") as (stated, bundle),
        ):
            study.follow_configuration()
            merged = Merged()
            _compare(stated, bundle, merged)
            with locked(data.lock("publish")):
                study.history.refresh()
                _add(study, bundle, DataFolder(folder / "new"), merged)
            return merged
    except InputError as error:
        if is_new:
            shutil.rmtree(data.root)
        raise InputError(f"{path} was not merged, and nothing has changed:\n  {error}") from None


def _compare(stated: Manifest, bundle: Study, merged: Merged) -> None:
    evaluations = (one for results in bundle.published[0].values() for one in results.evaluations)
    rebuilt = parcel.figures(evaluations, "score" if stated.scores else "accuracy")
    for benchmark, models in (stated.scores or stated.accuracies).items():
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


def _add(study: Study, bundle: Study, aside: DataFolder, merged: Merged) -> None:
    if found := list(dict.fromkeys(clashes(study, bundle))):
        remedy = "Rename it in one of the studies, and run that: it keeps its replies. Or `medqa forget` yours."
        raise InputError("\n  ".join(["a name would stand for two different things", *found[:_CLASHES_NAMED], remedy]))
    new, run = BundleContents(bundle.run), study.run
    new.history += _new_runs(study.history, bundle.history)
    for theirs in bundle.published[0].values():
        _add_benchmark(study, theirs, new, merged)
    archives, unlike = {folder: run.archive(folder) for folder in new.requests}, list[bool]()

    def is_lacking(folder: str, record: journal.Record) -> bool:
        key, archive = (record["request_sha256"], record["draw"]), archives[folder]
        [own] = archive.fetch([key])
        if own and "reply" in record:
            unlike.append(own["reply"]["text"] != record["reply"]["text"])
        if "reply" not in record:
            return own is None and key not in archive.failures
        return own is None and all(entry.at != record["at"] for entry in archive.unfinished.get(key, ()))

    new.write_replies(aside, str, is_lacking)
    merged.replies = new.replies
    if any(unlike):
        merged.warnings.append(
            f"Both studies made {len(unlike):,} requests; {sum(unlike):,} replies differ, and yours stand."
        )
    # The history is last: until it is there, nothing names the rest, and a merge that was killed can be repeated.
    _move_in(
        list(_moves(new, aside, run)), lambda: run.history.add(*(replace(one, merged=True) for one in new.history))
    )


def _new_runs(ours: History, theirs: History) -> Iterator[events.Event]:
    for run_id, run in theirs.runs.items():
        own = ours.run(run_id)
        if run.started and (own.started is None or own.started.merged):
            yield from [] if own.started else [run.started]
            yield from (step for asset, step in run.steps.items() if asset not in own.steps)
            yield from [events.Published(run_id=run_id)] if run.published and not own.published else []


def _add_benchmark(study: Study, theirs: BenchmarkResults, new: BundleContents, merged: Merged) -> None:
    name, history = theirs.name, study.history.benchmark(theirs.name)
    if history.forgotten and history.valid_items and not other_items(study.stored(name).data, theirs.data):
        merged.warnings.append(
            f"{name} was forgotten here, and stays out. `medqa forget --undo {name}` brings it back."
        )
        return
    if (ours := stored_benchmark(study, name)) is None:
        if history.forgotten:  # It was another benchmark that had this name.
            new.history += [events.Forgotten(benchmark=name, model=model) for model in history.models]
            new.history.append(events.Forgotten(benchmark=name, undone=True))
        new.add_questions(theirs)
        merged.benchmarks.append(name)
    elif (
        theirs.data.benchmark.private
        and history.valid_items
        and history.valid_items.merged
        and not study.is_private(name)
    ):
        new.history.append(events.PrivacySet(benchmark=name, private=True))
    new.add_images(theirs)
    known = {read.entries for read in history.corrections}
    if workbooks := [read for read in theirs.corrections.workbooks if read.entries not in known]:
        new.add_corrections(workbooks)
        merged.corrections.append(name)
    if ours or name in study.config.benchmarks:
        settings = (ours or study.data(name)).settings, theirs.data.settings
        if names := differing_names(*(portable(one.model_dump(include=set(_FOR_SCORING))) for one in settings)):
            merged.warnings.append(f"{name} differs in {names}; it is scored with yours.")
    for evaluation in theirs.evaluations:
        _add_model(study, ours, evaluation, new, merged)


def _add_model(
    study: Study, ours: BenchmarkData | None, theirs: Evaluation, new: BundleContents, merged: Merged
) -> None:
    asked, name, model, config = parcel.asking_of(theirs), theirs.data.name, theirs.name, study.config
    history = study.history.benchmark(name).model(model)
    if (
        ours
        and history.forgotten
        and history.asked
        and not differing_settings(history.asked, theirs.settings, None, True)
    ):
        merged.warnings.append(
            f"{model} was forgotten on {name}, and stays out. `medqa forget --undo {model}` brings it back."
        )
        return
    new.add_replies(theirs)
    own = own_asking(ours, theirs) if ours else None
    is_known = any((one.plan, one.files) == (asked.plan, asked.files) for one in history.askings)
    # A later bundle's asking replaces an earlier bundle's, and never one of ours.
    if own is None or (
        own.merged and not is_known and (asked.plan or asked.files) and len(asked.files) >= len(own.files)
    ):
        new.history += [asked, events.Forgotten(benchmark=name, model=model, undone=True)] if history.asked else [asked]
        new.stored.update(file.sha256 for file in asked.files)
        merged.models += [] if model in merged.models else [model]
    plans = [(one.plan, one.prompt, one.draws) for one in history.judge_plans]
    new.history += [one for one in parcel.judge_plans_of(theirs) if (one.plan, one.prompt, one.draws) not in plans]
    nights = list(_new_nights(history.nights, theirs.history.nights))
    new.history += nights
    merged.nights += sum(isinstance(event, events.NightJudged) for event in nights)
    if name in config.benchmarks and model in config.models and not config.models[model].covers(name):
        merged.warnings.append(f"{model} is not shown on {name} until its `benchmarks` names that.")


def _new_nights(ours: Nights, theirs: Nights) -> Iterator[events.Event]:
    """Yield the events of the nights that we lack. Where both have a night of one label, ours stands."""
    own = {label for (_, label), night in ours.begun.items() if not night.merged}
    own |= {label for label, night in ours.judged.items() if not night.merged}
    yield from (panel for digest, panel in theirs.panels.items() if digest not in ours.panels)
    yield from (night for key, night in theirs.begun.items() if key not in ours.begun and night.label not in own)
    yield from (
        n for n in theirs.verdicts if n.label not in own and replace(n, merged=True) != ours.judged.get(n.label)
    )
    accepted = {one.label for one in ours.accepted}
    yield from (one for one in theirs.accepted if one.label not in own | accepted)


def _moves(new: BundleContents, aside: DataFolder, run: Run) -> Iterator[tuple[Path, Path]]:
    for file, sha256 in new.files():
        target = run.data.root / file.relative_to(new.run.data.root)
        if not target.is_file() or file_sha256(target) != sha256:
            yield file, target
    for file in sorted(aside.archive.rglob("*.jsonl")):
        yield file, run.data.root / file.relative_to(aside.root)


def _move_in(moves: Sequence[tuple[Path, Path]], commit: Callable[[], None]) -> None:
    done = []
    try:
        for file, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            done.append(target)
            # `inputs/` may be a link to another disk.
            shutil.move(file, target)
        commit()
    except BaseException:
        for target in done:
            with suppress(OSError):
                target.unlink()
        raise


@contextmanager
def open_bundle(path: Path, folder: Path) -> Iterator[tuple[Manifest, Study]]:
    """Unpack a bundle into `folder`, check it, and publish it there to prove that it is whole. Yields it as a study."""
    manifest, data = zipped.unpack(path, folder), DataFolder(folder)
    config = parse_config({"data_dir": str(folder)}, folder, str(path))
    with ExitStack() as stack:
        try:
            _check_hashes(data)
            if manifest.format == 1:
                migrate.migrate_bundle(data, config, _refuse_active)
            _check_history(data)
            study = stack.enter_context(open_study(config))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            found = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
            raise InputError(
                f"it holds a record that is not laid out as ours are ({found})\n  {ANOTHER_COPY}"
            ) from None
        with progress.task("Rebuilding its tables"):
            failure = attempt(study.run, study.publish).error or attempt(study.run, study.write_report).error
        if failure:
            raise InputError(
                f"its tables cannot be rebuilt: {failure.splitlines()[0].replace(f'{folder}/', '')}\n"
                f"  It was made with medqa-pipeline {manifest.release}. Use that release, or ask for another copy."
            )
        yield manifest, study


def _check_hashes(data: DataFolder) -> None:
    verified = verify(data)
    if verified.problems or verified.torn:
        problem = next(iter(verified.problems), "a line is unfinished").replace(f"{data.root}/", "")
        raise InputError(f"it is damaged: {problem}\n  {ANOTHER_COPY}")


def _check_history(data: DataFolder) -> None:
    for record in (
        (record for _, _, record in journal.read(data.decisions) if record) if data.decisions.exists() else ()
    ):
        if record["kind"] not in _KINDS:
            raise InputError(f"its history has an event of the kind {record['kind']}\n  Upgrade medqa-pipeline.")
        _KINDS[record["kind"]].validate_json(orjson.dumps(record), strict=True)
        _refuse_active(record)


def _refuse_active(record: journal.Record) -> None:
    """Raise InputError if an event names a file to open or code to run. Several of its fields become parts of paths."""
    hashes = [record.get(name) for name in ("plan", "snapshot", "entries", "pool")]
    hashes += [
        record.get("digest") if record["kind"] == "snapshot" else None,
        *(file[2] for file in record.get("files", ())),
    ]
    folder = (record.get("identity") or {}).get("archive_folder")
    is_contained = all(re.fullmatch(parcel.SHA256, one) for one in hashes if one) and re.fullmatch(
        zipped.FOLDER, folder or "-"
    )
    if not (is_contained and is_inert(record.get("settings", {}))):
        about = record.get("model") or record.get("benchmark")
        raise InputError(f"what it says of {about} names something to open or to run\n  {ANOTHER_COPY}")
