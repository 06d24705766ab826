"""What was run, with which settings, and what each night found. It lies in the archive and outlives `derived/`."""

import threading
from bisect import insort
from collections import defaultdict
from typing import Any, TypeVar, cast

from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.storage import events, journal
from medqa_pipeline.storage.events import Event, NightAccepted, NightJudged
from medqa_pipeline.storage.paths import DataFolder

E = TypeVar("E", bound=Event)


class History:
    """Holds what was stored at the last `refresh`, and what this process has added since."""

    def __init__(self, data: DataFolder) -> None:
        self._tail = journal.Tail(data.archive / "history")
        self._writer = journal.Journal(self._tail.folder)
        self._events: dict[type[Event], list[Event]] = defaultdict(list)
        self._lock = threading.Lock()
        self.refresh()

    def refresh(self) -> None:
        with self._lock:
            for record in self._tail.new_records():
                self._take_in(record)

    def _take_in(self, record: journal.Record) -> None:
        if kind := events.KINDS.get(record.pop("kind")):
            own = {name: record.pop(name) for name in kind.__dataclass_fields__ if name in record}
            event = NightJudged(**own, figures=record) if kind is NightJudged else kind(**own)
            insort(self._events[kind], event, key=lambda event: event.at)

    def add(self, event: Event) -> None:
        record = {"kind": event.kind, **vars(event), "at": journal.now()}
        record |= record.pop("figures", {})
        with self._lock:
            self._tail.skip(*self._writer.append(record))
            self._take_in(record)

    def update(self, event: Event, *about: str) -> None:
        """Add the event, unless the latest that agrees with it on the fields `about` says the same."""
        if event != self.latest(type(event), **{name: getattr(event, name) for name in about}):
            self.add(event)

    def all(self, kind: type[E], **match: Any) -> list[E]:
        """Oldest first."""
        with self._lock:
            return [cast(E, event) for event in self._events[kind] if match.items() <= vars(event).items()]

    def latest(self, kind: type[E], **match: Any) -> E | None:
        return next(reversed(self.all(kind, **match)), None)

    def close(self) -> None:
        self._writer.close()

    def problems(self, run_id: str) -> list[str]:
        """What has failed in the run so far."""
        latest = {step.asset: step.error for step in self.all(events.StepEnded, run_id=run_id)}
        return [f"{asset}: {error}" for asset, error in latest.items() if error]

    def normal_endings(self, shelf: str) -> frozenset[str]:
        """The finish reasons that are declared normal by any model with this shelf, as it was last asked."""
        asked: list[events.ModelAsked | events.JudgeAsked] = [
            *self.all(events.ModelAsked, shelf=shelf),
            *self.all(events.JudgeAsked, shelf=shelf),
        ]
        last = {(event.kind, event.model): event.settings for event in asked}
        return frozenset(reason for own in last.values() for reason in own.get("normal_finish_reasons", ()))

    def baseline(self, benchmark: str, model: str, setup: str) -> str:
        """The draw that nights are compared with."""
        accepted = self.latest(NightAccepted, benchmark=benchmark, model=model, setup=setup)
        return accepted.draw if accepted else MAIN_DRAW

    def verdicts(self, **match: Any) -> list[NightJudged]:
        """Each night's latest verdict on each model, in the order in which the nights were first judged."""
        return list({(e.benchmark, e.model, e.draw): e for e in self.all(NightJudged, **match)}.values())

    def acceptance(self, night: NightJudged) -> NightAccepted | None:
        return self.latest(NightAccepted, benchmark=night.benchmark, model=night.model, draw=night.draw)

    def alarms(self, **match: Any) -> list[NightJudged]:
        """The drifts that stand: each is its model's last conclusive night, and has not been accepted."""
        last = {(e.benchmark, e.model): e for e in self.verdicts(**match) if e.verdict != "inconclusive"}
        return [night for night in last.values() if night.verdict == "drifted" and not self.acceptance(night)]
