"""The study's own decisions and runs: one file of numbered events, and the state that they add up to.

The order of the file decides what is latest. Writers take turns under a lock, so no clock is involved.
"""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.replies import ModelIdentity
from medqa_pipeline.storage import events, journal
from medqa_pipeline.storage.events import Event

POOL_SUFFIX = "/examples"
"""Ends the name under which a benchmark's examples are stored."""
E = TypeVar("E", bound=Event)


def _last(found: Sequence[E]) -> E | None:
    return found[-1] if found else None


@dataclass
class Nights:
    """One model's nights on one benchmark. Merged ones are shown, and never decide a panel or a baseline."""

    panels: dict[str, events.PanelDrawn] = field(default_factory=dict)
    own_panel: events.PanelDrawn | None = None
    begun: dict[tuple[ModelIdentity, str], events.NightBegun] = field(default_factory=dict)
    judged: dict[str, events.NightJudged] = field(default_factory=dict)
    accepted: list[events.NightAccepted] = field(default_factory=list)

    def of(self, identity: ModelIdentity | None) -> list[events.NightBegun]:
        return [night for night in list(self.begun.values()) if night.identity == identity]

    def own(self, identity: ModelIdentity | None, label: str | None) -> events.NightBegun | None:
        return _last([night for night in self.of(identity) if night.label == label and not night.merged])

    def baseline(self, identity: ModelIdentity) -> str:
        """Return the draw that nights are compared with."""
        accepted = _last([one for one in self.accepted if one.identity == identity and not one.merged])
        return accepted.label if accepted else MAIN_DRAW

    @property
    def verdicts(self) -> list[events.NightJudged]:
        """Each night's latest verdict, oldest night first. Merged ones come first, so none can clear our alarm."""
        return sorted(self.judged.values(), key=lambda night: not night.merged)

    def acceptance(self, night: events.NightJudged) -> events.NightAccepted | None:
        return _last([one for one in self.accepted if one.label == night.label and (night.merged or not one.merged)])

    @property
    def standing_drift(self) -> list[events.NightJudged]:
        """The drifted nights since the last one that was stable or accepted. The alarm stands while there is any."""
        drifted: list[events.NightJudged] = []
        for night in self.verdicts:
            if night.verdict == "stable" or self.acceptance(night):
                drifted = []
            elif night.verdict == "drifted":
                drifted.append(night)
        return drifted

    def as_events(self) -> list[events.ModelEvent]:
        return [*self.panels.values(), *self.begun.values(), *self.verdicts, *self.accepted]


@dataclass
class ModelHistory:
    """One model on one benchmark. `askings` has one for each change of its settings, questions or files."""

    askings: list[events.ModelAsked] = field(default_factory=list)
    judge_plans: list[events.JudgeAsked] = field(default_factory=list)
    selected: events.Selected | None = None
    nights: Nights = field(default_factory=Nights)
    forgotten: bool = False

    @property
    def asked(self) -> events.ModelAsked | None:
        return _last(self.askings)


@dataclass
class BenchmarkHistory:
    snapshots: list[events.SnapshotTaken] = field(default_factory=list)
    item_checks: list[events.ItemsChecked] = field(default_factory=list)
    corrections: list[events.CorrectionsRead] = field(default_factory=list)
    models: dict[str, ModelHistory] = field(default_factory=dict)
    images_found: int = 0
    private: bool = False
    """As its section last said."""
    merged_as_private: bool = False
    forgotten: bool = False
    former_names: set[str] = field(default_factory=set)

    def model(self, name: str) -> ModelHistory:
        return self.models.get(name) or ModelHistory()

    def snapshot_with(self, settings: events.Written) -> events.SnapshotTaken | None:
        return _last([one for one in self.snapshots if one.settings == settings])

    def snapshot_of(self, digest: str) -> events.SnapshotTaken | None:
        return _last([one for one in self.snapshots if one.digest == digest])

    def items_of(self, snapshot: str | None) -> events.ItemsChecked | None:
        return _last([one for one in self.item_checks if one.snapshot == snapshot])

    @property
    def last_snapshot(self) -> events.SnapshotTaken | None:
        return _last(self.snapshots)

    @property
    def last_items(self) -> events.ItemsChecked | None:
        return _last(self.item_checks)

    @property
    def valid_items(self) -> events.ItemsChecked | None:
        """The last items that passed validation, which are the ones that are published."""
        return _last([one for one in self.item_checks if not one.error])

    @property
    def own_corrections(self) -> events.CorrectionsRead | None:
        return _last([one for one in self.corrections if not one.merged])


@dataclass
class RunHistory:
    """`steps` has the last attempt at each asset."""

    started: events.RunStarted | None = None
    steps: dict[str, events.StepEnded] = field(default_factory=dict)
    stops: list[events.ModelStopped] = field(default_factory=list)
    published: bool = False
    closed: bool = False

    @property
    def problems(self) -> list[str]:
        return [f"{asset}: {step.error}" for asset, step in dict(self.steps).items() if step.error]


class History:
    """The state that the events add up to, as of the last `refresh` or `add`. An unknown name gives an empty record."""

    def __init__(self, path: Path) -> None:
        self.benchmarks: dict[str, BenchmarkHistory] = {}
        self.runs: dict[str, RunHistory] = {}
        self.steps: dict[str, list[events.StepEnded]] = {}
        """By asset, every attempt at it."""
        self.rejected_defaults: list[events.DefaultRejected] = []
        self.adopted_functions: dict[tuple[str, str | None], str] = {}
        self.renamed: set[str] = set()
        self._path, self._read_to, self._count = path, 0, 0
        self._lock = threading.RLock()
        self._descriptor: int | None = None
        self._is_locked = False
        self.refresh()

    def benchmark(self, name: str) -> BenchmarkHistory:
        return self.benchmarks.get(name) or BenchmarkHistory()

    def run(self, run_id: str) -> RunHistory:
        return self.runs.get(run_id) or RunHistory()

    def run_number(self, run_id: str) -> int:
        """Return a run's place in the history. Merged runs count as earlier than all of ours."""
        started = self.run(run_id).started
        return started.number if started and not started.merged else 0

    def last_step(self, asset: str) -> events.StepEnded | None:
        steps = self.steps.get(asset, [])
        return _last([step for step in steps if not step.merged] or steps)

    def normal_endings(self, archive_folder: str) -> frozenset[str]:
        """Return the finish reasons that any model with this archive folder last declared normal."""
        declared: dict[tuple[str, str], events.ModelAsked | events.JudgeAsked] = {}
        for benchmark in list(self.benchmarks.values()):
            for model in list(benchmark.models.values()):
                last: list[events.ModelAsked | events.JudgeAsked] = [*model.askings[-1:], *model.judge_plans[-1:]]
                for one in last:
                    if one.identity and one.identity.archive_folder == archive_folder:
                        known = declared.get((one.kind, one.model), one)
                        declared[one.kind, one.model] = max(known, one, key=lambda event: event.number)
        return frozenset(
            reason for one in declared.values() for reason in one.settings.get("normal_finish_reasons", ())
        )

    def refresh(self) -> None:
        with self._lock:
            if not self._path.exists() or self._path.stat().st_size <= self._read_to:
                return
            for _, end, record in journal.read(self._path, self._read_to):
                self._read_to, self._count = end, self._count + 1
                if record is None:
                    raise InputError(
                        f"{self._path}, line {self._count} is damaged\n  Restore the file from a backup. Deleting the "
                        "line also works, and loses what it said: check afterwards which benchmarks are private."
                    )
                self._count = max(self._count, record["number"])
                self._apply(events.event_of(record))

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keep other writers out, so that what is read in this block still holds when it adds an event."""
        import fcntl

        with self._lock:
            if self._is_locked:
                yield
                return
            if self._descriptor is None:
                self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
            self._is_locked = True
            try:
                self.refresh()
                yield
            finally:
                self._is_locked = False
                fcntl.flock(self._descriptor, fcntl.LOCK_UN)

    def add(self, *new: Event) -> None:
        """Append the events: all of them, or none if the disk is full. One that has no time is given the present."""
        if not new:
            return
        with self.exclusive():
            assert self._descriptor is not None
            numbered = [replace(e, number=self._count + n, at=e.at or journal.now()) for n, e in enumerate(new, 1)]
            content = memoryview(b"".join(journal.line_of(events.record_of(event)) for event in numbered))
            # What lies beyond the last whole line was left by a writer that was killed.
            if os.fstat(self._descriptor).st_size > self._read_to:
                os.ftruncate(self._descriptor, self._read_to)
            try:
                while content:
                    content = content[os.write(self._descriptor, content) :]
            except OSError:
                os.ftruncate(self._descriptor, self._read_to)
                raise
            self.refresh()

    def close(self) -> None:
        with self._lock:
            if self._descriptor is not None:
                descriptor, self._descriptor = self._descriptor, None
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def _apply(self, event: Event) -> None:
        if isinstance(event, events.RunEvent):
            self._apply_to_run(self.runs.setdefault(event.run_id, RunHistory()), event)
        elif isinstance(event, events.Renamed):
            self._rename(event)
        elif isinstance(event, events.ModelEvent):
            models = self.benchmarks.setdefault(event.benchmark, BenchmarkHistory()).models
            _apply_to_model(models.setdefault(event.model, ModelHistory()), event)
        elif isinstance(event, events.BenchmarkEvent):
            _apply_to_benchmark(self.benchmarks.setdefault(event.benchmark, BenchmarkHistory()), event)
        elif isinstance(event, events.DefaultRejected):
            self.rejected_defaults.append(event)
        elif isinstance(event, events.FunctionAdopted):
            self.adopted_functions[event.archive_folder, event.revision] = event.file_hash

    def _apply_to_run(self, run: RunHistory, event: events.RunEvent) -> None:
        match event:
            case events.RunStarted():
                run.started = event
            case events.StepEnded():
                run.steps[event.asset] = event
                self.steps.setdefault(event.asset, []).append(event)
            case events.ModelStopped():
                run.stops.append(event)
            case events.Published():
                run.published = True
            case events.RunClosed():
                run.closed = True

    def _rename(self, event: events.Renamed) -> None:
        old, new = event.benchmark, event.new_name
        self.renamed.add(event.model or old)
        if event.model is not None:
            models = self.benchmark(old).models
            if event.model in models:
                models[new] = _renamed_model(models.pop(event.model), old, new)
            return
        for suffix in ("", POOL_SUFFIX):
            if own := self.benchmarks.pop(old + suffix, None):
                self.benchmarks[new + suffix] = _renamed_benchmark(own, old, new + suffix)


def _apply_to_benchmark(own: BenchmarkHistory, event: events.BenchmarkEvent) -> None:
    match event:
        case events.SnapshotTaken():
            own.snapshots.append(event)
            own.forgotten &= event.merged
        case events.ItemsChecked():
            own.item_checks.append(event)
        case events.ImagesFound():
            own.images_found += event.count
        case events.CorrectionsRead():
            own.corrections.append(event)
        case events.PrivacySet(merged=True):
            own.merged_as_private |= event.private
        case events.PrivacySet():
            own.private, own.merged_as_private = event.private, False
        case events.Forgotten(model=None):
            own.forgotten = not event.undone
        case events.Forgotten(model=str(name)):
            own.model(name).forgotten = not event.undone


def _apply_to_model(own: ModelHistory, event: events.ModelEvent) -> None:
    nights = own.nights
    match event:
        case events.ModelAsked():
            own.askings.append(event)
            own.forgotten &= event.merged
        case events.JudgeAsked():
            own.judge_plans.append(event)
        case events.Selected(merged=False):
            own.selected = event
        case events.PanelDrawn():
            nights.panels[event.digest] = event
            nights.own_panel = nights.own_panel if event.merged else event
        case events.NightBegun():
            nights.begun[event.identity, event.label] = event
        case events.NightJudged():
            known = nights.judged.get(event.label)
            if known and known.merged and not event.merged:
                del nights.judged[event.label]  # It is our newest night, whatever place the merged one had.
            nights.judged[event.label] = event
        case events.NightAccepted():
            nights.accepted.append(event)


def _renamed_model(own: ModelHistory, benchmark: str, model: str) -> ModelHistory:
    new, nights = ModelHistory(), own.nights
    for event in (*own.askings, *own.judge_plans, own.selected, *nights.as_events(), nights.own_panel):
        if event:
            _apply_to_model(new, replace(event, benchmark=benchmark, model=model))
    new.forgotten = own.forgotten
    return new


def _renamed_benchmark(own: BenchmarkHistory, old: str, new: str) -> BenchmarkHistory:
    def with_format(settings: events.Written) -> events.Written:
        """Keep the format that the section had by its old name."""
        return settings | {"format": settings.get("format") or old}

    return replace(
        own,
        snapshots=[replace(one, benchmark=new, settings=with_format(one.settings)) for one in own.snapshots],
        item_checks=[replace(one, benchmark=new, settings=with_format(one.settings)) for one in own.item_checks],
        corrections=[replace(one, benchmark=new) for one in own.corrections],
        models={name: _renamed_model(model, new, name) for name, model in own.models.items()},
        former_names=own.former_names | {old},
    )
