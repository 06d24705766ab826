"""The kinds of event in the history. Each is stored as its fields, with its `kind`; a new field needs a default."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.replies import ModelIdentity
from medqa_pipeline.core.steps import Check
from medqa_pipeline.storage.journal import Record

Written = dict[str, Any]
"""A section of the configuration, as it was written."""
KINDS: dict[str, type["Event"]] = {}


@dataclass(frozen=True, kw_only=True)
class Event:
    """`number` is its place in the history, which alone decides what is latest. `at` is only shown.

    One that is `merged` came in a bundle. It is published, and decides nothing about what this study asks.
    """

    kind: ClassVar[str]
    number: int = field(default=0, compare=False)
    at: str = field(default="", compare=False)
    merged: bool = False

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls


@dataclass(frozen=True, kw_only=True)
class RunEvent(Event):
    run_id: str


@dataclass(frozen=True, kw_only=True)
class RunStarted(RunEvent):
    kind = "run"
    label: str | None
    limit: int | None


@dataclass(frozen=True, kw_only=True)
class StepEnded(RunEvent):
    kind = "step"
    asset: str
    version: str = ""
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class ModelStopped(RunEvent):
    """The model is not tried again in this run: on `benchmark`, or without one on any."""

    kind = "stop"
    benchmark: str | None
    model: str
    shard: int
    error: str


@dataclass(frozen=True, kw_only=True)
class Published(RunEvent):
    kind = "published"


@dataclass(frozen=True, kw_only=True)
class RunClosed(RunEvent):
    """Nothing is left to do for the run: what it stored is published, and the webhook has been called."""

    kind = "closed"


@dataclass(frozen=True, kw_only=True)
class DefaultRejected(Event):
    """The server rejected a default of ours. `settings_hash` is that of the model as it is configured."""

    kind = "default"
    settings_hash: str
    instead: dict[str, Any]
    error: str
    run_id: str = ""


@dataclass(frozen=True, kw_only=True)
class FunctionAdopted(Event):
    """Replies of this function that were stored without its file's hash count for the file with `file_hash`."""

    kind = "function"
    archive_folder: str
    revision: str | None
    file_hash: str


@dataclass(frozen=True, kw_only=True)
class BenchmarkEvent(Event):
    benchmark: str


@dataclass(frozen=True, kw_only=True)
class SnapshotTaken(BenchmarkEvent):
    kind = "snapshot"
    settings: Written
    digest: str | None
    error: str | None
    checks: list[Check]


@dataclass(frozen=True, kw_only=True)
class ItemsChecked(BenchmarkEvent):
    kind = "items"
    settings: Written
    snapshot: str
    error: str | None
    checks: list[Check]


@dataclass(frozen=True, kw_only=True)
class ImagesFound(BenchmarkEvent):
    """`medqa images` added to the store."""

    kind = "images"
    count: int


@dataclass(frozen=True, kw_only=True)
class CorrectionsRead(BenchmarkEvent):
    """`workbook` is the hash of the file `name`, and `entries` that of its filled rows on this benchmark, as JSON.

    Both are stored, and the tables need only the second. Without a `name`, the study no longer has a workbook for it.
    """

    kind = "corrections"
    name: str | None = None
    workbook: str | None = None
    entries: str | None = None
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class PrivacySet(BenchmarkEvent):
    kind = "privacy"
    private: bool


@dataclass(frozen=True, kw_only=True)
class Forgotten(BenchmarkEvent):
    """The benchmark, or `model` on it, is not published until it is run again or this is `undone`."""

    kind = "forget"
    model: str | None = None
    undone: bool = False


@dataclass(frozen=True, kw_only=True)
class Renamed(BenchmarkEvent):
    """All that is stored of the benchmark, or of `model` on it, now goes by `new_name`."""

    kind = "rename"
    model: str | None = None
    new_name: str


@dataclass(frozen=True, kw_only=True)
class ModelEvent(BenchmarkEvent):
    model: str


class Wording(NamedTuple):
    """A prompt's name, and its words for a question with options and for one without."""

    name: str
    choice: str
    open: str


class RecordedFile(NamedTuple):
    condition: str
    name: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class ModelAsked(ModelEvent):
    """What was asked of whom. `plan` names the stored requests; a recorded model has `files` instead.

    `root` is where the data folder lay, so that the paths in `settings` can be recognised after a move. It is None
    where that is unknown. `corpus` is the corpus's digest, and `pool` that of the snapshot of `examples`.
    """

    kind = "model"
    settings: Written
    root: str | None = None
    wording: Wording | None = None
    examples: str | None = None
    identity: ModelIdentity | None = None
    plan: str | None = None
    revision: str | None = None
    corpus: str | None = None
    pool: str | None = None
    files: list[RecordedFile] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class JudgeAsked(ModelEvent):
    """Requests to a judge about the model's replies in `draws`. `prompt` is the name of the judge's prompt.

    Each `plan` adds to the earlier ones of the same `identity` and draws.
    """

    kind = "judge"
    judge: str
    settings: Written
    root: str | None = None
    identity: ModelIdentity
    plan: str
    draws: list[str] = field(default_factory=lambda: [MAIN_DRAW])
    prompt: str = "default"


@dataclass(frozen=True, kw_only=True)
class Selected(ModelEvent):
    """The sample that nights complete, unless the run `open_in` was cut short while it asked."""

    kind = "selection"
    limit: int | None
    seed: int
    open_in: str | None = None


@dataclass(frozen=True, kw_only=True)
class PanelDrawn(ModelEvent):
    kind = "panel"
    digest: str
    item_ids: list[str]


@dataclass(frozen=True, kw_only=True)
class NightBegun(ModelEvent):
    kind = "night"
    identity: ModelIdentity
    label: str
    baseline: str
    draws: list[str]
    panel: str


@dataclass(frozen=True, kw_only=True)
class NightJudged(ModelEvent):
    """`figures` holds the other columns of the table `drift`."""

    kind = "verdict"
    label: str
    identity: ModelIdentity
    verdict: str
    evidence: str
    run_id: str = field(compare=False)
    figures: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class NightAccepted(ModelEvent):
    kind = "baseline"
    identity: ModelIdentity
    label: str


def record_of(event: Event) -> Record:
    fields = {
        name: value._asdict() if isinstance(value, ModelIdentity | Wording) else value
        for name, value in vars(event).items()
    }
    if isinstance(event, ModelAsked):
        fields["files"] = [list(file) for file in event.files]
    return {"kind": event.kind, **fields}


def event_of(record: Record) -> Event:
    fields = {name: value for name, value in record.items() if name != "kind"}
    if fields.get("identity"):
        fields["identity"] = ModelIdentity(**fields["identity"])
    if fields.get("wording"):
        fields["wording"] = Wording(**fields["wording"])
    if "files" in fields:
        fields["files"] = [RecordedFile(*file) for file in fields["files"]]
    if "checks" in fields:
        fields["checks"] = [Check(**check) for check in fields["checks"]]
    return KINDS[record["kind"]](**fields)
