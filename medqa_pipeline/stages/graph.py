"""The stages, in the order in which a question passes through them. The assets and the lineage come from this list.

A stage's functions never call another stage's. Each parameter names what it is given: a result of this stage or of one
before it, or one of the `GIVEN` values. A function with the parameter `out` writes its result into that folder, and is
cached under its other arguments and the package's code.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.config.recorded import RecordedSettings
from medqa_pipeline.core import asset_keys
from medqa_pipeline.core.steps import StepResult
from medqa_pipeline.stages import (
    ask,
    corpus,
    corrections,
    drift,
    examples,
    figures,
    images,
    items,
    judge,
    publish,
    recorded,
    replies,
    report,
    requests,
    scores,
    snapshot,
    source,
)


class Per(IntEnum):
    """What a result is of. A function that names a finer result than its own is given `Each` of them."""

    STUDY = 0
    BENCHMARK = 1
    MODEL = 2
    PART = 3
    """Some of a model's draws. Nights are scored in parts, so that a new night leaves the old ones alone."""


GIVEN = {
    Per.STUDY: (
        "run",
        "seed",
        "nightly",
        "max_items",
        "shard",
        "lineage",
        "configured",
        "sections",
        "extra_roots",
        "copy",
        "looks",
    ),
    Per.BENCHMARK: ("name", "benchmark", "reader", "store", "watched"),
    Per.MODEL: ("model", "settings", "judge_name", "judge_settings", "example_source", "asks"),
    Per.PART: ("part",),
}


@dataclass(frozen=True, eq=False)
class Stage:
    """`results` are worked out whenever something needs them, and never fetch a source or ask a model unless `steps` do.

    `steps` are what materializing the asset does. `checks` gives, by suite, an asset check's name and description;
    `recheck` evaluates them on what is stored, and without it they cannot be run on their own.
    `observe` gives the version of the files outside the graph that it is made from.
    `needs` names a setting without which a benchmark has no such asset.
    """

    name: str
    per: Per
    after: tuple[str, ...]
    description: str
    table: str | None
    results: Mapping[Per, tuple[Callable[..., Any], ...]]
    steps: tuple[Callable[..., StepResult | None], ...]
    version: Callable[..., Any]
    checks: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    recheck: Callable[..., StepResult] | None = None
    observe: Callable[..., str] | None = None
    applies: Callable[[BenchmarkSettings, ModelSettings], bool] = lambda benchmark, model: True
    needs: str = ""

    def key(self, benchmark: str = "", model: str = "") -> str:
        """Its asset's key."""
        names = {Per.STUDY: [self.name], Per.BENCHMARK: [benchmark, self.name]}
        return asset_keys.key_of(*names.get(self.per, [benchmark, self.name, model]))


SNAPSHOT = Stage(
    "snapshot",
    Per.BENCHMARK,
    after=(),
    description="The benchmark's files at one revision. One row is a file and its SHA-256.",
    table="files",
    results={Per.BENCHMARK: (snapshot.snapshot,)},
    steps=(snapshot.take,),
    version=snapshot.version,
    recheck=snapshot.recheck,
    observe=source.of_benchmark,
    checks={"snapshot": ("hashes", "The files match every digest that the source or the configuration states.")},
)
ITEMS = Stage(
    "items",
    Per.BENCHMARK,
    after=("snapshot",),
    description="The validated questions. One row is a question in one language.",
    table="items",
    results={Per.BENCHMARK: (items.loaded, items.items)},
    steps=(items.record,),
    version=items.version,
    checks={
        "rows": ("row_expectations", "Each row of the source can be read as a question."),
        "items": ("item_expectations", "The items meet the benchmark's expectations: ids, options, keys and counts."),
    },
)
IMAGES = Stage(
    "images",
    Per.BENCHMARK,
    after=("items",),
    description="The images, stored by hash and decoded once. One row is an image that items need.",
    table="images",
    results={Per.BENCHMARK: (images.missing, images.images)},
    steps=(images.search, images.show),
    version=images.version,
    checks={"images": ("images_usable", "Every image that an item needs is there, and can be decoded.")},
)
CORPUS = Stage(
    "corpus",
    Per.MODEL,
    after=(),
    description="A search index of the corpus. One row is a passage.",
    table=None,
    results={Per.MODEL: (corpus.corpus, corpus.indexed)},
    steps=(corpus.show,),
    version=corpus.version,
    recheck=corpus.show,
    observe=source.of_corpus,
    checks={"corpus": ("indexed", "The corpus holds text, and has been indexed.")},
    applies=lambda benchmark, model: model.retrieves_from is not None,
)
_ANSWERED = {"replies": ("answered", "Every selected request has a reply.")}
REPLIES = Stage(
    "replies",
    Per.MODEL,
    after=("items", "images", "corpus"),
    description="What the model said, from the archive. One row is a request and its reply.",
    table="scores",
    results={
        Per.BENCHMARK: (examples.key_kinds,),
        Per.MODEL: (
            *(examples.template, examples.misfit, replies.conditions, replies.circular, replies.shaping),
            *(examples.usable, examples.pool),
            *(requests.provider, requests.prompter, requests.planned, requests.setup, ask.draws, ask.wanted),
            *(replies.asked, replies.plan, replies.parts, replies.shared, replies.main_replies),
        ),
        Per.PART: (replies.held, replies.replies),
    },
    steps=(
        *(ask.record_plan, ask.begin),
        *(examples.say_what_is_left_out, requests.say_if_samples_are_alike, requests.say_why_again),
        *(ask.ask, ask.finish),
    ),
    version=replies.version,
    checks=_ANSWERED,
    recheck=replies.recheck,
    applies=lambda benchmark, model: not isinstance(model, RecordedSettings),
)
RECORDED = Stage(
    "replies",
    Per.MODEL,
    after=("items", "images"),
    description="What the model said, from the files that another tool saved. One row is a reply.",
    table="scores",
    results={Per.MODEL: (recorded.files, recorded.matched), Per.PART: (recorded.replies,)},
    steps=(recorded.store_files, recorded.show),
    version=replies.version,
    checks=_ANSWERED,
    recheck=recorded.recheck,
    observe=source.of_recorded,
    applies=lambda benchmark, model: isinstance(model, RecordedSettings),
)
JUDGEMENTS = Stage(
    "judgements",
    Per.MODEL,
    after=("replies",),
    description="What the judge said of open answers and unread replies. One row is a request to the judge.",
    table=None,
    results={Per.MODEL: (judge.cases, judge.judge, judge.judge_planned, scores.verdicts)},
    steps=(judge.record_plan, judge.ask),
    version=scores.verdicts_version,
    applies=lambda benchmark, model: benchmark.judge is not None,
)
SCORES = Stage(
    "scores",
    Per.BENCHMARK,
    after=("items", "images", "replies", "judgements"),
    description="Every reply, read and graded. One row is an item put to a model, with its one outcome.",
    table="scores",
    results={
        Per.PART: (scores.scores, figures.figures),
        Per.MODEL: (figures.Scored,),
        Per.BENCHMARK: (figures.main_scores, figures.plain, figures.controls, figures.comparisons),
    },
    steps=(figures.show,),
    version=figures.version,
)
CORRECTIONS = Stage(
    "corrections",
    Per.BENCHMARK,
    after=("scores",),
    description="What reviewers decided, and the figures that follow. One row is a verdict on a key or a reply.",
    table="corrections",
    results={Per.BENCHMARK: (corrections.workbook, corrections.corrected)},
    steps=(corrections.show,),
    version=corrections.version,
    recheck=corrections.show,
    observe=corrections.observe,
    checks={"corrections": ("verdicts_apply", "Every verdict can be read, and its question is as it was reviewed.")},
    needs="corrections",
)
DRIFT = Stage(
    "drift",
    Per.BENCHMARK,
    after=("scores",),
    description="Whether a model still answers as it did. One row is a night's verdict.",
    table="drift",
    results={Per.MODEL: (drift.tonight,)},
    steps=(drift.record, drift.show),
    recheck=drift.show,
    version=drift.version,
    checks={"drift": ("no_drift", "No model has a drift that is neither accepted nor followed by a stable night.")},
)
METRICS = Stage(
    "metrics",
    Per.STUDY,
    after=("scores", "corrections", "drift"),
    description="The DuckDB file with all that is stored. One row of `metrics` is a figure, with its interval.",
    table="metrics",
    results={Per.BENCHMARK: (publish.standing, publish.Results), Per.STUDY: (publish.contents,)},
    steps=(publish.publish,),
    version=publish.version,
)
REPORT = Stage(
    "report",
    Per.STUDY,
    after=("metrics",),
    description="One HTML file with the leaderboard, the comparisons and an item browser.",
    table=None,
    results={Per.STUDY: (report.published, report.page)},
    steps=(report.place,),
    version=report.version,
    checks={"run": ("nothing_failed", "No step of the run that these results come from failed.")},
)
STAGES = (SNAPSHOT, ITEMS, IMAGES, CORPUS, REPLIES, RECORDED, JUDGEMENTS, SCORES, CORRECTIONS, DRIFT, METRICS, REPORT)
