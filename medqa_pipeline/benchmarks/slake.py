"""SLAKE: open and closed questions on radiology images, in English and in Chinese.

Bo Liu and colleagues, "SLAKE: A Semantically-Labeled Knowledge-Enhanced Dataset for Medical Visual Question
Answering", ISBI 2021. The paper reports accuracy on open and on closed questions.
"""

from posixpath import dirname, join
from typing import ClassVar

from medqa_pipeline.benchmarks import expectations
from medqa_pipeline.benchmarks.base import Row
from medqa_pipeline.benchmarks.expectations import Expectations
from medqa_pipeline.benchmarks.table import Table
from medqa_pipeline.core.items import Item, TextKey
from medqa_pipeline.inputs.snapshot import Snapshot


class Slake(Table):
    hub = "BoKelvin/SLAKE"
    title = "SLAKE"
    known_splits = ("train", "validation", "test")
    example_split = "train"
    defaults: ClassVar = {
        "columns": {"id": "qid", "image": "img_name", "language": "q_lang"},
        "answer_type": "text",
        "strata": ["answer_type", "content_type", "modality", "location", "base_type"],
    }

    def image_folders(self, file: str) -> list[str]:
        return [""] if self.settings.image_root else [join(dirname(file), "imgs"), dirname(file)]

    def amend(self, item: Item, row: Row) -> Item:
        # The paper grades counts as text, like every other answer.
        item.key, item.image_required = TextKey(item.key.text), True
        if "answer_type" in item.strata:
            item.strata["answer_type"] = item.strata["answer_type"].lower()
        return item

    def row_expectations(self) -> Expectations:
        return [expectations.holding(name, "str") for name in ("question", "img_name", "q_lang")]

    def item_expectations(self, snapshot: Snapshot) -> Expectations:
        return self.published_total(2094)
