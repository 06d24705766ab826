"""Opening an archive of format 1, as releases ae05052 and bb17d38 wrote it. No other module knows that format.

Its `history/` is read once, and written anew as `decisions.jsonl`. Nothing old is changed or removed. The new file gets
its name only when it is whole, so a migration that is killed simply starts again.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import orjson

from medqa_pipeline.benchmarks import Benchmark, benchmark_for
from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import ConfigError, InputError, MedqaError
from medqa_pipeline.core.items import Question
from medqa_pipeline.core.prompts import Prompt
from medqa_pipeline.core.replies import OLD_DEFAULT_TOKENS, ModelIdentity
from medqa_pipeline.pipeline.benchmark_data import BenchmarkData
from medqa_pipeline.pipeline.context import Corpus
from medqa_pipeline.pipeline.evaluation import Evaluation
from medqa_pipeline.pipeline.judging import Judging
from medqa_pipeline.pipeline.matching import differing_settings, stated_template, stored_settings, wording_of
from medqa_pipeline.pipeline.requests import PlanFile, identity_of, write_plan
from medqa_pipeline.prompting.prompter import Prompter
from medqa_pipeline.prompting.settings import PromptSettings
from medqa_pipeline.prompting.templates import Template, template_for
from medqa_pipeline.providers import PROVIDERS
from medqa_pipeline.providers.base import Provider, ServedProvider
from medqa_pipeline.providers.python import PythonSettings, read_source, source_hash
from medqa_pipeline.storage import events, journal, plans
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.events import Event, ModelAsked
from medqa_pipeline.storage.files import locked, write_bytes, write_json
from medqa_pipeline.storage.history import POOL_SUFFIX, History
from medqa_pipeline.storage.journal import Record
from medqa_pipeline.storage.paths import ARCHIVE_FORMAT, DataFolder
from medqa_pipeline.storage.run import Run

_PRIVATE_DAGSTER_CLASS = re.compile(
    rb"(#.*\n)?compute_logs:\n  module: dagster\._core\S+\n  class: NoOpComputeLogManager\n"
)


def migrate(data: DataFolder, config: Config, is_bundle: bool = False) -> None:
    try:
        with locked(data.lock("migration")):
            if data.prepare() == ARCHIVE_FORMAT:
                return
            if not data.decisions.exists():
                aside = data.decisions.with_suffix(".part")
                aside.unlink(missing_ok=True)
                with progress.task("Upgrading the archive"), closing(History(aside)) as history:
                    _Migration(Run(data, history), config, is_bundle).write()
                aside.replace(data.decisions)
            for settings in (data.dagster / "dagster.yaml", data.dagster / "cluster" / "dagster.yaml"):
                if settings.exists():
                    write_bytes(settings, _PRIVATE_DAGSTER_CLASS.sub(b"", settings.read_bytes()))
            write_json(data.format_marker, {"version": ARCHIVE_FORMAT})
    except PermissionError as error:
        raise ConfigError(
            f"{data.root} cannot be upgraded: {error.strerror}\n  Work on a copy that you can write."
        ) from None


def migrate_bundle(data: DataFolder, config: Config, check: Callable[[Record], None]) -> None:
    """Migrate an unpacked bundle of format 1. `check` sees each of its events before its settings are read."""
    for record in _old_records(data):
        check(record)
        # Without `shaping`, a plan would be worked out, and a provider made.
        if record["kind"] == "model" and (record.get("judge") or not record["shaping"]):
            raise ValueError(f"{record['model']} has no plan")
    data.decisions.unlink(missing_ok=True)
    migrate(data, config, is_bundle=True)


def _old_records(data: DataFolder) -> list[Record]:
    """Format 1 had only the clock to order its events by."""
    return sorted(journal.Tail(data.archive / "history").new_records(), key=lambda record: record["at"])


class _Migration:
    def __init__(self, run: Run, config: Config, is_bundle: bool) -> None:
        self._run, self._history, self._config, self._is_bundle = run, run.history, config, is_bundle
        self._records = _old_records(run.data)
        self._identities: dict[tuple[str, str, str], ModelIdentity] = {}
        """By benchmark, model and the `setup` that nights were filed under."""
        self._benchmarks: dict[str, list[tuple[str, Benchmark]]] = {}
        for record in self._of_kind("items"):
            with suppress(MedqaError):
                benchmark = benchmark_for(record["benchmark"], BenchmarkSettings.model_validate(record["settings"]))
                self._benchmarks.setdefault(benchmark.name, []).append((record["at"], benchmark))

    def _of_kind(self, *kinds: str) -> Iterator[Record]:
        return (record for record in self._records if record["kind"] in kinds)

    def write(self) -> None:
        add = self._history.add
        add(*(self._rejected(record) for record in self._of_kind("default")))
        add(*(event for record in self._records for event in self._converted(record)))
        add(*self._nights(), *self._privacy(), *self._functions())
        add(*(events.RunClosed(run_id=record["run_id"]) for record in self._of_kind("run")))
        last = {(record["benchmark"], record["model"]): record for record in self._of_kind("model")}
        for record in last.values():
            if not (record.get("shaping") or record.get("forgotten")):
                try:
                    self._plan(record)
                except MedqaError as error:
                    who = f"{record['benchmark']}: {record['model']}"
                    progress.notice(f"{who} shows its replies after its next run, which asks nothing again: {error}")

    def _rejected(self, old: Record) -> Event:
        return events.DefaultRejected(
            settings_hash=old["asker"][:16], instead=old["instead"], error=old["error"], at=old["at"]
        )

    def _converted(self, old: Record) -> Iterator[Event]:
        kind = old["kind"]
        if old.get("forgotten"):
            yield events.Forgotten(benchmark=old["benchmark"], model=old.get("model"), at=old["at"])
        elif kind in ("run", "published", "snapshot", "items", "corrections", "selection"):
            yield _as_event(old)
        elif kind == "step":
            yield _as_event(old, version=old.get("digest", ""))
        elif kind == "model":
            yield self._asking(old)
        elif kind == "judge":
            judge = self._provider(stored_settings(old["settings"]), old["settings"].get("revision"))
            yield _as_event(old, identity=judge.identity._replace(archive_folder=old["shelf"])._asdict())

    def _provider(self, settings: ModelSettings, revision: str | None) -> Provider[Any]:
        provider = PROVIDERS[settings.provider](settings, revision)
        return provider.adapted(self._history) if isinstance(provider, ServedProvider) else provider

    def _asking(self, old: Record) -> ModelAsked:
        settings = stored_settings(old["settings"])
        asked = ModelAsked(
            benchmark=old["benchmark"],
            model=old["model"],
            settings=old["settings"],
            files=[events.RecordedFile(*file) for file in old.get("files", ())],
            plan=old.get("plan"),
            revision=old.get("revision") if settings.generates else old.get("corpus"),
            corpus=old.get("corpus"),
            at=old["at"],
        )
        if not settings.is_asked or (benchmark := self._benchmark_then(old, settings)) is None:
            return asked
        template, provider = _template(benchmark, settings), self._provider(settings, asked.revision)
        wording = wording_of(template) if settings.generates else None
        identity = identity_of(provider, wording)
        identity = identity._replace(archive_folder=old.get("shelf") or identity.archive_folder)
        setup = old.get("setup") or _setup(provider.with_old_default(), template, asked.corpus)
        self._identities[asked.benchmark, asked.model, setup] = identity
        pools = [one for one in self._of_kind("snapshot") if one["benchmark"] == asked.benchmark + POOL_SUFFIX]
        pool = next((one["digest"] for one in reversed(pools) if one["at"] < old["at"]), None)
        asked = replace(asked, wording=wording, identity=identity)
        return replace(asked, examples=benchmark.settings.examples, pool=pool) if settings.shots else asked

    def _benchmark_then(self, old: Record, settings: ModelSettings) -> Benchmark | None:
        """Return the benchmark as it was when the model was asked: by its stored `shaping`, or else by time."""
        name, stored = old["benchmark"], self._benchmarks.get(old["benchmark"], [])
        candidates = [one for at, one in reversed(stored) if at < old["at"]] + [
            one for at, one in stored if at >= old["at"]
        ]
        candidates += [benchmark_for(name, self._config.benchmarks[name])] if name in self._config.benchmarks else []
        fitting = [one for one in candidates if _shaping(one, settings, old["settings"]) == old.get("shaping")]
        return next(iter(fitting or candidates), None)

    def _nights(self) -> Iterator[Event]:
        first_asked = {(r["benchmark"], r["model"]): r["at"] for r in reversed(list(self._of_kind("model")))}
        for old in self._of_kind("panel", "night", "verdict", "baseline"):
            benchmark, model = pair = old["benchmark"], old["model"]
            # A merge gave the models that it added its own time, which is later than their nights'.
            is_merged = self._is_bundle or (
                first_asked.get(pair, "") > old["at"] and not self._history.benchmark(benchmark).model(model).selected
            )
            if old["kind"] == "panel":
                yield _as_event(old, merged=is_merged)
                # A study that began with a night recorded no selection, and its nights asked everything.
                if not is_merged and not self._history.benchmark(benchmark).model(model).selected:
                    yield events.Selected(benchmark=benchmark, model=model, limit=None, seed=0)
                continue
            identity = self._identities.get((benchmark, model, old["setup"]), ModelIdentity("", old["setup"]))
            new: Record = {
                "identity": identity._asdict(),
                "label": old.get("label") or old["draw"],
                "merged": is_merged,
            }
            if old["kind"] == "verdict":
                own = {"kind", "at", "benchmark", "model", "draw", "setup", "verdict", "evidence", "run_id"}
                new["figures"] = {name: value for name, value in old.items() if name not in own}
            yield _as_event(old, **new)

    def _privacy(self) -> Iterator[Event]:
        """Yield an event for each benchmark that was last run as private, or has been published so since."""
        for name, [*_, (at, benchmark)] in self._benchmarks.items():
            since = (record for record in self._of_kind("published") if record["at"] > at)
            if benchmark.private or any(name in record.get("private", ()) for record in since):
                yield events.PrivacySet(benchmark=name, private=True)

    def _functions(self) -> Iterator[Event]:
        """Format 1 kept no hash of a function's file, so its replies are taken to come from the file as it is now."""
        stored = [record for record in self._of_kind("model", "judge") if record["settings"]["provider"] == "python"]
        if self._is_bundle:
            return  # No file that a bundle names is opened.
        asked = {
            self._provider(one := stored_settings(r["settings"]), None).identity.archive_folder: one for r in stored
        }
        revisions = {record["settings"].get("revision") for record in stored}
        for settings in {one.model: one for one in (*asked.values(), *self._config.models.values())}.values():
            if not isinstance(settings, PythonSettings) or settings.revision not in revisions:
                continue
            folder = self._provider(settings, None).identity.archive_folder
            with suppress(MedqaError):
                if folder in asked and (source := read_source(settings)):
                    yield events.FunctionAdopted(
                        archive_folder=folder, revision=settings.revision, file_hash=source_hash(source)
                    )
                    progress.notice(
                        f"{PurePath(settings.model).name}: its stored replies are kept. If its file has changed since "
                        "they were asked, change `revision` once. Later changes to the file are detected."
                    )

    def _plan(self, old: Record) -> None:
        """Work out a plan from the settings, for an archive that holds none. No model is asked."""
        run, name, model = self._run, old["benchmark"], old["model"]
        stored = self._history.benchmark(name)
        asked, sound = stored.model(model).asked, stored.valid_items
        if asked is None or sound is None:
            return
        # The study may have moved, and the section says where its corpus lies now.
        settings, configured = stored_settings(asked.settings), self._config.models.get(model)
        settings = configured if configured and not differing_settings(asked, configured, None, True) else settings
        data = BenchmarkData(run, name, BenchmarkSettings.model_validate(sound.settings), sound.snapshot)
        judge = stored_settings(old["judge"]["settings"]) if old.get("judge") else None
        if settings.is_asked:
            plan = self._requests(Evaluation(data, model, settings, judge), asked)
            self._history.add(replace(asked, plan=plans.archive_plan(run.data, plan.table)))
        if judge:
            Judging(self._config, Evaluation(data, model, settings, judge)).record_plan()

    def _requests(self, evaluation: Evaluation, asked: ModelAsked) -> PlanFile:
        settings, data = evaluation.settings, evaluation.data
        corpus = Corpus(self._run, settings.retrieves_from, settings.encoding) if settings.retrieves_from else None
        if corpus and corpus.digest != asked.corpus:
            raise InputError("its corpus has changed")
        provider = PROVIDERS[settings.provider](settings, asked.revision, corpus.index if corpus else None)
        template = _template(data.benchmark, settings)
        prompter = Prompter(
            data.items.table, data.images.table, settings, template, provider.index, provider.max_image_bytes
        )
        return PlanFile.of(
            evaluation.folder / "plan", "", write_plan, provider, prompter, evaluation.conditions, evaluation.circular
        )


def _as_event(old: Record, **changed: Any) -> Event:
    fields = events.KINDS[old["kind"]].__dataclass_fields__
    return events.event_of({name: value for name, value in (old | changed).items() if name in fields})


def _template(benchmark: Benchmark, settings: ModelSettings) -> Template:
    """Return the prompt that format 1 asked with, which was not fitted to the keys."""
    return stated_template(benchmark, settings) or template_for(benchmark.prompt)


def _shaping(benchmark: Benchmark, settings: ModelSettings, written: events.Written) -> str:
    """Return the digest by which release bb17d38 matched a section with what it had asked."""

    def last_parts(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: last_parts(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return list(map(last_parts, value))
        return PurePath(value).name if isinstance(value, str) and value.startswith("/") else value

    stated = {name: value for name, value in settings.request_settings.items() if name != "max_tokens"}
    if written.get("max_tokens", OLD_DEFAULT_TOKENS) != OLD_DEFAULT_TOKENS:
        stated["max_tokens"] = written["max_tokens"]
    wording = wording_of(_template(benchmark, settings))._asdict() if settings.generates else None
    examples = [PurePath(benchmark.settings.examples or "").name] if settings.shots else []
    return hashlib.sha256(
        orjson.dumps([last_parts(stated), wording, *examples], option=orjson.OPT_SORT_KEYS)
    ).hexdigest()


def _setup(provider: Provider[Any], template: Template, corpus: str | None) -> str:
    """Return the digest under which release ae05052 filed a model's nights."""
    settings, wording = provider.settings, Template(template.name, template.choice, template.open)
    samples = [Question("?", options, "en") for options in (("a", "b"), ())]
    hashes = [provider.request(Prompt.single(wording.render(question), question)).sha256 for question in samples]
    return digest_of([hashes, corpus and (settings.passages if isinstance(settings, PromptSettings) else 3)])[:16]
