"""PathVQA: yes/no and open questions on pathology images from textbooks and a digital library.

Xuehai He and colleagues, "PathVQA: 30000+ Questions for Medical Visual Question Answering", 2020.
The paper reports accuracy on the yes/no questions, and exact match and token F1 on the others.
"""

from typing import ClassVar

from medqa_pipeline.benchmarks import expectations
from medqa_pipeline.benchmarks.base import SourceRow
from medqa_pipeline.benchmarks.expectations import Expectations
from medqa_pipeline.benchmarks.table import Table
from medqa_pipeline.core.items import Item, TextKey
from medqa_pipeline.inputs.snapshot import Snapshot


class PathVqa(Table):
    hub = "flaviagiammarino/path-vqa"
    title = "PathVQA"
    known_splits = ("train", "validation", "test")
    example_split = "train"
    defaults: ClassVar = {"answer_type": "text", "strata": []}

    def amend(self, item: Item, row: SourceRow) -> Item:
        item.key, item.image_required = TextKey(item.key.text), True
        item.strata["answer_type"] = "closed" if item.key.text.lower() in ("yes", "no") else "open"
        return item

    def row_expectations(self) -> Expectations:
        return [expectations.column_type("question", "str")]

    def item_expectations(self, snapshot: Snapshot) -> Expectations:
        return self.published_total(6719)
