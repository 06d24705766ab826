"""What a prompt may hold beside its question: worked examples, and passages from a corpus."""

from collections import Counter
from functools import cached_property
from pathlib import Path

from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.core import asset_keys, progress
from medqa_pipeline.core.errors import ConfigError, InputError
from medqa_pipeline.core.items import Item, LabelsKey, NumberKey, RubricKey
from medqa_pipeline.core.steps import NOT_ASKED, Findings, StepResult
from medqa_pipeline.pipeline.benchmark_data import BenchmarkData
from medqa_pipeline.pipeline.cache import CachedResult
from medqa_pipeline.pipeline.images import Images
from medqa_pipeline.pipeline.snapshots import Items
from medqa_pipeline.pipeline.steps import catch_up
from medqa_pipeline.prompting.examples import SCHEMA, Pool, leaking_examples
from medqa_pipeline.prompting.retrieval import CorpusIndex, build_index, corpus_files
from medqa_pipeline.storage.digests import DigestCache, digest_of
from medqa_pipeline.storage.items import read_items
from medqa_pipeline.storage.parquet import read_columns, write_rows
from medqa_pipeline.storage.run import Run


class _UsableExamples(CachedResult):
    @property
    def table(self) -> Path:
        return self.folder / "examples.parquet"

    @property
    def count(self) -> int:
        return int(self.facts["examples"])

    @property
    def left_out(self) -> str:
        """How many were left out, and why."""
        return str(self.facts["left_out"])


class Examples:
    """The examples for `shots`: a benchmark of their own, less those that would give away an item of `scored`."""

    def __init__(self, scored: BenchmarkData) -> None:
        self._scored, self._run = scored, scored.run

    @cached_property
    def data(self) -> BenchmarkData:
        if (stated := self._scored.benchmark.pool_settings()) is None:
            raise ConfigError(
                f"`shots` needs examples, and {self._scored.name} has none\n"
                f"  Set benchmarks.{self._scored.name}.examples to a table of other questions, or to a split's name."
            )
        return BenchmarkData(self._run, *stated)

    @cached_property
    def _usable(self) -> _UsableExamples:
        own, scored = self.data, self._scored
        by = scored.benchmark.examples_by
        return _UsableExamples.of(
            scored.folder / "usable", self._run.run_id, _write_usable, own.items, own.images, scored.items, by
        )

    def prepare(self) -> StepResult:
        """Run the step `examples`."""
        self._scored.catch_up()
        for step in (self.data.take_snapshot, self.data.validate_items, self.data.prepare_images):
            if error := step().error:
                raise InputError(f"its examples: {error.removesuffix(NOT_ASKED).rstrip()}")
        usable = self._usable
        if usable.left_out and usable.run_id == self._run.run_id:
            progress.notice(
                f"{self._scored.name}: {usable.count:,} examples can be used; of the others, {usable.left_out}."
            )
        return StepResult(usable.facts | {"source": self.data.reader.source}, version=self.data.snapshot_digest)

    def version_if_current(self) -> str | None:
        return self.data.snapshot_if_current()

    def catch_up(self) -> None:
        if self._run.asks:
            catch_up(self._run, self._scored.keys.examples, Examples(self._scored).version_if_current, self.prepare)

    def pool(self, settings: ModelSettings) -> Pool:
        usable, benchmark = self._usable, self._scored.benchmark
        if usable.count < settings.shots:
            others = f"; of the others, {usable.left_out}" if usable.left_out else ""
            raise InputError(
                f"`shots` is {settings.shots}, and {usable.count} of the examples can be used{others}\n"
                f"  Lower `shots`, or point benchmarks.{benchmark.name}.examples at more questions."
            )
        files = usable.table, self.data.images.table
        return Pool(*files, settings.shots, settings.seed, benchmark.examples_fixed, benchmark.examples_by)


def _write_usable(out: Path, pool: Items, images: Images, scored: Items, by: str | None) -> Findings:
    candidates = list(read_items(pool.table, with_strata=by is not None))
    shared = leaking_examples(candidates, read_items(scored.table))
    left_out = {item_id: f"share {what} with what is scored" for item_id, what in shared.items()}
    for item_id, has_images in zip(*read_columns(images.askable, "item_id", "has_images"), strict=True):
        if not has_images:
            left_out.setdefault(item_id, "lack their image")
    for item in candidates:
        if isinstance(item.key, RubricKey | LabelsKey):
            left_out[item.item_id] = "have a rubric or labels, and no answer to show"
    kept = {item.question: item for item in candidates if item.item_id not in left_out}
    rows = (
        question._asdict() | {"key": _written_key(item), "group": by and item.strata.get(by)}
        for question, item in kept.items()
    )
    count = write_rows(out / "examples.parquet", SCHEMA, rows)
    reasons = ", ".join(f"{number:,} {reason}" for reason, number in Counter(left_out.values()).items())
    return Findings({"examples": count, "left_out": reasons})


def _written_key(item: Item) -> str:
    key = item.key
    return (
        f"{key.text} {key.unit}" if isinstance(key, NumberKey) and key.unit and key.unit not in key.text else key.text
    )


class Corpus:
    """The text that a model retrieves from. All models with that corpus share its index."""

    def __init__(self, run: Run, place: str, encoding: str | None) -> None:
        self._run, self._place, self._encoding = run, place, encoding
        self._folder, self.key = run.data.corpus(place), asset_keys.of_corpus(place)

    @cached_property
    def _hashes(self) -> dict[Path, str]:
        digests = DigestCache(self._folder / "digests.json")
        try:
            hashes = {path: digests.sha256(str(path)) for path in corpus_files(Path(self._place))}
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}\n  Check `corpus`.") from None
        digests.save()
        return hashes

    @property
    def digest(self) -> str:
        """Of its files as they are now, and of any encoding that is stated."""
        return digest_of([*self._hashes.values(), *filter(None, [self._encoding])])

    def refuse_keys_of(self, scored: BenchmarkData) -> None:
        """Refuse a corpus that has the benchmark's own file, whose keys or rubrics a search would find first."""
        snapshot = scored.snapshot
        own = {snapshot.files[name] for name in snapshot.data_files}
        if path := next((path for path, sha256 in self._hashes.items() if sha256 in own), None):
            raise InputError(
                f"its corpus has {path}, which holds the keys of {scored.name}\n  Move it out of the corpus."
            )

    @cached_property
    def _indexed(self) -> CachedResult:
        return CachedResult.of(
            self._folder / "index", self._run.run_id, _write_index, self._place, self.digest, self._encoding
        )

    @property
    def index(self) -> CorpusIndex:
        return CorpusIndex(self._indexed.folder / "index", self.digest)

    def build_index(self) -> StepResult:
        """Run the step `corpus`."""
        return StepResult(self._indexed.facts, version=self.digest)

    def catch_up(self) -> None:
        if self._run.asks:
            catch_up(self._run, self.key, lambda: self.digest, self.build_index)


def _write_index(out: Path, place: str, digest: str, encoding: str | None) -> Findings:
    files = corpus_files(Path(place))
    (out / "index").mkdir()
    with progress.task(f"Indexing {Path(place).name}", len(files)) as advance:
        passages = build_index(files, out / "index", advance, encoding)
    if not passages:
        raise InputError(f"{place} holds no text\n  Point `corpus` at text or JSON Lines files.")
    return Findings({"files": len(files), "passages": passages, "source": place, "digest": digest})
