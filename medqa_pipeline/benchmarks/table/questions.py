"""The items that a table's rows make."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

from medqa_pipeline.benchmarks.base import Row
from medqa_pipeline.benchmarks.table.answers import Answers
from medqa_pipeline.benchmarks.table.archives import Archives
from medqa_pipeline.benchmarks.table.cells import passage_in, text_in
from medqa_pipeline.benchmarks.table.columns import Columns, as_list
from medqa_pipeline.benchmarks.table.images import ImageCells
from medqa_pipeline.benchmarks.table.languages import language_code
from medqa_pipeline.benchmarks.table.options import options_of, own_labels, without_listing
from medqa_pipeline.benchmarks.table.placeholders import with_images
from medqa_pipeline.benchmarks.table.rows import TableRows
from medqa_pipeline.benchmarks.table.survey import is_label
from medqa_pipeline.config import BenchmarkSettings
from medqa_pipeline.core.items import Item, Question
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.inputs.tables import Cells, column_name, text_of

_TEXTS = ("id", "language", "pair_id", "cluster")


class Questions:
    """Lasts for one reading of one snapshot. `folders` says where a file's image paths may start."""

    def __init__(
        self,
        snapshot: Snapshot,
        rows: TableRows,
        columns: Columns,
        settings: BenchmarkSettings,
        folders: Callable[[str], list[str]],
    ) -> None:
        self._rows, self._columns, self._roles, self._language = rows, columns, columns.roles, settings.language
        self._answers, self._archives = Answers(rows, columns, settings), Archives(snapshot)
        self._images = {
            name: ImageCells(snapshot, self._archives, folders(name), partial(self._images_by_id, name))
            for name in rows.files
        }
        self.counts: Counter[str] = Counter()
        self._copies: Counter[str] = Counter()
        self._question_named = "question" in settings.columns
        # Alone, a cell of a column such as Age would mean nothing.
        self._headings = {column_name(name): f"{name}: " for name in as_list(settings.columns.get("context", []))[1:]}

    def rows(self) -> Iterator[Row]:
        with self._archives:
            yield from self._rows

    def item(self, row: Row) -> Item:
        cells = row.cells
        stated_id, stated_language, pair_id, cluster = [text_in(cells, self._roles[role]) for role in _TEXTS]
        language = language_code(stated_language or self._language)
        (case, context, text), (labels, written) = self._wording(cells), options_of(cells, self._columns)
        options = self._unlabelled(written)
        shown = without_listing(text, options)
        if shown != text or list(options) != written:
            self.counts["options_rewritten"] += 1
        pictures = {name: self._images[row.file].resolve(cells.get(name)) for name in self._roles["image"]}
        question, absent = with_images(Question(shown, options, language, context), pictures)
        source_id = stated_id or self._id_from([text, *written, *question.images, *absent, *filter(None, [context])])
        translated = bool(stated_language) and source_id in self._ids_in_several_languages
        return Item(
            f"{source_id}-{language}" if translated else source_id,
            question,
            self._answers.choice_key(cells, labels, written)
            if options
            else self._answers.open_key(cells, text, language),
            strata={
                name: value
                for name in self._columns.strata
                if not isinstance(cells.get(name), list | dict | bytes) and (value := text_of(cells.get(name)))
            },
            pair_id=pair_id or (source_id if translated else None),
            source_id=source_id,
            absent_images=absent,
            case_id=cluster or (_digest([case]) if case and not is_label(case) else None),
        )

    def _wording(self, cells: Cells) -> tuple[str, str, str]:
        """The case, what of it the question does not already tell, and the question."""
        asked = [text for name in self._roles["question"] if (text := text_in(cells, [name]))]
        question = (asked[-1] if self._question_named else asked[0]) if asked else ""
        parts = {name: text for name in self._roles["context"] if (text := passage_in(cells, name))}
        if not question and "stem" in parts:
            question = parts.pop("stem")
        case = [self._headings.get(name, "") + text for name, text in parts.items()]
        case += asked[:-1] if self._question_named else []
        untold = [text for text in case if is_label(text) or text not in question]
        return "\n\n".join(case), "\n\n".join(untold), question

    def _unlabelled(self, options: list[str]) -> tuple[str, ...]:
        if (labelled := own_labels(options)) is None:
            return tuple(options)
        # A. baumannii, B. cereus and C. difficile have no labels, unless that is the table's habit.
        species = all(option[1:3] == ". " and option[3].islower() for option in options)
        return tuple(options if species and not self._labels_are_usual else labelled[1])

    def _images_by_id(self, file: str) -> Iterator[tuple[str, Any]]:
        for row in (row for row in self._rows if row.file == file):
            yield text_in(row.cells, self._roles["id"]), [row.cells.get(name) for name in self._roles["image"]]

    def _id_from(self, content: list[str]) -> str:
        """An id that stays when rows are added or moved."""
        digest = _digest(content)
        self._copies[digest] += 1
        return digest if self._copies[digest] == 1 else f"{digest}-{self._copies[digest]}"

    # Each of these reads the table again, so it is worked out only when a row raises the question.

    @cached_property
    def _ids_in_several_languages(self) -> set[str]:
        ids, languages = self._roles["id"], self._roles["language"]
        pairs = {(text_in(row.cells, ids), language_code(text_in(row.cells, languages))) for row in self._rows}
        return {source_id for source_id, count in Counter(source_id for source_id, _ in pairs).items() if count > 1}

    @cached_property
    def _labels_are_usual(self) -> bool:
        every = (options_of(row.cells, self._columns)[1] for row in self._rows)
        labelled = Counter(own_labels(options) is not None for options in every if options)
        return labelled[True] > labelled[False]


def _digest(content: list[str]) -> str:
    return hashlib.sha256("\0".join(content).encode()).hexdigest()[:12]
