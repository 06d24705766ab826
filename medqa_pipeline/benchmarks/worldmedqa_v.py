"""WorldMedQA-V: exam questions with images from Brazil, Israel, Japan and Spain, in the local language and English.

João Matos, Shan Chen and colleagues, "WorldMedQA-V", Findings of NAACL 2025.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any

from medqa_pipeline.benchmarks import expectations
from medqa_pipeline.benchmarks.base import Benchmark, Contents, RowError, SourceRow
from medqa_pipeline.benchmarks.expectations import INTACT, Expectations, as_warning, gx
from medqa_pipeline.benchmarks.table import keys
from medqa_pipeline.benchmarks.table.cells import language_code
from medqa_pipeline.benchmarks.table.images import ImageCells, ZippedImages
from medqa_pipeline.config.benchmarks import ExamSettings
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import ChoiceKey, Item, Question
from medqa_pipeline.core.prompts import Condition
from medqa_pipeline.grading.languages import detect
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.inputs.tables import TableFile, text_of

_LANGUAGES = {"brazil": "pt", "israel": "he", "japan": "ja", "spain": "es"}
_QUESTIONS = {"brazil": 89, "israel": 186, "japan": 168, "spain": 125}
_PASS_MARKS = {"brazil": 0.65, "israel": 0.60, "japan": 0.70, "spain": 0.66}
_KNOWN_REVISION = "7d4b008bdba5c961a249cf44c9a552675d351ca5"
_COUNTRY_FILE = re.compile(rf"(?:^|/)({'|'.join(_LANGUAGES)})_(local|english)_processed\.tsv$")
_CONTENT = {"question", "images", "absent_images", "a", "b", "c", "d", "answer", "correct_option", "hint"}
# A label is the country's name or a code made with it, such as japan_local, and no phrase that happens to hold it.
_COUNTRY_LABEL = re.compile(rf"(?:\S*[^a-z\s])?({'|'.join(_LANGUAGES)})(?:[^a-z\s]\S*| \(?(?:local|english)\)?)?")
# Their questions can have more English terms than words of their own, which misleads the detector.
_SCRIPTS = {"he": re.compile("[א-ת]"), "ja": re.compile("[ぁ-ヿ]")}


class WorldMedQaV(Benchmark):
    hub = "WorldMedQA/V"
    title = "WorldMedQA-V"
    prompt = "worldmedqa-v1"
    known_subsets = tuple(_LANGUAGES)
    reuses_ids = True
    default_exam = ExamSettings(by="country", pass_mark=_PASS_MARKS)

    def conditions(self, has_images: bool) -> list[Condition]:
        return ["with_image", "without_image"]

    def data_files(self, listing: list[str], single: bool) -> list[str]:
        if single:
            return listing
        present = {match.groups(): name for name in listing if (match := _COUNTRY_FILE.search(name))}
        if not present:
            merged = [name for name in listing if name.lower().endswith(".tsv")]
            if len(merged) == 1:
                return merged
            raise InputError(
                f"{self.source} holds no file such as brazil_local_processed.tsv\n"
                "  Point `source` at the eight TSV files, or at VLMEvalKit's merged one."
            )
        # A copy may hold some countries only, but a country without one of its two files has lost something.
        countries = self.settings.subsets or [name for name in self.subsets if any(name == c for c, _ in present)]
        wanted = self._sides(countries)
        if missing := [f"{country}_{side}_processed.tsv" for country, side in wanted if (country, side) not in present]:
            raise InputError(
                f"the snapshot lacks {', '.join(missing)}\n  {INTACT} `subsets` and `languages` choose a part."
            )
        return [present[part] for part in wanted]

    def _sides(self, countries: list[str]) -> list[tuple[str, str]]:
        sides = [(country, side) for country in countries for side in ("local", "english")]
        return [part for part in sides if _language(*part) in (self.settings.languages or [_language(*part)])]

    def read(self, snapshot: Snapshot) -> Contents:
        columns = {"id": ["index"], "question": ["question"], "options": list("abcd"), "image": ["image"]}
        return Contents(self._rows(snapshot), _item, columns | {"answer": ["correct_option", "answer"]})

    def _rows(self, snapshot: Snapshot) -> Iterator[SourceRow]:
        for name in snapshot.data_files:
            match = _COUNTRY_FILE.search(name)
            rows = list(self._with_images_stored(snapshot, name))
            if match:
                origin = {"country": match[1], "language": _language(match[1], match[2]), "pair": None}
                rows = [SourceRow(name, row.number, row.cells | origin) for row in rows]
            else:
                _tell_origins(rows)
            yield from (row for row in rows if not self.settings.subsets or row.cells["country"] in self.subsets)

    def _with_images_stored(self, snapshot: Snapshot, name: str) -> Iterator[SourceRow]:
        """Yield the rows with their images stored and replaced by hashes, so that a whole file fits in memory."""
        file = TableFile(
            snapshot.path(name), name, lambda names: "question" in names, "It needs index, image, question and A to D."
        )
        images = ImageCells(
            snapshot,
            ZippedImages(snapshot),
            [str(PurePosixPath(name).parent)],
            lambda: ((text_of(cells.get("index")), cells.get("image")) for _, cells in file.rows()),
        )
        for number, cells in file.rows():
            try:
                hashes, absent = images.resolve(cells.pop("image", None))
            except RowError as error:
                raise InputError(f"{name}, line {number}: {error}\n  {INTACT}") from None
            yield SourceRow(name, number, cells | {"images": hashes, "absent_images": absent})

    def row_expectations(self) -> Expectations:
        countries = sorted({country for country, _ in self._sides(self.subsets)})
        about = as_warning("all_countries", f"there are questions of {', '.join(countries)}")
        return [
            *(expectations.column_type(name, "str") for name in ("index", "question", *"abcd")),
            gx().ExpectColumnDistinctValuesToContainSet(column="country", value_set=countries, **about),
        ]

    def item_expectations(self, snapshot: Snapshot) -> Expectations:
        by_country = all(_COUNTRY_FILE.search(name) for name in snapshot.data_files)
        expected = []
        if by_country and len(snapshot.data_files) > 1 and not self.settings.languages:
            expected.append(expectations.paired(2))
        if snapshot.revision == _KNOWN_REVISION:
            count = sum(_QUESTIONS[country] for country, _ in self._sides(self.subsets))
            expected.append(expectations.total(count, f"revision {_KNOWN_REVISION[:7]}"))
        return expected


def _item(row: SourceRow) -> Item:
    cells = row.cells
    options = tuple(text_of(cells[letter]) for letter in "abcd")
    key = text_of(cells.get("correct_option")) or text_of(cells["answer"])
    index, country = text_of(cells["index"]), cells["country"]
    return Item(
        f"{country}-{index}-{cells['language']}",
        Question(text_of(cells["question"]), options, cells["language"], images=cells["images"]),
        ChoiceKey(keys.by_label(key, options) or keys.by_text(key, options) or key),
        strata={"country": country},
        pair_id=cells["pair"] or f"{country}-{index}",
        source_id=index,
        absent_images=cells["absent_images"],
        image_required=True,
    )


def _language(country: str, side: str) -> str:
    return "en" if side == "english" else _LANGUAGES[country]


def _tell_origins(rows: list[SourceRow]) -> None:
    """Give each row of a merged file its language, country and translation, from its columns or else its content."""
    countries = {language: country for country, language in _LANGUAGES.items()}
    for row in rows:
        cells = row.cells
        labels = (
            _COUNTRY_LABEL.fullmatch(text_of(cells[name]).lower()[:200]) for name in cells if name not in _CONTENT
        )
        country = next((label[1] for label in labels if label), None)
        language = language_code(text_of(cells.get("language")))
        if language != "en" and language not in countries:
            text = " ".join(text_of(cells.get(name)) for name in ("question", *"abcd"))
            found = next((code for code, script in _SCRIPTS.items() if script.search(text)), None)
            found = found or detect(text_of(cells.get("question")), best_effort=True)
            language = found if found in countries else "en"
        cells |= {"language": language, "country": country or countries.get(language), "pair": f"row-{row.number}"}
    for shared_value in (lambda cells: (cells["country"], cells.get("index")), _picture_and_key):
        _pair_by(shared_value, [row for row in rows if row.cells["pair"].startswith("row-")])
    for row in rows:
        row.cells["country"] = row.cells["country"] or "unknown"


def _picture_and_key(cells: dict[str, Any]) -> Any:
    return cells["images"] and (cells["images"], cells.get("correct_option") or cells.get("answer"))


def _pair_by(shared_value: Callable[[dict[str, Any]], Any], rows: list[SourceRow]) -> None:
    """Pair a local and an English row where no other row shares their value."""
    uses = Counter((shared_value(row.cells) or None, row.cells["language"] == "en") for row in rows)
    local = {shared_value(row.cells) or None: row.cells for row in rows if row.cells["language"] != "en"}
    for row in rows:
        shared = shared_value(row.cells) or None
        if shared and row.cells["language"] == "en" and uses[shared, True] == uses[shared, False] == 1:
            original = local[shared]
            original["pair"] = f"{original['country']}-{text_of(original.get('index'))}"
            row.cells |= {"country": original["country"], "pair": original["pair"]}
