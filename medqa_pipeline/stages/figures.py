"""The figures: each model's metrics, the comparisons between a benchmark's models, and what they say of each item."""

from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from pathlib import Path

from medqa_pipeline.analysis import outcomes
from medqa_pipeline.analysis.comparisons import comparison_rows
from medqa_pipeline.analysis.item_stats import item_stats
from medqa_pipeline.analysis.metrics import metric_rows
from medqa_pipeline.analysis.sides import COLUMNS, sides_of
from medqa_pipeline.benchmarks import Benchmark
from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.core.prompts import MAIN_DRAW, Condition
from medqa_pipeline.core.steps import Each, StepResult, Version
from medqa_pipeline.core.tables.figures import COMPARISONS, METRICS
from medqa_pipeline.inputs.limits import STRATUM_VALUES
from medqa_pipeline.prompting.templates import Template
from medqa_pipeline.results.queries import ranked
from medqa_pipeline.storage.digests import code_version, digest_of
from medqa_pipeline.storage.events import ModelAsked
from medqa_pipeline.storage.manifests import Made, Manifest
from medqa_pipeline.storage.parquet import read_table, write_rows, write_table
from medqa_pipeline.storage.schemas import schema_of


def figures(out: Path, reader: Benchmark, items: Manifest, scores: Manifest) -> Made:
    table = read_table(scores.file("scores"), outcomes.SCORE_COLUMNS)
    # The part that has the main draw holds the model's samples and nothing else.
    samples = len(scores.facts["draws"]) if MAIN_DRAW in scores.facts["draws"] else 1
    rows = list(metric_rows(_items(items.file("items")), table, reader.reporting, samples))
    write_rows(out / "metrics.parquet", schema_of(METRICS, ["benchmark", "model"]), rows)
    pooled = (MAIN_DRAW, "all", "all", "accuracy")
    return Made(
        {"headlines": [row for row in rows if itemgetter("draw", "language", "slice", "metric")(row) == pooled]}
    )


@dataclass(frozen=True)
class Scored:
    """All that is published of one model on one benchmark. The last three are by part."""

    settings: ModelSettings
    template: Template
    conditions: list[Condition]
    asked: ModelAsked | None
    replies: Each[Manifest]
    scores: Each[Manifest]
    figures: Each[Manifest]


def main_scores(scored: Each[Scored]) -> dict[str, Manifest]:
    return {model: one.scores[MAIN_DRAW] for model, one in scored.items()}


def plain(scored: Each[Scored]) -> dict[str, str]:
    """The plain self of each model under a protocol."""
    return {model: one.settings.base_model(model) for model, one in scored.items() if one.settings.protocol}


def controls(scored: Each[Scored]) -> list[str]:
    return [model for model, one in scored.items() if one.settings.control]


def comparisons(
    out: Path, items: Manifest, main_scores: dict[str, Manifest], plain: dict[str, str], controls: list[str]
) -> Made:
    sides = sides_of({model: read_table(scores.file("scores"), COLUMNS) for model, scores in main_scores.items()})
    voters = {(model, condition): side for (model, condition), side in sides.items() if model not in controls}
    stats = item_stats(_items(items.file("items")), voters, plain)
    item_ids = read_table(items.file("items"), ["item_id"])["item_id"]
    write_table(out / "item_stats.parquet", stats.append_column("item_id", item_ids))
    rows = comparison_rows(_items(items.file("items")), sides, plain)
    return Made({"comparisons": write_rows(out / "comparisons.parquet", schema_of(COMPARISONS, ["benchmark"]), rows)})


def show(scored: Each[Scored]) -> StepResult:
    board = [
        {"model": model} | row for model, one in scored.items() for row in one.figures[MAIN_DRAW].facts["headlines"]
    ]
    count = sum(part.facts["scores"] for one in scored.values() for part in one.scores.values())
    errors = "\n".join(f"{model}: {error}" for model, error in scored.errors.items())
    return StepResult(
        {"leaderboard": ranked(board, "condition"), "scores": count, "scorer_version": code_version()},
        error=errors or None,
    )


def version(scored: Each[Scored]) -> Version:
    parts = [(model, part) for model, one in scored.items() for part in one.scores.values()]
    last = max((part for _, part in parts), key=lambda part: part.made_at, default=None)
    return Version(digest_of([(model, part.digest) for model, part in parts]), last.run_id if last else None)


@lru_cache(maxsize=1)
def _items(path: Path) -> outcomes.Items:
    return outcomes.Items(read_table(path, outcomes.ITEM_COLUMNS), STRATUM_VALUES)
