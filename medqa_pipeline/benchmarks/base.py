"""What every benchmark states. A benchmark depends on its name and settings alone, and remembers nothing."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from medqa_pipeline.benchmarks.expectations import Expectations
from medqa_pipeline.config import BenchmarkSettings
from medqa_pipeline.core.checks import Check
from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.core.items import Item
from medqa_pipeline.core.prompts import Condition
from medqa_pipeline.core.reporting import Reporting
from medqa_pipeline.inputs.snapshot import Snapshot

TABLE_SETTINGS = {"columns", "answer_type", "index_base", "language", "strata", "image_root", "encoding", "sheet"}


@dataclass(slots=True)
class Row:
    """A record as its file holds it. `number` is its line in a text file, else its place among the records."""

    file: str
    number: int
    cells: dict[str, Any]


class RowError(Exception):
    """This row cannot become an item. The message says why, and what to do."""


@dataclass
class Contents:
    """A snapshot's rows, the way to make an item of one or raise RowError, and any `notes` on the files as a whole."""

    rows: Iterable[Row]
    item: Callable[[Row], Item]
    notes: Sequence[Check] = ()


class Benchmark(ABC):
    hub: ClassVar[str | None] = None
    prompt: ClassVar[str] = "letter-v1"
    reporting: ClassVar[Reporting] = Reporting()
    private_by_default: ClassVar[bool] = False
    known_splits: ClassVar[Sequence[str]] = ("test",)
    default_splits: ClassVar[Sequence[str]] = ("test",)
    known_subsets: ClassVar[Sequence[str]] = ()
    own_settings: ClassVar[set[str]] = set()
    """Those of TABLE_SETTINGS that apply."""
    reuses_ids: ClassVar[bool] = False
    """Whether one id on two different questions is a blemish, and not a fault."""
    names_images_by_hash: ClassVar[bool] = False

    def __init__(self, name: str, settings: BenchmarkSettings) -> None:
        self.name, self.settings = name, settings
        self.splits = self._among("splits", settings.splits, self.known_splits) or list(self.default_splits)
        self.subsets = self._among("subsets", settings.subsets, self.known_subsets) or list(self.known_subsets)
        if foreign := sorted(settings.model_fields_set & (TABLE_SETTINGS - self.own_settings)):
            raise ConfigError(f"benchmarks.{name}.{foreign[0]} means nothing to this format\n  Remove it.")
        if settings.source is None and self.hub is None:
            raise ConfigError(f"benchmarks.{name}.source is missing\n  Name the file that holds the questions.")
        self.source = settings.source or f"hf://datasets/{self.hub}"
        self.private = self.private_by_default if settings.private is None else settings.private

    def _among(self, setting: str, chosen: list[str] | None, known: Sequence[str]) -> list[str]:
        if unknown := [value for value in chosen or () if value not in known]:
            remedy = f"Choose among {', '.join(known)}." if known else "This format has none: remove the setting."
            raise ConfigError(f"benchmarks.{self.name}.{setting}: {unknown[0]} is unknown\n  {remedy}")
        return [value for value in known if value in (chosen or ())]

    def conditions(self, has_images: bool) -> list[Condition]:
        """The benchmark's own protocol."""
        return ["with_image" if has_images else "without_image"]

    @abstractmethod
    def data_files(self, listing: list[str], single: bool) -> list[str]:
        """The files that the selection needs, images aside. `single` says that the source names one file."""

    def stated_digests(self, snapshot: Snapshot) -> tuple[str, dict[str, str]] | None:
        """The name of the source's own list of digests, and what it says of the files that the selection needs."""
        return None

    def linked_files(self, snapshot: Snapshot) -> Iterable[str]:
        """The image files that the rows name, as paths inside the snapshot."""
        return ()

    @abstractmethod
    def read(self, snapshot: Snapshot) -> Contents: ...

    def store_images(self, snapshot: Snapshot) -> None:
        """Images that lie inside a table or an archive are stored as its rows are read."""
        contents = self.read(snapshot)
        for row in contents.rows:
            contents.item(row)

    def rows(self, snapshot: Snapshot) -> list[Row]:
        self.store_images(snapshot)
        return []

    def row_expectations(self) -> Expectations:
        """What the rows must satisfy, as the files hold them."""
        return []

    def item_expectations(self, snapshot: Snapshot) -> Expectations:
        """What this benchmark's items must satisfy beyond what all must."""
        return []

    def image_notes(self, snapshot: Snapshot) -> dict[str, dict[str, Any]]:
        """By hash, what the source says of an image that helps to find it."""
        return {}
