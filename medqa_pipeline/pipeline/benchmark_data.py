"""One benchmark's data: its snapshot, its items and its images, and the three steps that make them."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from medqa_pipeline.benchmarks import Benchmark, benchmark_for
from medqa_pipeline.benchmarks.loading import changes_between
from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.core import progress
from medqa_pipeline.core.asset_keys import BenchmarkKeys
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.scores import Reporting
from medqa_pipeline.core.steps import NOT_ASKED, ROWS_NAMED, Check, StepResult, faults_in, warning
from medqa_pipeline.inputs.images import find_images
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.pipeline import snapshots
from medqa_pipeline.pipeline.images import COVERAGE_LIST, MISSING_LIST, Images, image_uses, write_images
from medqa_pipeline.pipeline.snapshots import Items, write_items
from medqa_pipeline.pipeline.steps import catch_up
from medqa_pipeline.storage.events import ImagesFound, ItemsChecked, SnapshotTaken
from medqa_pipeline.storage.files import replacing
from medqa_pipeline.storage.history import BenchmarkHistory
from medqa_pipeline.storage.parquet import read_rows
from medqa_pipeline.storage.run import Run


class BenchmarkData:
    """It reads the last snapshot that was taken with these settings, or else the one whose digest is `snapshot`.

    Its properties raise InputError where the benchmark is blocked, so no later step sees items that failed validation.
    """

    def __init__(self, run: Run, name: str, settings: BenchmarkSettings, snapshot: str | None = None) -> None:
        self.run, self.name, self.settings, self._snapshot = run, name, settings, snapshot
        self.benchmark = benchmark_for(name, settings)
        self.keys, self.folder = BenchmarkKeys(name), run.data.benchmark(name)
        self.store = run.store(name)

    @cached_property
    def reader(self) -> Benchmark:
        """The benchmark with only the settings that decide which items there are."""
        return benchmark_for(self.name, BenchmarkSettings.model_validate(self.settings.for_reading()))

    @cached_property
    def reporting(self) -> Reporting:
        return replace(self.benchmark.reporting, ranked=self.settings.ranked, judged=bool(self.settings.judge))

    @property
    def history(self) -> BenchmarkHistory:
        return self.run.history.benchmark(self.name)

    @property
    def _taken(self) -> SnapshotTaken | None:
        return self.history.snapshot_with(self.settings.for_reading())

    @property
    def is_ready(self) -> bool:
        """Whether its snapshot has been read, and its items are sound."""
        checked = self._taken and self._taken.digest and self.history.items_of(self._taken.digest)
        return isinstance(checked, ItemsChecked) and not checked.error

    @cached_property
    def snapshot_digest(self) -> str:
        if self._snapshot:
            return self._snapshot
        if (taken := self._taken) is None:
            raise InputError("there is no snapshot for these settings\n  Run the benchmark first.")
        if taken.digest is None:
            raise InputError(f"blocked: {taken.error}\n  {NOT_ASKED}")
        return taken.digest

    @property
    def snapshot(self) -> Snapshot:
        return Snapshot.load(self.run.data, self.store, self.snapshot_digest)

    @cached_property
    def _loaded(self) -> Items:
        return Items.of(
            self.folder / "items", self.run.run_id, write_items, self.store, self.reader, self.snapshot_digest
        )

    @property
    def items(self) -> Items:
        if faults := faults_in(self._loaded.checks):
            raise InputError(f"blocked: {faults[0]}\n  {NOT_ASKED}")
        return self._loaded

    @property
    def missing_images(self) -> set[str]:
        """The images that the store lacks. Looking at each once is enough for a run."""
        if self.items.digest not in self.run.missing_images:
            lacking = {sha256 for sha256 in image_uses(self.items) if not self.store.has(sha256)}
            if lacking and not self.reader.names_images_by_hash:
                self.reader.store_images(self.snapshot)
                lacking = {sha256 for sha256 in lacking if not self.store.has(sha256)}
            self.store.digests.save()
            self.run.missing_images[self.items.digest] = lacking
        return self.run.missing_images[self.items.digest]

    @cached_property
    def images(self) -> Images:
        return Images.of(
            self.folder / "images",
            self.run.run_id,
            write_images,
            self.store,
            self.reader,
            self.snapshot_digest,
            self.items,
            self.missing_images,
        )

    # The step `snapshot`.

    def take_snapshot(self) -> StepResult:
        try:
            snapshot, checks = snapshots.fetch(self.run, self.reader, self._taken.digest if self._taken else None)
        except InputError as error:
            snapshot, checks = None, [Check("snapshot", "source_readable", "error", False, str(error))]
        finally:
            self.store.digests.save()
        fault = next(iter(faults_in(checks)), None)
        digest = snapshot.save(self.run.data) if snapshot and not fault else None
        taken = SnapshotTaken(
            benchmark=self.name, settings=self.settings.for_reading(), digest=digest, error=fault, checks=checks
        )
        if taken != self.history.last_snapshot or self.history.forgotten:
            self.run.history.add(taken)
        if snapshot is None or digest is None:
            return StepResult(checks=checks, error=f"{fault}\n  {NOT_ASKED}")
        facts = {
            "source": self.reader.source,
            "revision": snapshot.revision or "local files",
            "files": len(snapshot.files),
            "digests": {file: snapshot.files[file] for file in snapshot.data_files[:200]},
            "verified": " ".join(check.message for check in checks),
        }
        return StepResult(facts, checks, version=digest)

    def check_snapshot(self) -> StepResult:
        """Return the snapshot's stored checks, and check that its files are still whole."""
        taken = self.history.snapshot_of(self.snapshot_digest)
        damaged = [name for name, sha256 in self.snapshot.files.items() if not self.store.has(sha256)]
        message = f"{len(damaged):,} stored files are missing or damaged. Materializing the snapshot stores them again."
        stored = Check("snapshot", "stored_files", "error", not damaged, message, len(damaged), damaged[:ROWS_NAMED])
        return StepResult(checks=[*(taken.checks if taken else ()), stored])

    def source_version(self) -> str:
        return snapshots.source_version(self.run, self.reader)

    def snapshot_if_current(self) -> str | None:
        """Return the snapshot's digest, if taking it again would change nothing."""
        taken, history = self._taken, self.history
        if not (taken and taken.digest and taken == history.last_snapshot) or taken.merged or history.forgotten:
            return None
        revision = self.snapshot.revision
        if (revision and self.settings.image_root) or self.source_version() != (revision or taken.digest):
            return None
        return taken.digest if all(check.passed for check in self.check_snapshot().checks) else None

    # The step `items`.

    def validate_items(self) -> StepResult:
        """Run the step `items`. If they are valid, these are the items that are published from now on."""
        self.catch_up(items=False)
        loaded, docs = self._loaded, self.folder / "data_docs"
        if (loaded.folder / "data_docs").exists():
            shutil.copytree(loaded.folder / "data_docs", docs, dirs_exist_ok=True)
        fault = "\n  ".join(faults_in(loaded.checks)) or None
        changes, is_new = [] if fault else self._changes(loaded), loaded.run_id == self.run.run_id
        for check in loaded.checks if is_new else ():
            if check.name == "understood":
                progress.notice(f"{self.name}: {check.message}")
        checked = self._items_checked(fault, [*loaded.checks, *changes])
        if checked != self.history.last_items:
            self.run.history.add(checked)
        if fault:
            return StepResult(checks=checked.checks, error=f"{fault}\n  {NOT_ASKED}")
        shown = ["item_id", "language", *([] if self.benchmark.private else ["question", "options", "answer"])]
        facts = loaded.facts | {check.name: check.message for check in changes}
        facts |= {"snapshot": self.snapshot_digest, "data_docs": docs, "understood_before": not is_new}
        facts["preview"] = list(islice(read_rows(loaded.table, shown), 5))
        return StepResult(facts, checked.checks, version=loaded.digest)

    def check_items(self) -> StepResult:
        return StepResult(checks=self._loaded.checks)

    def items_if_current(self) -> str | None:
        last = self.history.last_items
        changes = [check for check in last.checks if check.name == "changes"] if last else []
        is_current = last and last == self._items_checked(None, [*self.items.checks, *changes])
        return self.items.digest if is_current else None

    def _items_checked(self, error: str | None, checks: list[Check]) -> ItemsChecked:
        settings = self.settings.as_written()
        return ItemsChecked(
            benchmark=self.name, settings=settings, snapshot=self.snapshot_digest, error=error, checks=checks
        )

    def _changes(self, items: Items) -> list[Check]:
        """Return how the items differ from those of the snapshot before, of which a copy is kept for this."""
        last, kept = self.history.valid_items, self.folder / "last.parquet"
        is_same_snapshot, changes = bool(last and last.snapshot == self.snapshot_digest), []
        if last and is_same_snapshot:
            changes = [check for check in last.checks if check.name == "changes"]
        elif last and kept.exists():
            changes = [changes_between(kept, items.table)]
            progress.notice(f"{self.name}: {changes[0].describe()}")
        if items.run_id == self.run.run_id or not is_same_snapshot:
            with replacing(kept) as aside:
                shutil.copyfile(items.table, aside)
        return changes

    # The step `images`.

    def prepare_images(self, extra_roots: Sequence[str] = (), copy: bool = False) -> StepResult:
        """Look for missing images under the search roots, and decode those that are new."""
        self.catch_up(images=False)
        searched = self._search([*self.settings.search_roots, *extra_roots], copy)
        facts = searched.facts | self.images.facts
        for file in (MISSING_LIST, COVERAGE_LIST):
            (self.folder / file).unlink(missing_ok=True)
            if (self.images.folder / file).exists():
                facts[Path(file).stem] = Path(shutil.copy(self.images.folder / file, self.folder / file))
        facts["samples"] = [self.store.path(sha256) for sha256 in facts["samples"] if not self.benchmark.private]
        if facts.get("found_now") and not self.run.run_id:
            self.run.history.add(ImagesFound(benchmark=self.name, count=facts["found_now"]))
        return StepResult(facts, [*searched.checks, *self.images.checks], version=self.images.digest)

    def images_if_current(self) -> str | None:
        return None if self.settings.search_roots and self.missing_images else self.images.digest

    def _search(self, roots: list[str], copy: bool) -> StepResult:
        uses, store = image_uses(self.items) if roots else {}, self.store
        if not (wanted := [sha256 for sha256 in uses if not store.has(sha256) or (copy and store.is_link(sha256))]):
            return StepResult()
        found = find_images(wanted, roots, store, copy)
        store.digests.save()
        self.run.missing_images.pop(self.items.digest, None)
        check = warning("images", "search_roots", "files were passed over in the search", found.passed_over)
        return StepResult({"files_searched": found.looked_at, "found_now": found.found}, [check])

    def catch_up(self, *, items: bool = True, images: bool = True) -> None:
        """Do those of the three steps that this run has left out. Call it before reading any property."""
        if not self.run.asks or self.benchmark.is_pool:
            return
        run, keys, earlier = self.run, self.keys, BenchmarkData(self.run, self.name, self.settings)
        catch_up(run, keys.snapshot, earlier.snapshot_if_current, self.take_snapshot)
        # Each property raises if the step before has failed.
        if items and self.snapshot_digest:
            catch_up(run, keys.items, self.items_if_current, self.validate_items)
        if items and images and self.items:
            earlier = BenchmarkData(self.run, self.name, self.settings)
            catch_up(run, keys.images, earlier.images_if_current, self.prepare_images)
