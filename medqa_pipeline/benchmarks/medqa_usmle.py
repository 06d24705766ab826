"""MedQA: licensing exam questions of the United States with four options, and of mainland China with five.

Di Jin and colleagues, "What Disease does this Patient Have?", 2020. The paper reports accuracy.
"""

import re
from typing import ClassVar

from medqa_pipeline.benchmarks import expectations
from medqa_pipeline.benchmarks.base import SourceRow
from medqa_pipeline.benchmarks.expectations import Expectations
from medqa_pipeline.benchmarks.table import Table
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import Item
from medqa_pipeline.inputs.snapshot import Snapshot

_CHINESE = re.compile("[\u4e00-\u9fff]")


class MedQaUsmle(Table):
    hub = "GBaker/MedQA-USMLE-4-options"
    title = "MedQA"
    known_splits = ("train", "dev", "test")
    example_split = "train"
    defaults: ClassVar = {"columns": {"answer": "answer_idx"}, "strata": ["meta_info"]}

    def choose_files(self, tables: list[str]) -> list[str]:
        """The English questions, unless `languages` asks for the Chinese ones or there are no others."""
        chinese = [name for name in tables if "mainland" in name.lower()]
        english = [name for name in tables if name not in chinese]
        if not self.settings.languages or not (english and chinese):
            if self.settings.languages == ["zh"] and self.settings.source is None:
                raise InputError(f"{self.source} is in English\n  Point `source` at the authors' Chinese file.")
            return super().choose_files(english or chinese)
        parts = [files for code, files in (("en", english), ("zh", chinese)) if code in self.settings.languages]
        return [name for files in parts or [english] for name in Table.choose_files(self, files)]

    def amend(self, item: Item, row: SourceRow) -> Item:
        question = item.question
        if "language" not in self.settings.model_fields_set and _CHINESE.search(
            "".join([question.text, *question.options])
        ):
            item.question = question._replace(language="zh")
        return item

    def item_expectations(self, snapshot: Snapshot) -> Expectations:
        return [expectations.option_count(4, 5)]
