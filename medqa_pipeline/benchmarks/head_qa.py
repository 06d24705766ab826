"""HEAD-QA: Spain's exams for specialised healthcare posts, in Spanish and in machine-translated English.

David Vilares and Carlos Gómez-Rodríguez, "HEAD-QA: A Healthcare Dataset for Complex Reasoning", ACL 2019.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import PurePosixPath
from typing import Any, ClassVar
from zipfile import ZipFile

from medqa_pipeline.benchmarks import expectations, keys
from medqa_pipeline.benchmarks.base import Benchmark, Item, Row, RowError
from medqa_pipeline.benchmarks.expectations import INTACT, Expectation
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.prompts import Condition
from medqa_pipeline.core.reporting import Reporting
from medqa_pipeline.inputs import limits
from medqa_pipeline.inputs.snapshot import Snapshot, inside, open_archive, read_member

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
    known_splits = tuple(_QUESTIONS)
    column_kinds: ClassVar = {
        "qid": ["text", "number"],
        "qtext": ["text"],
        "ra": ["text", "number"],
        "answers": ["list"],
        "category": ["text"],
        "year": ["text", "number"],
    }
    reporting = Reporting(
        exams=True,
        marks={
            ("exam", f"Cuaderno_2016_1_{exam}"): {"pass_mark_points": mark, "best_humans_points": best}
            for exam, (mark, best) in _MARKS_2016.items()
        },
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
        """The file's split and language, if the selection wants it."""
        match = None if "__MACOSX" in name else _SPLIT_FILE.search(name)
        if match is None or match[1] not in self.splits:
            return None
        language = "en" if match[2] else "es"
        return (match[1], language) if language in (self.settings.languages or [language]) else None

    def linked_files(self, snapshot: Snapshot) -> Iterable[str]:
        for row in self.rows(snapshot):
            if isinstance(row.cells.get("image"), str) and row.cells["image"]:
                yield from _image_paths(row)

    def rows(self, snapshot: Snapshot) -> Iterator[Row]:
        with ExitStack() as stack:
            names = [name for name in snapshot.data_files if not name.endswith(".json")]
            self._archives = {name: stack.enter_context(open_archive(snapshot.path(name), name)) for name in names}
            parts: dict[tuple[str, str], tuple[str, ZipFile | None, str]] = {}
            for name, archive in self._archives.items():
                parts |= {part: (f"{name}/{m}", archive, m) for m in archive.namelist() if (part := self._part(m))}
            parts |= {part: (name, None, name) for name in snapshot.data_files if (part := self._part(name))}
            self._languages = self.settings.languages or sorted({language for _, language in parts}, reverse=True)
            for split in self.splits:
                for language in self._languages or ["es"]:
                    if (split, language) not in parts:
                        missing = f"{split}_HEAD{'_EN' if language == 'en' else ''}.json"
                        raise InputError(f"the snapshot lacks {missing} ({language})\n  {INTACT}")
                    file, holder, member = parts[split, language]
                    content = read_member(holder, member, file) if holder else _read(snapshot, file)
                    for number, cells in enumerate(_questions(content, file), 1):
                        yield Row(file, number, cells | {"split": split, "language": language})

    def item(self, row: Row, snapshot: Snapshot) -> Item:
        cells = row.cells
        options = [answer["atext"].strip() for answer in cells["answers"]]
        labels = [str(answer["aid"]) for answer in cells["answers"]]
        if len(set(labels)) < len(labels):
            raise RowError("two options have the same aid")
        key, source_id = str(cells["ra"]), f"{cells['exam']}-{cells['qid']}"
        image = self._image(row, snapshot) if cells.get("image") else None
        return Item(
            item_id=f"{source_id}-{cells['language']}",
            source_id=source_id,
            language=cells["language"],
            question=cells["qtext"].strip(),
            options=options,
            answer=keys.by_label(key, options, labels) or f"ra={key}",
            image_required=bool(cells.get("image")),
            images=[image] if image else [],
            absent_images=[cells["image"]] if cells.get("image") and not image else [],
            pair_id=source_id,
            strata={name: str(cells[name]) for name in ("category", "year", "split", "exam")},
        )

    def _image(self, row: Row, snapshot: Snapshot) -> str | None:
        paths = _image_paths(row)
        if not paths:
            raise RowError(f"the image {row.cells['image']} lies outside the snapshot")
        for path in paths:
            if path in snapshot.files:
                return snapshot.files[path]
            for name, archive in self._archives.items():
                if path in archive.NameToInfo:
                    return snapshot.store.add_bytes(read_member(archive, path, name))
        return None

    def item_expectations(self, snapshot: Snapshot) -> list[Expectation]:
        expected = [expectations.option_count(4, 5), expectations.paired(len(self._languages))]
        if {snapshot.files[name] for name in snapshot.data_files} <= _KNOWN_RELEASES:
            count = sum(_QUESTIONS[split] for split in self.splits) * len(self._languages)
            expected.append(expectations.total(count, "HEAD-QA's release"))
        return expected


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


def _image_paths(row: Row) -> list[str]:
    """The release does not say where its image paths start: at its root, or at the folder of the questions."""
    if (path := inside(row.cells["image"])) is None:
        return []
    folder = PurePosixPath(row.file.rpartition(".zip/")[2]).parent
    return [str(start / path) for start in dict.fromkeys([folder.parent, folder, PurePosixPath()])]
