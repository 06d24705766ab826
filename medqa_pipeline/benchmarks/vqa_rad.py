"""VQA-RAD: clinicians' questions on radiology images, from the original release or the Hub's Parquet files.

Lau, Gayen, Ben Abacha and Demner-Fushman, Scientific Data, 2018.
"""

from pathlib import PurePosixPath

from medqa_pipeline.benchmarks.base import Item, Row
from medqa_pipeline.benchmarks.table import Table
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.inputs.tables import Cells, text_of

_RELEASE, _IMAGES = "VQA_RAD Dataset Public.json", "VQA_RAD Image Folder"


class VqaRad(Table):
    hub = "flaviagiammarino/vqa-rad"
    known_splits = ("train", "test")
    strata = ("answer_type", "image_organ", "question_type")
    # The paper grades counts as text, like every other answer.
    numbers_are_numeric = False

    def data_files(self, listing: list[str], single: bool) -> list[str]:
        return [name for name in listing if name.endswith(_RELEASE)][:1] or super().data_files(listing, single)

    def image_folder(self, file: str) -> str:
        folder = super().image_folder(file)
        return str(PurePosixPath(folder, _IMAGES)) if file.endswith(".json") and folder else folder

    def wants(self, cells: Cells) -> bool:
        if "phrase_type" not in cells:
            return True
        return ("test" if text_of(cells["phrase_type"]).startswith("test") else "train") in self.splits

    def item(self, row: Row, snapshot: Snapshot) -> Item:
        item = super().item(row, snapshot)
        item.image_required = True
        item.strata = {name: value.lower() for name, value in item.strata.items()}
        # The Hub's copy has lost the authors' label; its closed questions are taken to be the yes/no ones.
        item.strata.setdefault("answer_type", "closed" if item.answer.lower() in ("yes", "no") else "open")
        return item
