"""The cached figures that follow from scores: a model's metrics, and a benchmark's comparisons."""

from functools import lru_cache
from pathlib import Path

from medqa_pipeline.analysis import exams, outcomes
from medqa_pipeline.analysis.comparisons import comparison_rows
from medqa_pipeline.analysis.item_stats import item_stats
from medqa_pipeline.analysis.metrics import metric_rows
from medqa_pipeline.analysis.sides import COLUMNS, sides_of
from medqa_pipeline.benchmarks import Benchmark
from medqa_pipeline.config.marks import ExamSettings
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.steps import Findings
from medqa_pipeline.core.tables.figures import COMPARISONS, METRICS
from medqa_pipeline.inputs.limits import STRATUM_VALUES
from medqa_pipeline.pipeline.cache import CachedResult
from medqa_pipeline.pipeline.items import Items
from medqa_pipeline.pipeline.scores import Scores
from medqa_pipeline.storage.parquet import read_table, write_rows, write_table
from medqa_pipeline.storage.schemas import schema_of


class Metrics(CachedResult):
    @property
    def table(self) -> Path:
        return self.folder / "metrics.parquet"


class Comparisons(CachedResult):
    @property
    def table(self) -> Path:
        return self.folder / "comparisons.parquet"

    @property
    def item_stats(self) -> Path:
        return self.folder / "item_stats.parquet"


def write_metrics(out: Path, reader: Benchmark, exam: ExamSettings | None, items: Items, scores: Scores) -> Findings:
    table = read_table(scores.table, outcomes.SCORE_COLUMNS)
    # The part that has the main draw holds the model's samples and nothing else.
    samples = len(scores.draws) if MAIN_DRAW in scores.draws else 1
    rows = list(metric_rows(sliced_items(items.table), table, reader.reporting, samples))
    if exam and MAIN_DRAW in scores.draws:
        rows += exams.exam_rows(
            exam, read_table(items.table, exams.ITEM_COLUMNS), read_table(scores.table, exams.SCORE_COLUMNS)
        )
    write_rows(out / "metrics.parquet", schema_of(METRICS, ["benchmark", "model"]), rows)
    return Findings({})


def write_comparisons(
    out: Path, items: Items, scores: list[tuple[str, Scores]], plain: dict[str, str], controls: list[str]
) -> Findings:
    """`plain` names the plain self of each model under a protocol. `controls` have no vote on suspect keys."""
    sides = sides_of({model: read_table(own.table, COLUMNS) for model, own in scores})
    voters = {(model, condition): side for (model, condition), side in sides.items() if model not in controls}
    stats = item_stats(sliced_items(items.table), voters, plain)
    item_ids = read_table(items.table, ["item_id"])["item_id"]
    write_table(out / "item_stats.parquet", stats.append_column("item_id", item_ids))
    rows = comparison_rows(sliced_items(items.table), sides, plain)
    return Findings(
        {"comparisons": write_rows(out / "comparisons.parquet", schema_of(COMPARISONS, ["benchmark"]), rows)}
    )


@lru_cache(maxsize=1)
def sliced_items(table: Path) -> outcomes.Items:
    return outcomes.Items(read_table(table, outcomes.ITEM_COLUMNS), STRATUM_VALUES)
