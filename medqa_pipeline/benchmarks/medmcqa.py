"""MedMCQA: Indian medical entrance exam questions. Pal, Umapathi and Sankarasubbu, 2022."""

from typing import ClassVar

from medqa_pipeline.benchmarks import expectations
from medqa_pipeline.benchmarks.expectations import Expectations
from medqa_pipeline.benchmarks.table import Table
from medqa_pipeline.inputs.snapshot import Snapshot


class MedMcqa(Table):
    hub = "openlifescienceai/medmcqa"
    # The test split's keys are not public.
    known_splits = ("train", "validation")
    default_splits = ("validation",)
    defaults: ClassVar = {"columns": {"answer": "cop"}, "index_base": 0, "strata": ["subject_name"]}

    def item_expectations(self, snapshot: Snapshot) -> Expectations:
        return [expectations.option_count(4, 4)]
