"""Refusing a bundle that would hold a file which a private benchmark reads, or a copy of one of its questions.

A benchmark's files travel whole, and examples and retrieved passages travel inside requests. A file is recognised by
its hash, which finds copies, and by its path or its sheets, which find other versions of it.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path, PurePath
from typing import NamedTuple

from medqa_pipeline.benchmarks import Benchmark, benchmark_for
from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.config.settings import Config
from medqa_pipeline.config.values import HUB_PREFIX
from medqa_pipeline.core.errors import ConfigError, MedqaError
from medqa_pipeline.core.items import Question, RubricKey
from medqa_pipeline.core.text import strings_in
from medqa_pipeline.inputs.snapshot import LocalSource, Snapshot, local_path
from medqa_pipeline.inputs.workbooks import sheets_of
from medqa_pipeline.prompting.retrieval import corpus_files
from medqa_pipeline.review.entries import stored_filled_rows
from medqa_pipeline.storage import events
from medqa_pipeline.storage.digests import file_sha256
from medqa_pipeline.storage.history import POOL_SUFFIX
from medqa_pipeline.storage.run import Run
from medqa_pipeline.storage.store import Store

_INDEXED_WORDS = 8
# A shorter text may be a stock phrase ("What is the most likely diagnosis?"), so it counts only with its options.
_DISTINCTIVE_BYTES = 60


class UsedFile(NamedTuple):
    """A file behind a bundle. `place` is its real path or its address on the Hub, where that is known."""

    name: str
    sha256: str | None
    place: str | None
    other_sheets: frozenset[str] = frozenset()


@dataclass
class PrivateFiles:
    """What one private benchmark reads, or has read. A place may be a folder, and then stands for all that is in it."""

    name: str
    hashes: set[str] = field(default_factory=set)
    places: set[str] = field(default_factory=set)
    sheets: set[str] = field(default_factory=set)
    versions: list[tuple[Benchmark, Snapshot]] = field(default_factory=list)
    """Its last snapshot, and its files as they are now."""

    def includes(self, file: UsedFile) -> bool:
        if file.sha256 in self.hashes or self.sheets & file.other_sheets:
            return True
        return file.place is not None and not self.places.isdisjoint([file.place, *_folders_of(file.place)])


def files_of_private(name: str, config: Config, run: Run, scratch: Store) -> PrivateFiles:
    """Collect every stored snapshot of the benchmark and of its examples, and the files that its section names today."""
    found, history = PrivateFiles(name), run.history
    taken = [event for own in (name, name + POOL_SUFFIX) for event in history.benchmark(own).snapshots]
    snapshots = []
    for event in taken:
        reader = _reader(event)
        found.sheets.update(filter(None, [reader.settings.sheet]))
        if event.digest:
            snapshot = Snapshot.load(run.data, run.store(name), event.digest)
            snapshots.append((reader.settings.for_reading(), snapshot))
            found.hashes.update(snapshot.files.values())
            if not reader.is_pool:
                found.versions = [(reader, snapshot)]
            # A workbook that has lost the private sheet is safe again, so its sheets decide, and not its path.
            if not reader.settings.sheet:
                found.places.update(_place(reader.source, file) for file in snapshot.data_files)
    if name in config.benchmarks:
        benchmark = benchmark_for(name, config.benchmarks[name])
        pool = benchmark.pool_settings() if benchmark.settings.examples else None
        readers = [benchmark, *([benchmark_for(*pool)] if pool else [])]
    else:
        readers = [_reader(event) for event in history.benchmark(name).snapshots[-1:]]
    for reader in readers:
        found.sheets.update(filter(None, [reader.settings.sheet]))
        known = [snapshot for settings, snapshot in snapshots if settings == reader.settings.for_reading()]
        _add_source(found, reader, known, scratch)
    return found


def _add_source(found: PrivateFiles, reader: Benchmark, known: list[Snapshot], scratch: Store) -> None:
    """Add the files that a run would read now. Where they cannot be told, add the whole source."""
    if not reader.source.startswith(HUB_PREFIX):
        with suppress(MedqaError, OSError, RecursionError):
            source = LocalSource(local_path(reader.source), scratch)
            names = reader.data_files(source.listing(), source.single_file is not None)
            found.places.update(_place(reader.source, name) for name in names)
            now = Snapshot(scratch, None, names, source.fetch(names, f"{reader.name}: checking its files"))
            found.hashes.update(now.files.values())
            if not any(now.files.items() <= snapshot.files.items() for snapshot in known):
                found.versions += [] if reader.is_pool else [(reader, now)]
                root = reader.settings.image_root or reader.source
                linked = {_place(root, name) for name in reader.linked_files(now)}
                found.places |= linked
                found.hashes.update(file_sha256(path) for path in linked if Path(path).is_file())
            return
    elif known:
        found.places.update(_place(reader.source, name) for name in known[-1].data_files)
        return
    found.places.update(_place(place) for place in (reader.source, reader.settings.image_root) if place)


def snapshot_files(run: Run, name: str, digest: str) -> Iterator[UsedFile]:
    """Yield the files of a benchmark's snapshot, with where they were read from."""
    snapshot = Snapshot.load(run.data, run.store(name), digest)
    if event := run.history.benchmark(name).snapshot_of(digest):
        reader, tables = _reader(event), set(snapshot.data_files)
        for file, sha256 in snapshot.files.items():
            root = reader.source if file in tables else reader.settings.image_root or reader.source
            sheets = _other_sheets(snapshot, file, reader.settings.sheet) if file in tables else frozenset[str]()
            yield UsedFile(file, sha256, _place(root, file), sheets)


def files_in_requests(run: Run, asked: events.ModelAsked, shots: int, corpus: str | None) -> Iterator[UsedFile]:
    """Yield the files that a model's examples, retrieved passages or recorded replies come from."""
    yield from (UsedFile(name, sha256, None) for _, name, sha256 in asked.files)
    if shots:
        pool = run.history.benchmark(asked.benchmark + POOL_SUFFIX)
        for taken in filter(None, [pool.last_snapshot, pool.snapshot_of(str(asked.pool))]):
            yield from snapshot_files(run, taken.benchmark, taken.digest) if taken.digest else ()
    if corpus:
        yield UsedFile(PurePath(corpus).name, None, _place(corpus))
        with suppress(MedqaError):
            yield from (
                UsedFile(path.name, file_sha256(path), _place(str(path))) for path in corpus_files(Path(corpus))
            )


def refuse_shared(private: Iterable[PrivateFiles], used: Mapping[str, list[UsedFile]]) -> None:
    """Raise ConfigError if a private benchmark reads any of the files behind the bundle's benchmarks."""
    for own in private:
        for name, files in used.items():
            if shared := next(filter(own.includes, files), None):
                raise ConfigError(
                    f"{name} reads {shared.name}, which holds the questions of the private {own.name}\n"
                    f"  No bundle was written. Save what {name} needs in a file of its own, and run it again.\n"
                    "  Or choose others with --benchmark or --model, or add --include-private."
                )


def refuse_quoted(
    private: Iterable[PrivateFiles], public: Iterable[Question], texts: Iterator[tuple[str, str]]
) -> None:
    """Raise ConfigError if any text quotes a private question. `texts` pairs where each stands with the text."""
    if (first := next(texts, None)) is None:
        return
    index = QuestionIndex()
    for own in private:
        for version in own.versions:
            for question in questions_in(*version):
                index.add(own.name, question)
    for question in public:
        index.allow(question)
    for place, text in chain([first], texts):
        if name := index.quoted_in(text):
            raise ConfigError(
                f"there is a question of the private {name} in {place}\n"
                "  No bundle was written. Take the question out, and run again.\n"
                "  Or choose others with --benchmark or --model, or add --include-private."
            )


def refuse_shared_verdicts(run: Run, read: events.CorrectionsRead, private: Iterable[str]) -> None:
    """Raise ConfigError for a reviewed row that names no benchmark, if a private one reads its file too."""
    for name in private:
        is_shared = any(event.name == read.name for event in run.history.benchmark(name).corrections)
        entries = stored_filled_rows(run.store(read.benchmark), read.entries) if is_shared and read.entries else []
        if unnamed := [entry.place for entry in entries if not entry["benchmark"]]:
            raise ConfigError(
                f"{read.name}, {unnamed[0]}, names no benchmark, and may be about the private {name}\n"
                "  No bundle was written. Fill in the column Benchmark, and run `medqa publish`."
            )


def _reader(event: events.SnapshotTaken) -> Benchmark:
    return benchmark_for(event.benchmark, BenchmarkSettings.model_validate(event.settings))


def _place(source: str, name: str = "") -> str:
    """Return the real path or Hub address of a source, or of its file `name`."""
    if source.startswith(HUB_PREFIX):
        # The path inside the repository is left out: names in a snapshot start from wherever the source points.
        repository = "/".join(re.sub(r"@[^/]*", "", source.removeprefix(HUB_PREFIX)).split("/")[:2]).lower()
        return f"hub:/{repository}/{PurePath(name).name}".rstrip("/")
    path = local_path(source)
    is_file = path.is_file() or (path.suffix and not path.exists())
    return os.path.realpath((path.parent if is_file and name else path) / name)


def _folders_of(place: str) -> Iterator[str]:
    while place := place.rpartition("/")[0]:
        yield place


def _other_sheets(snapshot: Snapshot, name: str, own: str | None) -> frozenset[str]:
    if not is_workbook(name):
        return frozenset()
    with sheets_of(snapshot.path(name), name) as sheets:
        return frozenset(sheets) - {own} if len(sheets) > 1 else frozenset()


class _Wanted(NamedTuple):
    """A question is present if all of its `parts` are."""

    benchmark: str
    parts: tuple[str, ...]


class QuestionIndex:
    """Finds questions in a text, whatever their case and spacing.

    It is indexed by first words, so a search is linear.
    """

    def __init__(self) -> None:
        self._by_length: dict[int, dict[tuple[str, ...], set[_Wanted]]] = defaultdict(lambda: defaultdict(set))
        self._public: set[_Wanted] = set()

    def add(self, benchmark: str, question: Question) -> None:
        words = _words(max(question.context, question.text, *(turn.content for turn in question.turns), key=len))
        parts = [_joined(words)]
        if len(parts[0].encode()) < _DISTINCTIVE_BYTES:
            if not (words and question.options):
                return
            parts += [_joined(_words(option)) for option in question.options]
        start = tuple(words[:_INDEXED_WORDS])
        self._by_length[len(start)][start].add(_Wanted(benchmark, tuple(parts)))

    def allow(self, question: Question) -> None:
        """Stop looking for what a public benchmark also asks."""
        texts = [*question.earlier_texts, question.context, question.text, *question.options]
        self._public.update(self._search("\n".join(texts)))

    def quoted_in(self, text: str) -> str | None:
        """Return the name of a private benchmark that the text quotes."""
        return min((found.benchmark for found in self._search(text) if found not in self._public), default=None)

    def _search(self, text: str) -> Iterator[_Wanted]:
        words = _words(text)
        whole = _joined(words)
        for length, index in self._by_length.items():
            for start in filter(index.__contains__, zip(*(words[n:] for n in range(length)), strict=False)):
                yield from (wanted for wanted in index[start] if all(part in whole for part in wanted.parts))


def questions_in(reader: Benchmark, snapshot: Snapshot) -> Iterator[Question]:
    """Yield its questions, and each earlier turn and criterion as one: a conversation's last turn may be just "Yes".

    Rows that cannot be read are skipped, since the benchmark may never have passed its checks.
    """
    with suppress(MedqaError):
        contents = reader.read(snapshot)
        for row in contents.rows:
            with suppress(RowError, KeyError, TypeError, AttributeError):
                item = contents.item(row)
                if reader.keeps(item):
                    yield item.question
                    criteria = [one.text for one in item.key.criteria] if isinstance(item.key, RubricKey) else []
                    for text in (*item.question.earlier_texts, *criteria):
                        yield Question(text, (), item.question.language)


def rows_in(reader: Benchmark, snapshot: Snapshot) -> Iterator[str]:
    """Yield the text of every row of a user's table, with the columns, rows and sheets that are not asked."""
    if workbooks := [name for name in snapshot.data_files if is_workbook(name)]:
        for name in workbooks:
            with sheets_of(snapshot.path(name), name) as sheets:
                for rows in sheets.values():
                    yield from ("\n".join(strings_in(cells)) for _, cells in rows())
    elif not reader.hub:
        yield from ("\n".join(strings_in(dict(row.cells))) for row in reader.read(snapshot).rows)


def is_workbook(name: str) -> bool:
    return name.lower().endswith((".xlsx", ".xlsm"))


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _joined(words: Iterable[str]) -> str:
    return f" {' '.join(words)} "
