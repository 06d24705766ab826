"""MedXpertQA: specialty board questions, as text with ten options (`text`) or with images and five (`mm`).

Yuxin Zuo and colleagues, "MedXpertQA: Benchmarking Expert-Level Medical Reasoning and Understanding", ICML 2025.
The paper reports accuracy for each subset, and within it for reasoning and understanding.
"""

import re
from collections.abc import Iterator
from posixpath import dirname, join
from typing import ClassVar

from medqa_pipeline.benchmarks import expectations
from medqa_pipeline.benchmarks.base import SourceRow
from medqa_pipeline.benchmarks.expectations import Expectations
from medqa_pipeline.benchmarks.table import Table, files
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.inputs.tables import text_of

_QUESTIONS = {"text": 2450, "mm": 2000}


class MedXpertQa(Table):
    hub = "TsinghuaC3I/MedXpertQA"
    title = "MedXpertQA"
    known_splits = ("dev", "test")
    known_subsets = tuple(_QUESTIONS)
    example_split, examples_by = "dev", "subset"
    defaults: ClassVar = {
        "columns": {"answer": "label"},
        "answer_type": "letter",
        "strata": ["subset", "subset_and_type", "question_type", "medical_task", "body_system"],
    }

    def choose_files(self, tables: list[str]) -> list[str]:
        """The Hub has Text/test.jsonl. The authors' repository has the test set as medxpertqa_text_input.jsonl."""
        chosen = []
        for subset in self.subsets:
            own = [name for name in tables if re.search(rf"(?<![a-z]){subset}(?![a-z])", name.lower())]
            if not own:
                raise InputError(f"{self.source} has no file of the subset {subset}\n  Choose others in `subsets`.")
            whole = [name for name in own if "sampled" not in name]
            chosen += files.choose(self.source, whole or own, self.splits, None)
        return chosen

    def image_folders(self, file: str) -> list[str]:
        return [""] if self.settings.image_root else [join(dirname(file), "images"), "images", dirname(file)]

    def tidy(self, snapshot: Snapshot, rows: Iterator[SourceRow]) -> Iterator[SourceRow]:
        for row in rows:
            subset = "mm" if row.cells.get("images") else "text"
            if subset in self.subsets:
                row.cells["subset"] = subset
                row.cells["subset_and_type"] = f"{subset}: {text_of(row.cells.get('question_type'))}"
                yield row

    def item_expectations(self, snapshot: Snapshot) -> Expectations:
        return [expectations.option_count(5, 10), *self.published_total(sum(map(_QUESTIONS.__getitem__, self.subsets)))]
