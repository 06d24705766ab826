"""VQA-RAD: clinicians' questions on radiology images, from the original release or the Hub's Parquet files.

Lau, Gayen, Ben Abacha and Demner-Fushman, Scientific Data, 2018.
"""

from collections.abc import Iterator
from posixpath import dirname, join
from typing import ClassVar

from medqa_pipeline.benchmarks.base import SourceRow
from medqa_pipeline.benchmarks.table import Table
from medqa_pipeline.benchmarks.table.answers import with_synonyms
from medqa_pipeline.core.items import Item
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.inputs.tables import text_of

_RELEASE, _IMAGES = "VQA_RAD Dataset Public.json", "VQA_RAD Image Folder"
# The abbreviations and everyday synonyms in its keys. The list is model-written.
_SYNONYMS = (
    *("right upper lobe|rul", "right lower lobe|rll", "left upper lobe|lul", "left lower lobe|lll"),
    *("r frontal|right frontal", "both|bilateral", "axial|transverse", "mr|mri", "cxr|chest x-ray|chest x ray"),
    *("pa|posteroanterior|posterior-anterior", "ap|anteroposterior", "dwi|diffusion weighted", "iv|intravenous"),
    *("gi|gastrointestinal", "cns|central nervous system", "csf|cerebrospinal fluid", "ivc|inferior vena cava"),
    *("mca|middle cerebral artery", "aca|anterior cerebral artery", "fat|adipose tissue", "air|gas"),
    *("kidney|renal", "pulmonary|lung", "liver|hepatic", "chest|thorax", "intestine|intestines|bowel"),
    *("cardiomegaly|enlarged heart", "gallstones|cholelithiasis", "hemorrhage|bleeding", "elliptical|oval"),
)


class VqaRad(Table):
    hub = "flaviagiammarino/vqa-rad"
    title = "VQA-RAD"
    example_split = "train"
    known_splits = ("train", "test")
    defaults: ClassVar = {"answer_type": "text", "strata": ["answer_type", "image_organ", "question_type"]}

    def choose_files(self, tables: list[str]) -> list[str]:
        return [name for name in tables if name.endswith(_RELEASE)][:1] or super().choose_files(tables)

    def image_folders(self, file: str) -> list[str]:
        if file.endswith(".json") and not self.settings.image_root:
            return [join(dirname(file), _IMAGES)]
        return super().image_folders(file)

    def tidy(self, snapshot: Snapshot, rows: Iterator[SourceRow]) -> Iterator[SourceRow]:
        """The original release has both splits in one file."""
        for row in rows:
            split = "test" if text_of(row.cells.get("phrase_type")).startswith("test") else "train"
            if "phrase_type" not in row.cells or split in self.splits:
                yield row

    def amend(self, item: Item, row: SourceRow) -> Item:
        # The paper grades counts as text, like every other answer.
        item.key, item.image_required = with_synonyms(item.key.text, _SYNONYMS), True
        item.strata = {name: value.lower() for name, value in item.strata.items()}
        # The Hub's copy has lost the authors' label; its closed questions are taken to be the yes/no ones.
        item.strata.setdefault("answer_type", "closed" if item.key.text.lower() in ("yes", "no") else "open")
        return item
