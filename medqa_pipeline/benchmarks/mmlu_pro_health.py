"""The health questions of MMLU-Pro, with up to ten options.

Yubo Wang and colleagues, "MMLU-Pro: A More Robust and Challenging Multi-Task Language Understanding Benchmark",
NeurIPS 2024. The paper reports accuracy, after the category's five questions of the validation split.
"""

from collections.abc import Iterator
from typing import ClassVar

from medqa_pipeline.benchmarks import expectations
from medqa_pipeline.benchmarks.base import SourceRow
from medqa_pipeline.benchmarks.expectations import Expectations
from medqa_pipeline.benchmarks.table import Table
from medqa_pipeline.inputs.snapshot import Snapshot


class MmluProHealth(Table):
    hub = "TIGER-Lab/MMLU-Pro"
    title = "MMLU-Pro (health)"
    known_splits = ("validation", "test")
    example_split, examples_fixed = "validation", True
    defaults: ClassVar = {"columns": {"answer": "answer"}, "answer_type": "letter", "strata": ["src"]}

    def tidy(self, snapshot: Snapshot, rows: Iterator[SourceRow]) -> Iterator[SourceRow]:
        for row in (row for row in rows if row.cells.get("category") == "health"):
            # Some releases fill the options up to ten.
            while isinstance(options := row.cells.get("options"), list) and options[-1:] == ["N/A"]:
                options.pop()
            yield row

    def row_expectations(self) -> Expectations:
        return [expectations.column_type("question", "str"), expectations.column_type("answer", "str")]

    def item_expectations(self, snapshot: Snapshot) -> Expectations:
        return [expectations.option_count(2, 10), *self.published_total(818)]
