"""A benchmark's items: the snapshot's rows, read as questions with keys, and validated."""

from pathlib import Path

from medqa_pipeline.benchmarks import Benchmark
from medqa_pipeline.benchmarks.loading import load_items
from medqa_pipeline.benchmarks.validation import release_frames
from medqa_pipeline.core.checks import Check
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.steps import Findings
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.pipeline.cache import CachedResult
from medqa_pipeline.prompting.fitting import KeyKinds, kinds_of
from medqa_pipeline.storage.items import read_items
from medqa_pipeline.storage.store import Store

_MANY_ITEMS = 50_000


class Items(CachedResult):
    """If one of its `checks` blocks, it has no table."""

    @property
    def table(self) -> Path:
        return self.folder / "items.parquet"

    @property
    def count(self) -> int:
        return int(self.facts["items"])

    @property
    def has_images(self) -> bool:
        return bool(self.facts["with_image"])

    @property
    def key_kinds(self) -> KeyKinds:
        return KeyKinds(**self.facts["key_kinds"])

    @property
    def source_columns(self) -> dict[str, list[str]]:
        """By role, the source's columns that play it."""
        return dict(self.facts.get("columns", {}))


def write_items(out: Path, store: Store, reader: Benchmark, snapshot: str) -> Findings:
    taken = Snapshot.load(store.data, store, snapshot)
    for name in taken.data_files:
        taken.path(name)  # A damaged copy is no fault of the rows, and must not be cached as one.
    try:
        found = load_items(reader, taken, out)
    except UnicodeEncodeError as error:
        passage = error.object[max(0, error.start - 40) : error.start].encode(errors="replace").decode()
        return _unreadable(f'the text after "{passage}" holds half a character\n  Correct its \\u escape.')
    except RecursionError:
        return _unreadable(
            "a cell holds lists or mappings that are nested hundreds deep\n  Correct it, or remove its column."
        )
    except InputError as error:
        return _unreadable(str(error))
    finally:
        store.digests.save()
    if any(check.blocks for check in found.checks):
        return found
    if found.facts["items"] > _MANY_ITEMS:
        release_frames()
    kinds = kinds_of(item.key for item in read_items(out / "items.parquet"))
    return Findings(found.facts | {"key_kinds": kinds._asdict()}, found.checks)


def _unreadable(fault: str) -> Findings:
    return Findings(checks=[Check("rows", "files_readable", "error", False, fault)])
