"""Writing a bundle: what is published of the chosen benchmarks, less all that must not leave this machine."""

import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from medqa_pipeline.bundle import parcel, private_files, zipped
from medqa_pipeline.bundle.parcel import Parcel
from medqa_pipeline.bundle.portable import Scrubber, strings_in
from medqa_pipeline.bundle.private_text import rows_in
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core import asset_keys
from medqa_pipeline.core.errors import ConfigError, InputError, MedqaError, unknown
from medqa_pipeline.core.sharing import shared_error
from medqa_pipeline.importers import extract
from medqa_pipeline.importers.entry import Entry
from medqa_pipeline.importers.matching import Matcher
from medqa_pipeline.importers.recorded import entries_of, saved_file
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.stages.walk import Scope
from medqa_pipeline.storage import events
from medqa_pipeline.storage.digests import DigestCache, file_sha256
from medqa_pipeline.storage.files import locked, scratch
from medqa_pipeline.storage.items import read_questions
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.plans import Plan
from medqa_pipeline.storage.run import Run
from medqa_pipeline.storage.store import Store

_SHORTEST_KEY = 16


@dataclass(frozen=True)
class Bundled:
    """`models` are by benchmark. `left_out` gives the reason for each other benchmark that was wanted."""

    models: dict[str, list[str]]
    private: list[str]
    left_out: dict[str, str]
    waiting: int
    """The requests that are in a vendor's batch."""


@contextmanager
def workplace(data: DataFolder) -> Iterator[Path]:
    """An empty folder inside the study, for one bundle at a time."""
    with locked(data.lock("bundle")), scratch(data.derived / "bundle") as folder:
        yield folder


def write_bundle(
    config: Config, run: Run, path: Path, benchmarks: Collection[str], models: Collection[str], include_private: bool
) -> Bundled:
    if path.exists() and not zipfile.is_zipfile(path):
        raise ConfigError(f"{path} exists and is no bundle, so it was left as it is\n  Name another file with -o.")
    study = Scope.of(config, run)
    chosen, left_out = _benchmarks(study, benchmarks, include_private)
    scopes = _models(chosen, models)
    every = [event.settings for kind in parcel.STATES for event in run.history.all(kind) if hasattr(event, "settings")]
    private = [] if include_private else private_files.private_benchmarks(config, run)
    # A message about a row that fits none of these questions may quote the others.
    stored = {event.benchmark.removesuffix("/examples") for event in run.history.all(events.SnapshotTaken)}
    is_partial = bool({*private, *stored} - chosen.keys())
    scrubber = Scrubber(every, config.data_dir, str(Path.home() / "_"), beside_private=bool(private))

    with workplace(run.data) as folder:
        if private:
            _refuse_private_files(study, private, chosen, scopes, folder)
        aside, packed = DataFolder(folder), Parcel(run)
        extracts = Store(aside, DigestCache(folder / "digests.json"))
        for benchmark in chosen.values():
            packed.add_questions(benchmark)
            packed.add_images(benchmark)
        for model in scopes:
            asked, judged = parcel.model_asked(model), parcel.judge_asked(model)
            asked = replace(asked, files=list(_extracts(model, asked, extracts, is_partial)))
            askings: list[events.ModelAsked | events.JudgeAsked] = [asked, judged] if judged else [asked]
            for event in askings:
                packed.history.append(replace(event, settings=_covering(event.settings, chosen)))
                packed.add_replies(event)
            packed.history += parcel.model_past(run, asked.benchmark, asked.model)
        packed.history += _runs(run, chosen)
        packed.write_archive(aside, scrubber.record, lambda shelf, record: True)

        members = {str(file.relative_to(run.data.root)): (file, sha256) for file, sha256 in packed.files()}
        for file in sorted(file for file in folder.rglob("*") if file.is_file()):
            _refuse_secrets(file, file.relative_to(folder), scrubber.secrets)
            members[str(file.relative_to(folder))] = file, file_sha256(file)
        zipped.pack(path, [(name, *member) for name, member in members.items()], parcel.accuracies(scopes))
    return Bundled(
        {name: [model["model"] for model in scopes if model["name"] == name] for name in chosen},
        [name for name, benchmark in chosen.items() if benchmark["benchmark"].private],
        left_out,
        sum(key[0] in hashes for shelf, hashes in packed.requests.items() for key in run.archive(shelf).waiting),
    )


def _benchmarks(study: Scope, named: Collection[str], include_private: bool) -> tuple[dict[str, Scope], dict[str, str]]:
    if strangers := [name for name in named if name not in study.children]:
        raise unknown("stored benchmark", strangers[0], study.children)
    chosen, left_out, withheld = {}, {}, []
    for name, benchmark in study.children.items():
        try:
            reason = "it is private" if benchmark["benchmark"].private and not include_private else None
        except MedqaError:
            reason = "its questions have never passed validation"
        else:
            withheld += [benchmark] if reason else []
        if name in (named or [name]):
            if reason:
                left_out[name] = reason
            else:
                chosen[name] = benchmark
    if not chosen or (named and left_out):
        reasons = [f"{name}: {reason}" for name, reason in left_out.items()]
        remedy = (
            "Add --include-private, if its readers may see the questions." if withheld else "Run `medqa run` first."
        )
        raise ConfigError("\n  ".join(["no bundle was written", *reasons, remedy]))
    return chosen, left_out


def _refuse_private_files(
    study: Scope, private: list[str], chosen: dict[str, Scope], models: list[Scope], folder: Path
) -> None:
    run, used = study.run, {}
    for name, benchmark in chosen.items():
        used[name] = list(private_files.snapshot_files(run, name, benchmark["snapshot"]))
        if read := benchmark["workbook"]:
            used[name].append(private_files.UsedFile(read.name, read.workbook, None))
            private_files.refuse_shared_verdicts(run, read, private)
    for model in models:
        if asked := model["asked"]:
            settings = model["settings"]
            used[model["name"]] += private_files.files_in_requests(run, asked, settings.shots, settings.retrieves_from)
    with scratch(folder.with_name("bundle-private")) as copies:
        store = Store(DataFolder(copies), DigestCache(copies / "digests.json"))
        found = [private_files.files_of_private(name, study.config, run, store) for name in private]
        private_files.refuse_shared(found, used)
        public = (row[1] for one in chosen.values() for row in read_questions(one["items"].file("items")))
        private_files.refuse_quoted(found, public, _texts(run, chosen, models))


def _texts(run: Run, chosen: dict[str, Scope], models: list[Scope]) -> Iterator[tuple[str, str]]:
    """The text that travels beside the bundle's own questions, each piece after where it stands."""
    for name, benchmark in chosen.items():
        snapshot = Snapshot.load(run.data, benchmark["store"], benchmark["snapshot"])
        place = f"{', '.join(snapshot.data_files[:3])}, as {name} last read it"
        yield from ((place, row) for row in rows_in(benchmark["reader"], snapshot))
    for model in models:
        asked, settings = model["asked"], model["settings"]
        place = f"the examples or passages that {model['model']} was shown"
        if asked and asked.plan and (settings.shots or settings.retrieves_from):
            for record in parcel.stored_replies(run.archive(asked.shelf), Plan(run.data, asked.plan).hashes):
                yield place, "\n".join(strings_in(record["request"]))
        elif asked and asked.files:
            matcher = Matcher(model["items"].file("items"))
            for _, name, sha256 in asked.files:
                for entry in entries_of(saved_file(model["store"], name, sha256, settings)):
                    if entry.prompt and not isinstance(matcher.match(entry), str):
                        yield place, "\n".join([entry.prompt, *entry.texts])


def _models(chosen: dict[str, Scope], named: Collection[str]) -> list[Scope]:
    """A model's name also stands for it under its protocols."""
    found, known = [], []
    for name, benchmark in chosen.items():
        scored = benchmark["scored"]
        for model in (*scored, *scored.errors):
            known += [model, model.rpartition("@")[0] or model]
            if named and set(named).isdisjoint(known[-2:]):
                continue
            if model in scored.errors:
                raise InputError(f"{name}: {model}: {scored.errors[model]}")
            found.append(benchmark.children[model])
    if strangers := [model for model in named if model not in known]:
        raise unknown("model", strangers[0], known)
    return found


def _covering(settings: events.Written, benchmarks: Collection[str]) -> events.Written:
    """Not even the name of another benchmark travels."""
    named = settings.get("benchmarks")
    return settings | {"benchmarks": [name for name in named if name in benchmarks]} if named else settings


def _extracts(model: Scope, asked: events.ModelAsked, store: Store, is_partial: bool) -> Iterator[list[str]]:
    """A recorded model's files, each cut down to its replies to this benchmark."""
    if not asked.files:
        return
    matcher = Matcher(model["items"].file("items"))
    for condition, name, sha256 in asked.files:
        file, kept = saved_file(model["store"], name, sha256, model["settings"]), []
        for entry in entries_of(file):
            if isinstance(reason := matcher.match(entry), str):
                kept.append(Entry(entry.place, None, unmatched="it is of no question here" if is_partial else reason))
            else:
                kept.append(replace(entry, error=entry.error and shared_error(entry.error)))
        if not is_partial or not all(entry.unmatched for entry in kept):
            content = extract.written(extract.original_of(file.path) or sha256, [] if is_partial else file.notes, kept)
            yield [condition, name, store.add_bytes(content)]


def _refuse_secrets(file: Path, name: Path, secrets: list[str]) -> None:
    """Requests and replies cannot be changed. A short value may be a word that any reply could hold."""
    keys = [secret.encode() for secret in secrets if len(secret) >= _SHORTEST_KEY]
    with file.open("rb") as lines:
        if keys and any(key in line for line in lines for key in keys):
            raise InputError(
                f"no bundle was written: a record in {name.parent} holds the value of a secret environment variable\n"
                "  Take it out of the prompt or the function that gave it, or choose other models with --model."
            )


def _runs(run: Run, benchmarks: Collection[str]) -> Iterator[events.Event]:
    """All but the steps that asked a model, which travel with that model."""
    yield from run.history.all(events.RunStarted)
    for published in run.history.all(events.Published):
        yield replace(published, private=[name for name in published.private if name in benchmarks])
    own = set(map(asset_keys.part, benchmarks))
    for step in run.history.all(events.StepEnded):
        first, *rest = step.asset.split("/")
        if not rest or (first in own and rest[0] != "replies"):
            yield step
