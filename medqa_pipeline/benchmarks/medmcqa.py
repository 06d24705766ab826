"""MedMCQA: questions of India's postgraduate medical entrance exams.

Ankit Pal, Logesh Kumar Umapathi and Malaikannan Sankarasubbu, "MedMCQA", CHIL 2022. The paper reports accuracy.
"""

from typing import Any, ClassVar

from medqa_pipeline.benchmarks import expectations
from medqa_pipeline.benchmarks.expectations import Expectations
from medqa_pipeline.benchmarks.table import Table
from medqa_pipeline.benchmarks.table.rows import TableRows
from medqa_pipeline.inputs.snapshot import Snapshot


class MedMcqa(Table):
    hub = "openlifescienceai/medmcqa"
    title = "MedMCQA"
    # The test split's keys are not public.
    known_splits = ("train", "validation")
    default_splits = ("validation",)
    example_split = "train"
    defaults: ClassVar = {"columns": {"answer": "cop"}, "strata": ["subject_name"]}

    def defaults_for(self, rows: TableRows) -> dict[str, Any]:
        """`cop` runs from 0 on the Hub, and from 1 in the authors' own train.json and dev.json."""
        found = rows.survey.values.get("cop", set())
        original = "4" in found or all(name.endswith(("train.json", "dev.json")) for name in rows.files)
        return self.defaults | {"index_base": int(original and "0" not in found)}

    def item_expectations(self, snapshot: Snapshot) -> Expectations:
        return [expectations.option_count(4, 4)]
