"""The cached figures that follow from scores: a model's metrics, and a benchmark's comparisons."""

from functools import lru_cache
from pathlib import Path

from medqa_pipeline.analysis import draws, exams, slices
from medqa_pipeline.analysis.comparisons import comparison_rows, gap_rows, item_stats
from medqa_pipeline.analysis.metrics import metric_rows
from medqa_pipeline.config.benchmarks import ExamSettings
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.scores import Reporting
from medqa_pipeline.core.steps import Findings
from medqa_pipeline.core.tables.figures import COMPARISONS, GAPS, METRICS
from medqa_pipeline.inputs.limits import STRATUM_VALUES
from medqa_pipeline.pipeline.cache import CachedResult
from medqa_pipeline.pipeline.scores import Scores
from medqa_pipeline.pipeline.snapshots import Items
from medqa_pipeline.storage.parquet import read_table, schema_of, write_rows, write_table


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

    @property
    def gaps(self) -> Path:
        """Their `p_adjusted` allows only for the other gaps in the same stratum."""
        return self.folder / "gaps.parquet"

    @property
    def gap_strata(self) -> int:
        return int(self.facts["gap_strata"])


def write_metrics(out: Path, reporting: Reporting, exam: ExamSettings | None, items: Items, scores: Scores) -> Findings:
    table = read_table(scores.table, draws.SCORE_COLUMNS)
    # The part that has the main draw holds the model's samples and nothing else.
    samples = len(scores.draws) if MAIN_DRAW in scores.draws else 1
    rows = list(metric_rows(sliced_items(items.table), table, reporting, samples))
    if exam and MAIN_DRAW in scores.draws:
        rows += exams.exam_rows(
            exam, read_table(items.table, exams.ITEM_COLUMNS), read_table(scores.table, exams.SCORE_COLUMNS)
        )
    write_rows(out / "metrics.parquet", schema_of(METRICS, ["benchmark", "model"]), rows)
    return Findings()


def write_comparisons(
    out: Path,
    items: Items,
    scores: list[tuple[str, Scores]],
    plain: dict[str, str],
    controls: list[str],
    named_strata: list[str] | None,
) -> Findings:
    """Write a benchmark's comparisons, gaps and item statistics.

    `plain` maps each model under a protocol to the model without it. `controls` have no vote on suspect keys.
    """
    sliced, tables = (
        sliced_items(items.table),
        {name: read_table(own.table, draws.SIDE_COLUMNS) for name, own in scores},
    )
    stats = item_stats(sliced, {model: table for model, table in tables.items() if model not in controls}, plain)
    item_ids = read_table(items.table, ["item_id"])["item_id"]
    write_table(out / "item_stats.parquet", stats.append_column("item_id", item_ids))
    sides = draws.sides_of(sliced, tables)
    rows, gaps = comparison_rows(sliced, sides, plain), gap_rows(sliced, sides, named_strata)
    write_rows(out / "comparisons.parquet", schema_of(COMPARISONS, ["benchmark"]), rows)
    write_rows(out / "gaps.parquet", schema_of(GAPS, ["benchmark"]), gaps)
    return Findings({"comparisons": len(rows), "gap_strata": len({gap["stratum"] for gap in gaps})})


@lru_cache(maxsize=1)
def sliced_items(table: Path) -> slices.Items:
    return slices.Items(read_table(table, slices.ITEM_COLUMNS), STRATUM_VALUES)
