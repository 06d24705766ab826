"""The kinds of event in the history. Each is stored as its fields, with its `kind`; a new field needs a default."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

Written = dict[str, Any]
"""A section of the configuration, as it was written."""


@dataclass(frozen=True, kw_only=True)
class Event:
    kind: ClassVar[str]
    at: str = field(default="", compare=False)


@dataclass(frozen=True, kw_only=True)
class RunStarted(Event):
    kind = "run"
    run_id: str
    label: str | None
    limit: int | None


@dataclass(frozen=True, kw_only=True)
class StepEnded(Event):
    kind = "step"
    run_id: str
    asset: str
    digest: str = ""
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class Published(Event):
    """`private` names the benchmarks that were published as private."""

    kind = "published"
    run_id: str
    digest: str
    private: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class ModelStopped(Event):
    """The model is not tried again in this run."""

    kind = "stop"
    run_id: str
    model: str
    shard: int
    error: str


@dataclass(frozen=True, kw_only=True)
class DefaultRejected(Event):
    """The server rejected a default of ours. `asker` is the fingerprint of the model as it is configured."""

    kind = "default"
    asker: str
    instead: dict[str, Any]
    error: str


@dataclass(frozen=True, kw_only=True)
class FunctionSeen(Event):
    """A function in a file was first seen. Replies that were stored without its file's hash count for `file_hash`."""

    kind = "function"
    shelf: str
    revision: str | None
    file_hash: str | None


@dataclass(frozen=True, kw_only=True)
class SnapshotTaken(Event):
    kind = "snapshot"
    benchmark: str
    settings: Written
    digest: str | None
    error: str | None
    checks: list[dict[str, Any]]
    forgotten: bool = False


@dataclass(frozen=True, kw_only=True)
class ItemsChecked(Event):
    kind = "items"
    benchmark: str
    settings: Written
    snapshot: str
    error: str | None
    checks: list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class CorrectionsRead(Event):
    """`workbook` is the hash of the file `name`, and `entries` that of its filled rows on this benchmark, as JSON.

    Both are stored, and the tables need only the second. Without a `name`, the benchmark no longer has corrections.
    """

    kind = "corrections"
    benchmark: str
    name: str | None = None
    workbook: str | None = None
    entries: str | None = None
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class ModelEvent(Event):
    benchmark: str
    model: str


@dataclass(frozen=True, kw_only=True)
class ModelAsked(ModelEvent):
    """What was asked of whom: `plan` names the stored requests, and `shelf` where their replies lie.

    `shaping` is a digest of the settings that the requests depend on. The first release stored neither it nor a plan,
    and kept the judge here.
    """

    kind = "model"
    settings: Written
    revision: str | None = None
    corpus: str | None = None
    files: list[list[str]] = field(default_factory=list)
    forgotten: bool = False
    shaping: str | None = None
    plan: str | None = None
    shelf: str = ""
    setup: str = ""
    judge: dict[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class JudgeAsked(ModelEvent):
    kind = "judge"
    judge: str
    settings: Written
    shaping: str
    plan: str
    shelf: str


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
    setup: str
    label: str
    baseline: str
    draws: list[str]
    panel: str


@dataclass(frozen=True, kw_only=True)
class NightJudged(ModelEvent):
    """`figures` holds the other columns of the table `drift`. On the disk they stand beside the fields."""

    kind = "verdict"
    draw: str
    setup: str
    verdict: str
    evidence: str
    run_id: str = field(compare=False)
    figures: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class NightAccepted(ModelEvent):
    kind = "baseline"
    setup: str
    draw: str


KINDS: dict[str, type[Event]] = {
    kind.kind: kind for kind in (*Event.__subclasses__(), *ModelEvent.__subclasses__()) if kind is not ModelEvent
}
