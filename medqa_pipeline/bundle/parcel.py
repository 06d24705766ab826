"""The part of a data folder that some benchmarks' and models' rows are made from, and nothing more.

A shelf of the archive mixes the replies to several benchmarks, so replies are chosen by the plans that name them.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from medqa_pipeline.core import asset_keys
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.stages.walk import Scope
from medqa_pipeline.storage import events
from medqa_pipeline.storage.archive import ReplyArchive
from medqa_pipeline.storage.digests import file_sha256
from medqa_pipeline.storage.events import Event
from medqa_pipeline.storage.journal import Journal, Record
from medqa_pipeline.storage.parquet import read_columns
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.plans import Plan
from medqa_pipeline.storage.run import Run

SHA256 = "[0-9a-f]{64}"
STATES = (events.SnapshotTaken, events.ItemsChecked, events.CorrectionsRead, events.ModelAsked, events.JudgeAsked)
"""Of these the latest counts, so only what stands today travels."""
NIGHTS = (events.PanelDrawn, events.NightBegun, events.NightJudged, events.NightAccepted)
RUNS = (events.RunStarted, events.StepEnded, events.Published)

Accuracies = dict[str, dict[str, dict[str, tuple[float | None, int]]]]
"""By benchmark, model and condition: the accuracy, and the number of items."""


def accuracies(models: Iterable[Scope]) -> Accuracies:
    found: Accuracies = defaultdict(dict)
    for model in models:
        headlines = model["figures"][MAIN_DRAW].facts["headlines"]
        found[model["name"]][model["model"]] = {row["condition"]: (row["value"], row["n"]) for row in headlines}
    return found


def benchmark_events(benchmark: Scope) -> list[Event]:
    """Its last sound items, with today's settings, and then any later attempt that failed."""
    history, name = benchmark.run.history, benchmark["name"]
    sound = history.all(events.ItemsChecked, benchmark=name, error=None)[-1]
    taken = history.all(events.SnapshotTaken, benchmark=name)[-1]
    checked = history.all(events.ItemsChecked, benchmark=name, snapshot=taken.digest)[-1:]
    stated: list[events.SnapshotTaken | events.ItemsChecked]
    stated = [*history.all(events.SnapshotTaken, benchmark=name, digest=sound.snapshot)[-1:], sound]
    stated += [taken, *checked] if taken.error or any(event.error for event in checked) else []
    return [replace(event, settings=benchmark["benchmark"].settings.as_written()) for event in stated]


def model_asked(model: Scope) -> events.ModelAsked:
    """Under today's name and settings. One that was never asked has no plan, and its rows say `not_asked`."""
    now = {"model": model["model"], "settings": model["settings"].as_written(), "shaping": model["shaping"]}
    return (
        replace(model["asked"], judge=None, **now)
        if model["asked"]
        else events.ModelAsked(benchmark=model["name"], **now)
    )


def judge_asked(model: Scope) -> events.JudgeAsked | None:
    if (verdicts := model["verdicts"]) is None:
        return None
    judged = model.run.history.all(events.JudgeAsked, benchmark=model["name"], plan=verdicts.plan.sha256)[-1]
    return replace(
        judged, model=model["model"], judge=model["judge_name"], settings=model["judge_settings"].as_written()
    )


def model_past(run: Run, benchmark: str, model: str) -> list[Event]:
    """Its nights, and how each asking ended."""
    nights = [event for kind in NIGHTS for event in run.history.all(kind, benchmark=benchmark, model=model)]
    return [*nights, *run.history.all(events.StepEnded, asset=asset_keys.key_of(benchmark, "replies", model))]


def record_of(event: Event) -> Record:
    record = {"kind": event.kind, **vars(event)}
    figures = record.pop("figures", {})
    return {**record, **figures}


@dataclass
class Parcel:
    """`requests` holds hashes by shelf, and `stored` names files of `inputs/sha256`."""

    run: Run
    history: list[Event] = field(default_factory=list)
    requests: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    plans: set[str] = field(default_factory=set)
    snapshots: set[str] = field(default_factory=set)
    stored: set[str] = field(default_factory=set)
    replies: int = 0

    def add_questions(self, benchmark: Scope) -> None:
        self.history += benchmark_events(benchmark)
        self.snapshots.add(benchmark["snapshot"])
        self.stored.update(Snapshot.load(self.run.data, benchmark["store"], benchmark["snapshot"]).files.values())
        # The workbook itself stays behind: it may hold other benchmarks' questions.
        if corrections := benchmark["workbook"]:
            self.history.append(corrections)
            self.stored.update(filter(None, [corrections.entries]))

    def add_images(self, benchmark: Scope) -> None:
        [hashes] = read_columns(benchmark["images"].file("images"), "sha256")
        self.stored |= set(hashes) - benchmark["missing"]

    def add_replies(self, asked: events.ModelAsked | events.JudgeAsked | None) -> None:
        if asked and asked.plan:
            self.plans.add(asked.plan)
            self.requests[asked.shelf] |= Plan(self.run.data, asked.plan).hashes

    def write_archive(
        self, aside: DataFolder, edit: Callable[[Record], Record], wanted: Callable[[str, Record], bool]
    ) -> None:
        """Write the journals, with the `wanted` replies and failures. `edit` changes events and failures."""
        store, shown = self.run.store(""), set[str]()
        for shelf, hashes in self.requests.items():
            archive = self.run.archive(shelf)
            with closing(Journal(aside.archive / "replies" / shelf)) as journal:
                for record in (record for record in stored_replies(archive, hashes) if wanted(shelf, record)):
                    journal.append(record)
                    self.replies += 1
                    shown.update(image[name] for image in record["images"] for name in ("sha256", "sent_sha256"))
            with closing(Journal(aside.archive / "errors" / shelf)) as journal:
                for (sha256, draw), failure in archive.failures.items():
                    record = {"request_sha256": sha256, "draw": draw, **failure._asdict()}
                    if sha256 in hashes and (sha256, draw) not in archive and wanted(shelf, record):
                        journal.append(edit(record))
        # The images of examples and controls belong to no item.
        self.stored.update(sha256 for sha256 in shown if re.fullmatch(SHA256, sha256) and store.has(sha256))
        with closing(Journal(aside.archive / "history")) as journal:
            for event in self.history:
                journal.append(edit(record_of(event)))

    def files(self) -> Iterator[tuple[Path, str]]:
        """All but the journals, each with its hash."""
        data, store = self.run.data, self.run.store("")
        yield from ((store.path(sha256), sha256) for sha256 in sorted(self.stored))
        yield from ((data.plan(sha256), sha256) for sha256 in sorted(self.plans))
        for digest in sorted(self.snapshots):
            listing = data.inputs / "snapshots" / f"{digest}.json"
            yield listing, file_sha256(listing)


def stored_replies(archive: ReplyArchive, hashes: set[str]) -> Iterator[Record]:
    """The reply that counts for each of these requests, in every draw."""
    for record in archive.fetch(archive.stored_keys(hashes)):
        if record is None:
            raise InputError(f"a reply in archive/replies/{archive.shelf} is damaged\n  `medqa verify` finds it.")
        yield record
