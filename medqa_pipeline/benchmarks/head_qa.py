"""HEAD-QA: Spain's exams for specialised healthcare posts, in Spanish and in machine-translated English.

David Vilares and Carlos Gómez-Rodríguez, "HEAD-QA: A Healthcare Dataset for Complex Reasoning", ACL 2019.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import product
from pathlib import PurePosixPath
from typing import Any
from zipfile import ZipFile

from medqa_pipeline.benchmarks import expectations
from medqa_pipeline.benchmarks.base import Benchmark, Contents, RowError, SourceRow
from medqa_pipeline.benchmarks.expectations import INTACT, Expectations
from medqa_pipeline.benchmarks.table import keys
from medqa_pipeline.config.benchmarks import ExamSettings
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import ChoiceKey, Item, Question
from medqa_pipeline.core.prompts import Condition
from medqa_pipeline.inputs import limits
from medqa_pipeline.inputs.snapshot import Snapshot, inside, open_archive, read_member
from medqa_pipeline.inputs.tables import text_of

_SPLIT_FILE = re.compile(r"(?:^|/)(train|dev|test)_HEAD(_EN)?\.json$")
_QUESTIONS = {"train": 2657, "dev": 1366, "test": 2742}
# The Hub's archive, and the authors' Spanish and English zips.
_KNOWN_RELEASES = {
    "6ec29a3f55153d167f0bdf05395558919ba0b1df9c63e79ffceda2a09884ad8b",
    "6bb1cf3bbf8eccab2c5be33c2eb63896f1bd8c14c7a305a9449b254be3d0bfc5",
    "21ca4e48930a3afe63d50d722b6b335ecb636e283489713ac3e8706db20ed92e",
}
# The paper's Table 9: the 2016 pass mark, and the mean points of the ten best candidates.
_MARKS_2016 = {
    "B": (219, 627.1),
    "M": (207, 592.2),
    "E": (180, 515.2),
    "F": (201, 575.5),
    "P": (210, 602.1),
    "Q": (185, 529.1),
}


class HeadQa(Benchmark):
    hub = "dvilares/head_qa"
    title = "HEAD-QA"
    example_split = "train"
    known_splits = tuple(_QUESTIONS)
    default_exam = ExamSettings(
        right=3,
        wrong=-1,
        by="exam",
        averaged_by="category",
        pass_mark={f"Cuaderno_2016_1_{exam}": mark for exam, (mark, _) in _MARKS_2016.items()},
        best_humans={f"Cuaderno_2016_1_{exam}": best for exam, (_, best) in _MARKS_2016.items()},
    )

    def conditions(self, has_images: bool) -> list[Condition]:
        return ["without_image"]

    def data_files(self, listing: list[str], single: bool) -> list[str]:
        unpacked = [name for name in listing if self._part(name)]
        archives = [name for name in listing if re.search(r"(^|/)head[^/]*\.zip$", name, re.IGNORECASE)]
        if single and not unpacked:
            return listing
        # Beside unpacked folders, a zip may be all that there is of the other language.
        both_unpacked = len({part[1] for name in unpacked if (part := self._part(name))}) == 2
        if files := unpacked + ([] if both_unpacked else archives):
            return files
        raise InputError(
            f"{self.source} holds neither HEAD-QA's zips nor files such as HEAD/{self.splits[0]}_HEAD.json\n"
            "  Point `source` at the Hub's archive, the authors' zips, or the folder they were unpacked in."
        )

    def _part(self, name: str) -> tuple[str, str] | None:
        """Return the file's split and language, if they are selected."""
        match = None if "__MACOSX" in name else _SPLIT_FILE.search(name)
        if match is None or match[1] not in self.splits:
            return None
        language = "en" if match[2] else "es"
        return (match[1], language) if language in (self.settings.languages or [language]) else None

    def linked_files(self, snapshot: Snapshot) -> Iterable[str]:
        return (path for row in self._rows(snapshot) for path in _image_paths(row))

    def read(self, snapshot: Snapshot) -> Contents:
        columns = {"id": ["exam", "qid"], "question": ["qtext"], "options": ["answers"], "answer": ["ra"]}
        return Contents(self._rows(snapshot), _item, columns | {"image": ["image"], "strata": ["category", "year"]})

    def _parts(self, snapshot: Snapshot) -> tuple[dict[tuple[str, str], tuple[str, str]], list[str]]:
        """Return the zip (if any) and file of each split and language, and the languages to read."""
        files = []
        for name in _archives(snapshot):
            with open_archive(snapshot.path(name), name) as archive:
                files += [(name, member) for member in archive.namelist()]
        files += [("", name) for name in snapshot.data_files]
        parts = {part: file for file in files if (part := self._part(file[1]))}
        return parts, self.settings.languages or sorted({language for _, language in parts}, reverse=True) or ["es"]

    def _rows(self, snapshot: Snapshot) -> Iterator[SourceRow]:
        parts, languages = self._parts(snapshot)
        with ExitStack() as stack:
            zips = {name: stack.enter_context(open_archive(snapshot.path(name), name)) for name in _archives(snapshot)}
            for split, language in product(self.splits, languages):
                if (split, language) not in parts:
                    missing = f"{split}_HEAD{'_EN' if language == 'en' else ''}.json"
                    raise InputError(f"the snapshot lacks {missing} ({language})\n  {INTACT}")
                holder, member = parts[split, language]
                file = f"{holder}/{member}" if holder else member
                content = read_member(zips[holder], member, file) if holder else _read(snapshot, file)
                for number, cells in enumerate(_questions(content, file), 1):
                    row = SourceRow(file, number, cells | {"split": split, "language": language})
                    row.cells["image_sha256"] = _stored_image(row, snapshot, zips)
                    yield row

    def row_expectations(self) -> Expectations:
        either = [expectations.column_type(name, "str", "int") for name in ("qid", "ra", "year")]
        texts = [expectations.column_type(name, "str") for name in ("qtext", "category")]
        return [*either, *texts, expectations.column_type("answers", "list")]

    def item_expectations(self, snapshot: Snapshot) -> Expectations:
        _, languages = self._parts(snapshot)
        expected = [expectations.option_count(4, 5), expectations.paired(len(languages))]
        if {snapshot.files[name] for name in snapshot.data_files} <= _KNOWN_RELEASES:
            count = sum(_QUESTIONS[split] for split in self.splits) * len(languages)
            expected.append(expectations.total(count, "HEAD-QA's release"))
        return expected


def _item(row: SourceRow) -> Item:
    cells, image, sha256 = row.cells, row.cells.get("image"), row.cells["image_sha256"]
    options = tuple(answer["atext"].strip() for answer in cells["answers"])
    labels = [str(answer["aid"]) for answer in cells["answers"]]
    if len(set(labels)) < len(labels):
        raise RowError("two options have the same aid")
    if image and not _image_paths(row):
        raise RowError(f"the image {image} lies outside the snapshot")
    source_id = f"{cells['exam']}-{cells['qid']}"
    return Item(
        f"{source_id}-{cells['language']}",
        Question(cells["qtext"].strip(), options, cells["language"], images=(sha256,) if sha256 else ()),
        ChoiceKey(keys.by_label(str(cells["ra"]), options, labels) or f"ra={cells['ra']}"),
        strata={name: str(cells[name]) for name in ("category", "year", "split", "exam")},
        pair_id=source_id,
        source_id=source_id,
        absent_images=(image,) if image and not sha256 else (),
    )


def _archives(snapshot: Snapshot) -> list[str]:
    return [name for name in snapshot.data_files if not name.endswith(".json")]


def _stored_image(row: SourceRow, snapshot: Snapshot, zips: dict[str, ZipFile]) -> str | None:
    for path in _image_paths(row):
        if path in snapshot.files:
            return snapshot.files[path]
        for name, archive in zips.items():
            if path in archive.NameToInfo:
                return snapshot.store.add_bytes(read_member(archive, path, name))
    return None


def _read(snapshot: Snapshot, name: str) -> bytes:
    path = snapshot.path(name)
    limits.refuse_above(limits.PARSED_WHOLE_BYTES, path.stat().st_size, name, "bytes", INTACT)
    return path.read_bytes()


def _questions(content: bytes, file: str) -> list[dict[str, Any]]:
    try:
        exams = json.loads(content)["exams"]
        return [
            question | {"exam": name} | {field: exam[field] for field in ("category", "year") if field in exam}
            for name, exam in exams.items()
            for question in exam["data"]
        ]
    except ValueError as error:
        raise InputError(f"{file} is not valid JSON: {error}\n  {INTACT}") from None
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{file} does not hold `exams`, each with its `data`\n  {INTACT}") from None


def _image_paths(row: SourceRow) -> list[str]:
    """Return the paths that an image may have. They may start at the release's root, or at the questions' folder."""
    if not (image := text_of(row.cells.get("image"))) or (path := inside(image)) is None:
        return []
    folder = PurePosixPath(row.file.rpartition(".zip/")[2]).parent
    return [str(start / path) for start in dict.fromkeys([folder.parent, folder, PurePosixPath()])]
