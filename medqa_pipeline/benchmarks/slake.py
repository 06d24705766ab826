"""SLAKE: open and closed questions on radiology images, in English and in Chinese.

Bo Liu and colleagues, "SLAKE: A Semantically-Labeled Knowledge-Enhanced Dataset for Medical Visual Question
Answering", ISBI 2021. The paper reports accuracy on open and on closed questions.
"""

from posixpath import dirname, join
from typing import ClassVar

from medqa_pipeline.benchmarks import expectations
from medqa_pipeline.benchmarks.base import SourceRow
from medqa_pipeline.benchmarks.expectations import Expectations
from medqa_pipeline.benchmarks.table import Table
from medqa_pipeline.benchmarks.table.answers import with_synonyms
from medqa_pipeline.core.items import Item
from medqa_pipeline.inputs.snapshot import Snapshot

# The everyday synonyms in its keys. The list is model-written.
_SYNONYMS = (
    *("upper left|left upper", "lower left|left lower", "upper right|right upper", "lower right|right lower"),
    *("chest|thorax", "pelvic cavity|pelvis", "large bowel|large intestine|colon", "small bowel|small intestine"),
    *("brain edema|cerebral edema", "pulmonary|lung", "cardiomegaly|enlarged heart", "center|centre|middle"),
    *("gray|grey", "circular|round", "oval|elliptical", "breathe|breathing|respiration"),
    *("胸腔积液|胸水", "胸腔|胸部", "腹部|腹腔", "盆腔|骨盆", "大脑|脑", "肝脏|肝", "肾脏|肾", "脾脏|脾", "大肠|结肠"),
)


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

    def amend(self, item: Item, row: SourceRow) -> Item:
        # The paper grades counts as text, like every other answer.
        item.key, item.image_required = with_synonyms(item.key.text, _SYNONYMS), True
        if "answer_type" in item.strata:
            item.strata["answer_type"] = item.strata["answer_type"].lower()
        return item

    def row_expectations(self) -> Expectations:
        return [expectations.column_type(name, "str") for name in ("question", "img_name", "q_lang")]

    def item_expectations(self, snapshot: Snapshot) -> Expectations:
        return self.published_total(2094)
