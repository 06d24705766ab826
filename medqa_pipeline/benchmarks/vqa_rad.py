"""VQA-RAD: clinicians' questions on radiology images, from the original release or the Hub's Parquet files.

Lau, Gayen, Ben Abacha and Demner-Fushman, Scientific Data, 2018.
"""

from pathlib import PurePosixPath
from typing import ClassVar

from medqa_pipeline.benchmarks.base import Row
from medqa_pipeline.benchmarks.table import Table
from medqa_pipeline.core.items import Item, TextKey
from medqa_pipeline.inputs.tables import Cells, text_of

_RELEASE, _IMAGES = "VQA_RAD Dataset Public.json", "VQA_RAD Image Folder"


class VqaRad(Table):
    hub = "flaviagiammarino/vqa-rad"
    known_splits = ("train", "test")
    defaults: ClassVar = {"strata": ["answer_type", "image_organ", "question_type"]}

    def data_files(self, listing: list[str], single: bool) -> list[str]:
        return [name for name in listing if name.endswith(_RELEASE)][:1] or super().data_files(listing, single)

    def image_folder(self, file: str) -> str:
        folder = super().image_folder(file)
        return str(PurePosixPath(folder, _IMAGES)) if file.endswith(".json") and folder else folder

    def wants(self, cells: Cells) -> bool:
        if "phrase_type" not in cells:
            return True
        return ("test" if text_of(cells["phrase_type"]).startswith("test") else "train") in self.splits

    def amend(self, item: Item, row: Row) -> Item:
        # The paper grades counts as text, like every other answer.
        item.key, item.image_required = TextKey(item.key.text), True
        item.strata = {name: value.lower() for name, value in item.strata.items()}
        # The Hub's copy has lost the authors' label; its closed questions are taken to be the yes/no ones.
        item.strata.setdefault("answer_type", "closed" if item.key.text.lower() in ("yes", "no") else "open")
        return item
