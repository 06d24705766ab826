"""The base class of benchmarks. A benchmark depends on its name and settings alone, and holds no state."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from medqa_pipeline.benchmarks.expectations import Expectations, total
from medqa_pipeline.config import BenchmarkSettings
from medqa_pipeline.config.benchmarks import ExamSettings, examples_are_a_table
from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.core.items import Item
from medqa_pipeline.core.prompts import Condition
from medqa_pipeline.core.scores import Reporting
from medqa_pipeline.core.steps import Check
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.prompting.templates import Template, ranked, template_for
from medqa_pipeline.storage.history import POOL_SUFFIX

TABLE_SETTINGS = {
    "columns",
    "answer_type",
    "index_base",
    "language",
    "strata",
    "image_root",
    "image_pattern",
    "encoding",
    "sheet",
}


@dataclass(slots=True)
class SourceRow:
    """A record as its file holds it. `number` is its line in a text file, else its place among the records."""

    file: str
    number: int
    cells: dict[str, Any]


class RowError(Exception):
    """This row cannot become an item. The message says why, and what to do."""


@dataclass
class Contents:
    """A snapshot's rows, and the function that makes an item of one or raises RowError.

    `columns` says which columns play each role, and `notes` are checks of the files as a whole. `counts` and
    `key_texts` fill up as items are made; the latter lists the rows whose key has a label and a text that is no
    option's.
    """

    rows: Iterable[SourceRow]
    item: Callable[[SourceRow], Item]
    columns: dict[str, list[str]]
    notes: Sequence[Check] = ()
    counts: dict[str, int] = field(default_factory=dict)
    key_texts: Sequence[tuple[SourceRow, str]] = ()


class Benchmark(ABC):
    hub: ClassVar[str | None] = None
    hub_revision: ClassVar[str | None] = None
    """The commit that is read unless `source` names another. Default: the latest."""
    title: str | None = None
    prompt: ClassVar[str] = "letter-v1"
    reporting: Reporting = Reporting()
    default_exam: ClassVar[ExamSettings | None] = None
    private_by_default: ClassVar[bool] = False
    known_splits: ClassVar[Sequence[str]] = ("test",)
    default_splits: ClassVar[Sequence[str]] = ("test",)
    known_subsets: ClassVar[Sequence[str]] = ()
    own_settings: ClassVar[set[str]] = set()
    """Those of TABLE_SETTINGS that apply."""
    reuses_ids: ClassVar[bool] = False
    """Whether one id on two different questions is a warning, and not an error."""
    names_images_by_hash: ClassVar[bool] = False
    example_split: ClassVar[str | None] = None
    """The split that examples for `shots` come from, unless the settings name others."""
    examples_fixed: bool = False
    """Whether they are the paper's own, to be shown in their file's order."""
    examples_by: str | None = None
    """A stratum on which the paper's examples agree with the question."""

    def __init__(self, name: str, settings: BenchmarkSettings) -> None:
        self.name, self.settings = name, settings
        self.splits = self._among("splits", settings.splits, self.known_splits) or list(self.default_splits)
        self.subsets = self._among("subsets", settings.subsets, self.known_subsets) or list(self.known_subsets)
        if foreign := sorted(settings.model_fields_set & (TABLE_SETTINGS - self.own_settings)):
            raise ConfigError(f"benchmarks.{name}.{foreign[0]} means nothing to this format\n  Remove it.")
        if settings.source is None and self.hub is None:
            raise ConfigError(f"benchmarks.{name}.source is missing\n  Name the file that holds the questions.")
        self.source = settings.source or "@".join(filter(None, (f"hf://datasets/{self.hub}", self.hub_revision)))
        self.private = self.private_by_default if settings.private is None else settings.private
        self.display_name = settings.display_name or self.title or name
        self.exam = settings.exam or self.default_exam
        self.is_pool = name.endswith(POOL_SUFFIX)
        if settings.examples not in (None, self.example_split):
            self.examples_fixed, self.examples_by = False, None

    @property
    def cache_key(self) -> object:
        return [self.name, self.settings]

    @property
    def named_strata(self) -> list[str] | None:
        """The strata that may be shown if it is private. None if the format chooses them all."""
        return None

    def pool_settings(self) -> tuple[str, BenchmarkSettings] | None:
        """Return the name and settings of its examples: a benchmark of their own, fetched and checked like any other."""
        examples, stated = self.settings.examples or self.example_split, self.settings.for_reading()
        if examples is None:
            return None
        if examples_are_a_table(examples):
            kept = TABLE_SETTINGS - {"sheet", "encoding"}
            own: dict[str, Any] = {"format": "table", "source": examples}
        else:
            self._among("examples", [examples], self.known_splits)
            kept = set(stated) - {"sha256", "expectations", "annulled"}
            own = {"format": self.settings.format or self.name, "splits": [examples]}
        stated = {name: value for name, value in stated.items() if name in kept}
        return self.name + POOL_SUFFIX, BenchmarkSettings.model_validate(stated | own)

    def _among(self, setting: str, chosen: list[str] | None, known: Sequence[str]) -> list[str]:
        if unknown := [value for value in chosen or () if value not in known]:
            remedy = f"Choose among {', '.join(known)}." if known else "This format has none: remove the setting."
            raise ConfigError(f"benchmarks.{self.name}.{setting}: {unknown[0]} is unknown\n  {remedy}")
        return [value for value in known if value in (chosen or ())]

    def stated_template(self, own: str | dict[str, str] | None) -> Template | None:
        """Return the prompt that a model's section names as its `own`, or else the one in the benchmark's section."""
        if stated := own or self.settings.prompt:
            return template_for(stated)
        return ranked(template_for(self.prompt), self.settings.ranked) if self.settings.ranked else None

    def conditions(self, has_images: bool) -> list[Condition]:
        """Return the conditions that it is asked under by default."""
        return ["with_image" if has_images else "without_image"]

    @abstractmethod
    def data_files(self, listing: list[str], single: bool) -> list[str]:
        """Return the files that the selection needs, images aside. `single` is true if the source names one file."""

    def stated_digests(self, snapshot: Snapshot) -> tuple[str, dict[str, str]] | None:
        """Return the name of the source's own checksum file, and its hashes of the files that are needed."""
        return None

    def linked_files(self, snapshot: Snapshot) -> Iterable[str]:
        """Return the image files that the rows name, as paths inside the snapshot."""
        return ()

    @abstractmethod
    def read(self, snapshot: Snapshot) -> Contents: ...

    def store_images(self, snapshot: Snapshot) -> None:
        """Store the images that lie inside a table or a zip file, by reading every row."""
        contents = self.read(snapshot)
        for row in contents.rows:
            contents.item(row)

    def keeps(self, item: Item) -> bool:
        # A published training set has rows without a key or an option, which its users cannot mend and do not need.
        if self.is_pool and self.hub and not (item.key.text and all(item.question.options)):
            return False
        return self.settings.languages is None or item.question.language in self.settings.languages

    def row_expectations(self) -> Expectations:
        """Return what the rows must satisfy, as the files hold them."""
        return []

    def item_expectations(self, snapshot: Snapshot) -> Expectations:
        """Return what this benchmark's items must satisfy, beyond what all must."""
        return []

    def published_total(self, count: int) -> Expectations:
        """Expect this many items in the whole test set on the Hub.

        Another total may be a new release, so it only warns.
        """
        whole = (
            self.splits == ["test"]
            and not self.settings.languages
            and self.source.partition("@")[0].endswith(f"/{self.hub}")
        )
        return [total(count, f"{self.title} as published", blocks=False)] if whole else []

    def image_notes(self, snapshot: Snapshot) -> dict[str, dict[str, Any]]:
        """Return, by hash, what the source says of an image that helps to find it."""
        return {}
