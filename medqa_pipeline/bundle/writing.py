"""Writing a bundle: what is published of the chosen benchmarks, less all that must not leave this machine."""

import zipfile
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from medqa_pipeline.bundle import parcel, private_files, zipped
from medqa_pipeline.bundle.parcel import BundleContents
from medqa_pipeline.bundle.portable import Scrubber
from medqa_pipeline.bundle.private_files import questions_in, rows_in
from medqa_pipeline.config.models import RecordedSettings
from medqa_pipeline.core.asset_keys import part
from medqa_pipeline.core.errors import ConfigError, InputError, unknown
from medqa_pipeline.core.sharing import shared_error
from medqa_pipeline.core.text import strings_in
from medqa_pipeline.importers.matching import Matcher
from medqa_pipeline.importers.recorded import replies_in, saved_file
from medqa_pipeline.importers.saved import SavedFile, SavedReply, original_of, write_extract
from medqa_pipeline.pipeline.benchmark_results import BenchmarkResults
from medqa_pipeline.pipeline.evaluation import Evaluation
from medqa_pipeline.pipeline.study import Study
from medqa_pipeline.storage import events
from medqa_pipeline.storage.digests import DigestCache, file_sha256
from medqa_pipeline.storage.events import RecordedFile
from medqa_pipeline.storage.files import locked, scratch
from medqa_pipeline.storage.history import POOL_SUFFIX, History
from medqa_pipeline.storage.paths import DataFolder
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
def bundle_scratch(data: DataFolder) -> Iterator[Path]:
    """Yield an empty folder inside the study, for one bundle at a time."""
    with locked(data.lock("bundle")), scratch(data.derived / "bundle") as folder:
        yield folder


def write_bundle(
    study: Study, path: Path, benchmarks: Collection[str], models: Collection[str], include_private: bool
) -> Bundled:
    if path.exists() and not zipfile.is_zipfile(path):
        raise ConfigError(f"{path} exists and is no bundle, so it was left as it is\n  Name another file with -o.")
    run, history = study.run, study.history
    chosen, left_out = _benchmarks(study, benchmarks, include_private)
    evaluations = _models(chosen, models)
    known = {name.removesuffix(POOL_SUFFIX) for name, own in history.benchmarks.items() if own.snapshots}
    private = (
        [] if include_private else sorted(filter(study.is_private, {*history.benchmarks, *study.config.benchmarks}))
    )
    # A message about a row that fits none of these questions may quote the others.
    is_partial = bool({*private, *known} - chosen.keys())
    scrubber = Scrubber(
        _all_settings(history), study.config.data_dir, str(Path.home() / "_"), beside_private=bool(private)
    )

    with bundle_scratch(run.data) as folder:
        if private:
            _refuse_private_files(study, private, chosen, evaluations, folder)
        aside, packed = DataFolder(folder), BundleContents(run)
        extracts = Store(aside, DigestCache(folder / "digests.json"))
        packed.history += _runs(history, chosen, evaluations)
        for results in chosen.values():
            packed.add_questions(results)
            packed.add_images(results)
            packed.add_corrections(results.corrections.workbooks)
        for one in evaluations:
            asked = replace(parcel.asking_of(one), files=list(_extracts(one, extracts, is_partial)))
            askings: list[events.ModelAsked | events.JudgeAsked] = [asked, *parcel.judge_plans_of(one)]
            packed.history += [replace(event, settings=_covering(event.settings, chosen)) for event in askings]
            packed.history += one.history.nights.as_events()
            packed.add_replies(one)
        packed.write_replies(aside, shared_error, lambda folder, record: True)
        aside.archive.mkdir(parents=True, exist_ok=True)
        with closing(History(aside.decisions)) as written:
            written.add(*(replace(scrubber.event(event), merged=True) for event in packed.history))

        members = {str(file.relative_to(run.data.root)): (file, sha256) for file, sha256 in packed.files()}
        for file in sorted(file for file in folder.rglob("*") if file.is_file()):
            _refuse_secrets(file, file.relative_to(folder), scrubber.secrets)
            members[str(file.relative_to(folder))] = file, file_sha256(file)
        stated = parcel.figures(evaluations, "accuracy"), parcel.figures(evaluations, "score")
        zipped.pack(path, [(name, *member) for name, member in members.items()], *stated)
    return Bundled(
        {name: [one.name for one in evaluations if one.data.name == name] for name in chosen},
        [name for name, results in chosen.items() if results.data.benchmark.private],
        left_out,
        sum(key[0] in hashes for folder, hashes in packed.requests.items() for key in run.archive(folder).waiting),
    )


def _all_settings(history: History) -> Iterator[events.Written]:
    for benchmark in history.benchmarks.values():
        yield from (event.settings for event in benchmark.snapshots)
        yield from (event.settings for event in benchmark.item_checks)
        yield from (event.settings for model in benchmark.models.values() for event in model.askings)


def _benchmarks(
    study: Study, named: Collection[str], include_private: bool
) -> tuple[dict[str, BenchmarkResults], dict[str, str]]:
    if strangers := [name for name in named if name not in study.stored_names]:
        raise unknown("stored benchmark", strangers[0], study.stored_names)
    chosen, left_out = {}, {}
    for name in (name for name in study.stored_names if name in (named or [name])):
        if study.history.benchmark(name).valid_items is None:
            left_out[name] = "its questions have never passed validation"
        elif study.is_private(name) and not include_private:
            left_out[name] = "it is private"
        else:
            chosen[name] = study.stored(name)
    if not chosen or (named and left_out):
        reasons = [f"{name}: {reason}" for name, reason in left_out.items()]
        is_withheld = "it is private" in left_out.values()
        remedy = (
            "Add --include-private, if its readers may see the questions." if is_withheld else "Run `medqa run` first."
        )
        raise ConfigError("\n  ".join(["no bundle was written", *reasons, remedy]))
    return chosen, left_out


def _models(chosen: dict[str, BenchmarkResults], named: Collection[str]) -> list[Evaluation]:
    """Return the named models' evaluations. A model's name also stands for it under its protocols."""

    def names_of(model: str) -> list[str]:
        return [model, model.rpartition("@")[0] or model]

    def is_wanted(model: str) -> bool:
        return not named or not set(named).isdisjoint(names_of(model))

    known = [
        name
        for own in chosen.values()
        for m in (*(one.name for one in own.evaluations), *own.errors)
        for name in names_of(m)
    ]
    if strangers := [model for model in named if model not in known]:
        raise unknown("model", strangers[0], known)
    for name, results in chosen.items():
        for model in filter(is_wanted, results.errors):
            raise InputError(f"{name}: {model}: {results.errors[model]}")
    return [one for results in chosen.values() for one in results.evaluations if is_wanted(one.name)]


def _refuse_private_files(
    study: Study, private: list[str], chosen: dict[str, BenchmarkResults], models: list[Evaluation], folder: Path
) -> None:
    run, used = study.run, {}
    for name, results in chosen.items():
        used[name] = list(private_files.snapshot_files(run, name, results.data.snapshot_digest))
        for read in results.corrections.workbooks:
            used[name].append(private_files.UsedFile(str(read.name), read.workbook, None))
            private_files.refuse_shared_verdicts(run, read, private)
    for one in models:
        if one.asked:
            used[one.data.name] += private_files.files_in_requests(
                run, one.asked, one.settings.shots, one.settings.retrieves_from
            )
    with scratch(folder.with_name("bundle-private")) as copies:
        store = Store(DataFolder(copies), DigestCache(copies / "digests.json"))
        found = [private_files.files_of_private(name, study.config, run, store) for name in private]
        private_files.refuse_shared(found, used)
        public = (asked for one in chosen.values() for asked in questions_in(one.data.reader, one.data.snapshot))
        private_files.refuse_quoted(found, public, _texts(chosen, models))


def _texts(chosen: dict[str, BenchmarkResults], models: list[Evaluation]) -> Iterator[tuple[str, str]]:
    """Yield the text that travels beside the bundle's own questions, each piece after where it stands."""
    for name, results in chosen.items():
        snapshot = results.data.snapshot
        place = f"{', '.join(snapshot.data_files[:3])}, as {name} last read it"
        yield from ((place, row) for row in rows_in(results.data.reader, snapshot))
    for one in models:
        place, asked = f"the examples or passages that {one.name} was shown", one.asked
        if asked and asked.identity and one.plan and (one.settings.shots or one.settings.retrieves_from):
            for record in parcel.stored_replies(one.run.archive(asked.identity.archive_folder), one.plan.hashes):
                yield place, "\n".join(strings_in(record["request"]))
        elif files := _recorded_files(one):
            matcher = Matcher(one.data.items.table)
            for entry in (entry for _, file in files for entry in replies_in(file)):
                if entry.prompt and not isinstance(matcher.match(entry), str):
                    yield place, "\n".join([entry.prompt, *entry.texts])


def _recorded_files(evaluation: Evaluation) -> list[tuple[RecordedFile, SavedFile]]:
    settings, store = evaluation.settings, evaluation.data.store
    if evaluation.asked is None or not isinstance(settings, RecordedSettings):
        return []
    return [(file, saved_file(store, file.name, file.sha256, settings)) for file in evaluation.asked.files]


def _covering(settings: events.Written, benchmarks: Collection[str]) -> events.Written:
    """Drop other benchmarks' names from a model's settings."""
    named = settings.get("benchmarks")
    return settings | {"benchmarks": [name for name in named if name in benchmarks]} if named else settings


def _extracts(evaluation: Evaluation, store: Store, is_partial: bool) -> Iterator[RecordedFile]:
    """Yield a recorded model's files, each cut down to its replies to this benchmark."""
    if not (files := _recorded_files(evaluation)):
        return
    matcher = Matcher(evaluation.data.items.table)
    for recorded, file in files:
        kept = []
        for entry in replies_in(file):
            if isinstance(reason := matcher.match(entry), str):
                if entry.id.removesuffix(".0") in evaluation.data.settings.annulled:
                    continue
                kept.append(
                    SavedReply(entry.place, None, unmatched="it is of no question here" if is_partial else reason)
                )
            else:
                kept.append(replace(entry, error=entry.error and shared_error(entry.error)))
        if not is_partial or not all(entry.unmatched for entry in kept):
            original = original_of(file.path) or recorded.sha256
            yield recorded._replace(
                sha256=store.add_bytes(write_extract(original, [] if is_partial else file.notes, kept))
            )


def _refuse_secrets(file: Path, name: Path, secrets: list[str]) -> None:
    """Raise InputError if the file holds a secret's value. Short values are ignored, as any reply could hold them."""
    keys = [secret.encode() for secret in secrets if len(secret) >= _SHORTEST_KEY]
    with file.open("rb") as lines:
        if keys and any(key in line for line in lines for key in keys):
            raise InputError(
                f"no bundle was written: a record in {name.parent} holds the value of a secret environment variable\n"
                "  Take it out of the prompt or the function that gave it, or choose other models with --model."
            )


def _runs(history: History, benchmarks: Collection[str], evaluations: list[Evaluation]) -> Iterator[events.Event]:
    """Yield every run's events, with its steps on these benchmarks and models."""
    own, asked = set(map(part, benchmarks)), {one.key for one in evaluations}
    for run_id, run in history.runs.items():
        if run.started:
            yield run.started
            for step in run.steps.values():
                first, *rest = step.asset.split("/")
                if not rest or step.asset in asked or (first in own and rest[0] != "replies"):
                    yield step
            yield from [events.Published(run_id=run_id)] if run.published else []
