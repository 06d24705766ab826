"""What every step is given, and what steps hand to one another."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from medqa_pipeline.benchmarks import Benchmark
from medqa_pipeline.config import Config, ModelSettings
from medqa_pipeline.core.checks import Check
from medqa_pipeline.core.prompts import Condition
from medqa_pipeline.prompting.templates import Template, template_for
from medqa_pipeline.storage.digests import DigestCache
from medqa_pipeline.storage.history import History
from medqa_pipeline.storage.manifests import Manifest, code_version
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.store import Store


def pipeline_version() -> str:
    """The code that decides what derived files hold."""
    return code_version(".")


def scorer_version() -> str:
    return code_version("grading", "analysis")


class Run:
    """One run, as one process sees it. `label` is set on a nightly run."""

    def __init__(self, config: Config, run_id: str, limit: int | None = None, label: str | None = None) -> None:
        self.config, self.run_id, self.limit, self.label = config, run_id, limit, label
        self.data = DataFolder.at(config.data_dir)
        self.history = History(self.data)
        self.interrupted = threading.Event()
        self.images_of: dict[str, Manifest] = {}
        """By items folder: looking at every image once is enough for a run."""
        self._stores: dict[str, Store] = {}

    @classmethod
    @contextmanager
    def outside_dagster(cls, config: Config, limit: int | None = None) -> Iterator["Run"]:
        """For the commands that ask no model and publish nothing."""
        run = cls(config, "", limit)
        run.data.prepare()
        try:
            yield run
        finally:
            run.history.close()

    def problems(self) -> list[str]:
        """What has failed in this run so far, in any process."""
        latest = {event["asset"]: event["error"] for event in self.history.events("step", run_id=self.run_id)}
        return [f"{asset}: {error}" for asset, error in latest.items() if error]

    def store(self, benchmark: str) -> Store:
        if benchmark not in self._stores:
            self._stores[benchmark] = Store(self.data, DigestCache(self.data.benchmark(benchmark) / "digests.json"))
        return self._stores[benchmark]


@dataclass(frozen=True)
class Validated:
    """A benchmark whose items passed validation, with what is known of its images."""

    benchmark: Benchmark
    snapshot: str
    items: Manifest
    images: Manifest

    @property
    def name(self) -> str:
        return self.benchmark.name


@dataclass(frozen=True)
class Model:
    """A model's settings, and what was found when it was last asked: its weights, its corpus, its recorded files."""

    name: str
    settings: ModelSettings
    revision: str | None = None
    corpus: str | None = None
    files: list[list[str]] = field(default_factory=list)


@dataclass(frozen=True)
class Evaluation:
    """One model on one benchmark."""

    validated: Validated
    model: Model
    judge: Model | None = None

    @property
    def about(self) -> dict[str, Any]:
        """How history events name it."""
        return {"benchmark": self.validated.name, "model": self.model.name}

    @property
    def conditions(self) -> list[Condition]:
        settings, benchmark = self.model.settings, self.validated.benchmark
        stated = settings.conditions or list(settings.files) or benchmark.settings.conditions
        return sorted(set(stated or benchmark.conditions(self.validated.items.facts["with_image"] > 0)))

    @property
    def template(self) -> Template:
        settings, benchmark = self.model.settings, self.validated.benchmark
        by_method = "continuation-v1" if settings.method == "likelihood" else None
        return template_for(settings.prompt or by_method or benchmark.settings.prompt or benchmark.prompt)


@dataclass(frozen=True)
class Scored:
    evaluation: Evaluation
    replies: Manifest
    scores: Manifest
    metrics: Manifest


@dataclass(frozen=True)
class Results:
    """All that is published of one benchmark. With an `error` it is blocked, and the rest is its last good state."""

    name: str
    checks: list[tuple[str | None, Check]]
    error: str | None = None
    validated: Validated | None = None
    scored: list[Scored] = field(default_factory=list)
    comparisons: Manifest | None = None
