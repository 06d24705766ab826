"""Choosing the events, replies and files that some benchmarks' and models' rows are made from, and nothing more.

A folder of the archive mixes the replies to several benchmarks, so replies are chosen by the plans that name them.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.pipeline.benchmark_results import BenchmarkResults
from medqa_pipeline.pipeline.evaluation import Evaluation
from medqa_pipeline.storage import events
from medqa_pipeline.storage.archive import ReplyArchive
from medqa_pipeline.storage.digests import file_sha256
from medqa_pipeline.storage.events import Event
from medqa_pipeline.storage.journal import Journal, Record
from medqa_pipeline.storage.parquet import read_columns
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.run import Run

SHA256 = "[0-9a-f]{64}"
Figures = dict[str, dict[str, dict[str, tuple[float | None, int]]]]
"""By benchmark, model and condition: a metric's value, and the number of items."""


def figures(evaluations: Iterable[Evaluation], metric: str) -> Figures:
    """Return the metric in the main draw, over all items."""
    found: Figures = defaultdict(dict)
    for one in evaluations:
        rows = read_columns(one.metrics[0].table, "condition", "value", "n", "metric", "draw", "language", "slice")
        found[one.data.name][one.name] = {
            condition: (value, n)
            for condition, value, n, *place in zip(*rows, strict=True)
            if place == [metric, MAIN_DRAW, "all", "all"]
        }
    return found


def asking_of(evaluation: Evaluation) -> events.ModelAsked:
    """Return how the model was asked, under today's name and settings. One that was never asked has no plan."""
    data, name, settings = evaluation.data, evaluation.name, evaluation.settings.as_written()
    examples = data.settings.examples if evaluation.settings.shots else None
    asked = evaluation.asked or events.ModelAsked(
        benchmark=data.name, model=name, settings={}, wording=evaluation.wording
    )
    return replace(asked, benchmark=data.name, model=name, settings=settings, examples=examples, root=None)


def judge_plans_of(evaluation: Evaluation) -> list[events.JudgeAsked]:
    if evaluation.judge is None:
        return []
    name, judge, settings = evaluation.name, str(evaluation.data.settings.judge), evaluation.judge.as_written()
    plans = {(one.plan, one.prompt, *one.draws): one for one in evaluation.judge_plans}
    return [replace(one, model=name, judge=judge, settings=settings, root=None) for one in plans.values()]


@dataclass
class BundleContents:
    """What goes into a bundle or a merge.

    `requests` holds hashes by archive folder; `stored` names files of the store.
    """

    run: Run
    history: list[Event] = field(default_factory=list)
    requests: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    plans: set[str] = field(default_factory=set)
    snapshots: set[str] = field(default_factory=set)
    stored: set[str] = field(default_factory=set)
    replies: int = 0

    def add_questions(self, results: BenchmarkResults) -> None:
        """Add its last valid items, with today's settings, and then any later attempt that failed."""
        data, history = results.data, results.data.history
        stated = [history.snapshot_of(data.snapshot_digest), history.valid_items]
        taken = history.snapshots[-1]
        checked = history.items_of(taken.digest)
        stated += [taken, checked] if taken.error or (checked and checked.error) else []
        self.history += [replace(event, settings=data.settings.as_written()) for event in stated if event]
        self.history.append(events.PrivacySet(benchmark=data.name, private=data.benchmark.private))
        self.snapshots.add(data.snapshot_digest)
        self.stored.update(data.snapshot.files.values())

    def add_corrections(self, workbooks: Iterable[events.CorrectionsRead]) -> None:
        """Add the reviewers' verdicts. The workbook itself stays behind: it may hold other benchmarks' questions."""
        for workbook in workbooks:
            self.history.append(workbook)
            self.stored.update(filter(None, [workbook.entries]))

    def add_images(self, results: BenchmarkResults) -> None:
        [hashes] = read_columns(results.data.images.table, "sha256")
        self.stored |= set(hashes) - results.data.missing_images

    def add_replies(self, evaluation: Evaluation) -> None:
        """Add the model's replies, and those of its judge that its scores use."""
        asked, verdicts = evaluation.asked, evaluation.verdicts
        if asked and asked.identity and evaluation.plan:
            self.plans.update(evaluation.plan.digests)
            self.requests[asked.identity.archive_folder] |= evaluation.plan.hashes
        if verdicts:
            self.plans.update(verdicts.plan.digests)
            for part in filter(None, evaluation.judgements):
                [hashes] = read_columns(part.table, "request_sha256")
                self.requests[verdicts.archive.folder].update(filter(None, hashes))

    def write_replies(
        self, aside: DataFolder, edit: Callable[[str], str], wanted: Callable[[str, Record], bool]
    ) -> None:
        """Write journals of the `wanted` replies and failures. `edit` changes a failure's message."""
        store, shown = self.run.store(""), set[str]()
        for folder, hashes in self.requests.items():
            archive = self.run.archive(folder)
            with closing(Journal(aside.archive / "replies" / folder)) as journal:
                for record in (record for record in stored_replies(archive, hashes) if wanted(folder, record)):
                    journal.append(record)
                    self.replies += 1
                    shown.update(image[name] for image in record["images"] for name in ("sha256", "sent_sha256"))
            with closing(Journal(aside.archive / "errors" / folder)) as journal:
                for (sha256, draw), failure in archive.failures.items():
                    record = {
                        "request_sha256": sha256,
                        "draw": draw,
                        **failure._replace(error=edit(failure.error), batch=None)._asdict(),
                    }
                    if sha256 in hashes and (sha256, draw) not in archive and wanted(folder, record):
                        journal.append(record)
        # The images of examples and controls belong to no item.
        self.stored.update(sha256 for sha256 in shown if re.fullmatch(SHA256, sha256) and store.has(sha256))

    def files(self) -> Iterator[tuple[Path, str]]:
        """Yield every file but the journals, with its hash."""
        data, store = self.run.data, self.run.store("")
        yield from ((store.path(sha256), sha256) for sha256 in sorted(self.stored))
        yield from ((data.plan(sha256), sha256) for sha256 in sorted(self.plans))
        for digest in sorted(self.snapshots):
            listing = data.inputs / "snapshots" / f"{digest}.json"
            yield listing, file_sha256(listing)


def stored_replies(archive: ReplyArchive, hashes: set[str]) -> Iterator[Record]:
    """Yield the reply that counts for each of these requests, in every draw."""
    for record in archive.fetch(archive.stored_keys(hashes)):
        if record is None:
            raise InputError(f"a reply in archive/replies/{archive.folder} is damaged\n  `medqa verify` finds it.")
        yield record
