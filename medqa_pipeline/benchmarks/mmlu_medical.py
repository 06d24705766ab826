"""The six medical subjects of MMLU.

Dan Hendrycks and colleagues, "Measuring Massive Multitask Language Understanding", ICLR 2021.
The paper reports accuracy, after the subject's five questions of the dev split.
"""

from pathlib import PurePosixPath
from typing import ClassVar

from medqa_pipeline.benchmarks import expectations
from medqa_pipeline.benchmarks.base import SourceRow
from medqa_pipeline.benchmarks.expectations import Expectations
from medqa_pipeline.benchmarks.table import Table
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import Item
from medqa_pipeline.inputs.snapshot import Snapshot


class MmluMedical(Table):
    hub = "cais/mmlu"
    title = "MMLU (medical)"
    example_split, examples_fixed, examples_by = "dev", True, "subject"
    known_splits = ("dev", "validation", "test")
    known_subsets = (
        "anatomy",
        "clinical_knowledge",
        "college_biology",
        "college_medicine",
        "medical_genetics",
        "professional_medicine",
    )
    defaults: ClassVar = {"index_base": 0, "strata": ["subject"]}

    def choose_files(self, tables: list[str]) -> list[str]:
        files = []
        for start in (f"{subject}/{split}-" for subject in self.subsets for split in self.splits):
            if not (found := [name for name in tables if name.startswith(start) and name.endswith(".parquet")]):
                raise InputError(f"{self.source} lacks {start}*.parquet\n  Fetch it, or choose others in `subsets`.")
            files += found
        return files

    def amend(self, item: Item, row: SourceRow) -> Item:
        if folder := PurePosixPath(row.file).parent.name:
            item.strata.setdefault("subject", folder)
        return item

    def item_expectations(self, snapshot: Snapshot) -> Expectations:
        return [expectations.option_count(4, 4)]
