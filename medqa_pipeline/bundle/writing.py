"""Writing a bundle: what is published of the chosen benchmarks, less all that must not leave this machine."""

import shutil
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from medqa_pipeline.bundle import parcel, zipped
from medqa_pipeline.bundle.parcel import Parcel
from medqa_pipeline.bundle.portable import Scrubber
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core import asset_keys
from medqa_pipeline.core.errors import ConfigError, InputError, MedqaError, unknown
from medqa_pipeline.importers import extract
from medqa_pipeline.importers.entry import Entry
from medqa_pipeline.importers.matching import Matcher
from medqa_pipeline.importers.recorded import entries_of, saved_file
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.stages.walk import Scope
from medqa_pipeline.storage import events
from medqa_pipeline.storage.digests import DigestCache, file_sha256
from medqa_pipeline.storage.files import locked
from medqa_pipeline.storage.paths import DataFolder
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
    folder = data.derived / "bundle"
    with locked(data.lock("bundle")):
        shutil.rmtree(folder, ignore_errors=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def write_bundle(
    config: Config, run: Run, path: Path, benchmarks: Collection[str], models: Collection[str], include_private: bool
) -> Bundled:
    if path.exists() and not zipfile.is_zipfile(path):
        raise ConfigError(f"{path} exists and is no bundle, so it was left as it is\n  Name another file with -o.")
    study = Scope.of(config, run)
    chosen, left_out = _benchmarks(study, benchmarks, include_private)
    scopes = _models(chosen, models)
    every = [event.settings for kind in parcel.STATES for event in run.history.all(kind) if hasattr(event, "settings")]
    scrubber = Scrubber(every, config.data_dir, str(Path.home() / "_"))
    # A message about the whole study, or about a row that fits none of these questions, may quote the others.
    is_partial = any(e.benchmark.removesuffix("/examples") not in chosen for e in run.history.all(events.SnapshotTaken))

    with workplace(run.data) as folder:
        aside, packed = DataFolder(folder), Parcel(run)
        extracts = Store(aside, DigestCache(folder / "digests.json"))
        for benchmark in chosen.values():
            packed.add_questions(benchmark)
            packed.add_images(benchmark)
        for model in scopes:
            asked, judged = parcel.model_asked(model), parcel.judge_asked(model)
            asked = replace(asked, files=list(_extracts(model, asked, extracts, scrubber, is_partial)))
            askings: list[events.ModelAsked | events.JudgeAsked] = [asked, judged] if judged else [asked]
            for event in askings:
                packed.history.append(replace(event, settings=_covering(event.settings, chosen)))
                packed.add_replies(event)
            packed.history += parcel.model_past(run, asked.benchmark, asked.model)
        packed.history += _runs(run, chosen, is_partial)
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
    for private in withheld:
        _refuse_shared_files(private, chosen)
    return chosen, left_out


def _refuse_shared_files(private: Scope, chosen: dict[str, Scope]) -> None:
    """A benchmark's files travel whole, and its examples travel in its requests."""
    run, store = private.run, private["store"]
    own = Snapshot.load(run.data, store, private["snapshot"])
    secret = {own.files[name]: name for name in own.data_files}
    for name, benchmark in chosen.items():
        pools = run.history.all(events.SnapshotTaken, benchmark=f"{name}/examples", error=None)[-1:]
        for digest in (benchmark["snapshot"], *(pool.digest for pool in pools if pool.digest)):
            if shared := secret.keys() & Snapshot.load(run.data, store, digest).files.values():
                raise ConfigError(
                    f"{name} reads {secret[min(shared)]}, which holds the questions of the private {private['name']}\n"
                    "  Give each a file of its own, choose others with --benchmark, or add --include-private."
                )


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


def _extracts(
    model: Scope, asked: events.ModelAsked, store: Store, scrubber: Scrubber, is_partial: bool
) -> Iterator[list[str]]:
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
                kept.append(replace(entry, error=scrubber.error(entry.error)))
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


def _runs(run: Run, benchmarks: Collection[str], is_partial: bool) -> Iterator[events.Event]:
    """All but the steps that asked a model, which travel with that model."""
    yield from run.history.all(events.RunStarted)
    for published in run.history.all(events.Published):
        yield replace(published, private=[name for name in published.private if name in benchmarks])
    own = set(map(asset_keys.part, benchmarks))
    for step in run.history.all(events.StepEnded):
        first, *rest = step.asset.split("/")
        if not rest:
            yield replace(step, error="it failed") if step.error and is_partial else step
        elif first in own and rest[0] != "replies":
            yield step
