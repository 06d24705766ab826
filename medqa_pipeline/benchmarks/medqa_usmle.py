"""MedQA: United States licensing exam questions with four options. Jin and colleagues, 2020."""

from typing import ClassVar

from medqa_pipeline.benchmarks import expectations
from medqa_pipeline.benchmarks.expectations import Expectations
from medqa_pipeline.benchmarks.table import Table
from medqa_pipeline.inputs.snapshot import Snapshot


class MedQaUsmle(Table):
    hub = "GBaker/MedQA-USMLE-4-options"
    known_splits = ("train", "test")
    defaults: ClassVar = {"columns": {"answer": "answer_idx"}, "strata": ["meta_info"]}

    def item_expectations(self, snapshot: Snapshot) -> Expectations:
        return [expectations.option_count(4, 5)]
