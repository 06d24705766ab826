"""What every benchmark states."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from medqa_pipeline.benchmarks.expectations import Expectation
from medqa_pipeline.config import BenchmarkSettings
from medqa_pipeline.core.checks import Check
from medqa_pipeline.core.errors import ConfigError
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


@dataclass(slots=True)
class Item:
    """A question in one language, with its key. `answer` holds letters if there are options, else text.

    `images` holds hashes; `absent_images` names the files that the row asks for and the snapshot lacks.
    """

    item_id: str
    source_id: str
    language: str
    question: str
    answer: str
    options: list[str] = field(default_factory=list)
    answer_numeric: float | None = None
    answer_unit: str | None = None
    tolerance: float | None = None
    image_required: bool = False
    images: list[str] = field(default_factory=list)
    absent_images: list[str] = field(default_factory=list)
    pair_id: str | None = None
    strata: dict[str, str] = field(default_factory=dict)


class RowError(Exception):
    """This row cannot become an item. The message says why, and what to do."""


class Benchmark(ABC):
    hub: ClassVar[str | None] = None
    prompt: ClassVar[str] = "letter-v1"
    reporting: ClassVar[Reporting] = Reporting()
    private_by_default: ClassVar[bool] = False
    known_splits: ClassVar[Sequence[str]] = ()
    default_splits: ClassVar[Sequence[str]] = ("test",)
    known_subsets: ClassVar[Sequence[str]] = ()
    own_settings: ClassVar[set[str]] = set()
    """Those of TABLE_SETTINGS that apply."""
    column_kinds: ClassVar[dict[str, Sequence[str]]] = {}
    """The kinds of value (see `kind_of`) that each column of a raw row may hold."""
    reuses_ids: ClassVar[bool] = False
    """Whether one id on two different questions is a blemish, and not a fault."""
    names_images_by_hash: ClassVar[bool] = False

    def __init__(self, name: str, settings: BenchmarkSettings) -> None:
        self.name, self.settings = name, settings
        self.notes: list[Check] = []
        """Warnings that reading raises about the files as a whole."""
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
    def rows(self, snapshot: Snapshot) -> Iterator[Row]: ...

    def row_facts(self, row: Row) -> dict[str, Any]:
        """The values that `row_expectations` speak of."""
        return {}

    def row_expectations(self) -> list[Expectation]:
        return []

    @abstractmethod
    def item(self, row: Row, snapshot: Snapshot) -> Item:
        """Raises RowError if the row holds no question that can be read."""

    def item_expectations(self, snapshot: Snapshot) -> list[Expectation]:
        """What this benchmark's items must satisfy beyond what all must."""
        return []

    def image_notes(self, snapshot: Snapshot) -> dict[str, dict[str, Any]]:
        """By hash, what the source says of an image that helps to find it."""
        return {}

    @abstractmethod
    def conditions(self, has_images: bool) -> list[Condition]:
        """The benchmark's own protocol."""

    def note(self, name: str, message: str) -> None:
        check = Check("rows", name, "warning", False, message)
        if check not in self.notes:
            self.notes.append(check)
