"""Making items of a table's rows."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from statistics import mode
from typing import Any

from medqa_pipeline.benchmarks.base import RowError, SourceRow
from medqa_pipeline.benchmarks.table import keys
from medqa_pipeline.benchmarks.table.answers import Answers
from medqa_pipeline.benchmarks.table.cells import language_code, languages_in, passage_in, text_in
from medqa_pipeline.benchmarks.table.columns import Columns, as_list
from medqa_pipeline.benchmarks.table.conversations import Conversation, conversation_in, criteria_in
from medqa_pipeline.benchmarks.table.images import ImageCells, ZippedImages, by_pattern, with_images
from medqa_pipeline.benchmarks.table.options import Options, listing_in, look_like_species, options_of, without_listing
from medqa_pipeline.benchmarks.table.rows import TableRows, is_label
from medqa_pipeline.config import BenchmarkSettings
from medqa_pipeline.core.items import LETTERS, Item, Key, Question, RubricKey
from medqa_pipeline.grading.languages import detect
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.inputs.tables import Cells, column_name, text_of

_TEXTS = ("id", "language", "pair_id", "cluster")
_NO_CONVERSATION = Conversation().as_question()


class Questions:
    """Makes items for one reading of one snapshot. `folders` says where a file's image paths may start.

    With `guesses`, as for a user's own table, languages are detected and options are also looked for in the questions.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        rows: TableRows,
        columns: Columns,
        settings: BenchmarkSettings,
        folders: Callable[[str], list[str]],
        guesses: bool,
    ) -> None:
        self._rows, self._columns, self._roles, self._language = rows, columns, columns.roles, settings.language
        self._answers = Answers(rows, columns, settings, lambda cells: self._options(cells, self._wording(cells)[2])[1])
        self._archives, self._base = ZippedImages(snapshot), settings.index_base
        self._image_pattern = settings.image_pattern
        self._reads_listings = guesses and settings.answer_type != "text" and not self._roles["rubric"]
        self._detects = guesses and settings.language is None
        self.key_texts: list[tuple[SourceRow, str]] = []
        """The rows whose key has a label, and a text that is no option's."""
        self._images = {
            name: ImageCells(snapshot, self._archives, folders(name), partial(self._images_by_id, name))
            for name in rows.files
        }
        self.counts: Counter[str] = Counter()
        self._copies: Counter[str] = Counter()
        self._question_named = "question" in settings.columns
        # Alone, a cell of a column such as Age would mean nothing.
        self._headings = {column_name(name): f"{name}: " for name in as_list(settings.columns.get("context", []))[1:]}

    def rows(self) -> Iterator[SourceRow]:
        with self._archives:
            yield from self._rows

    def item(self, row: SourceRow) -> Item:
        cells = row.cells
        stated_id, stated_language, pair_id, cluster = [text_in(cells, self._roles[role]) for role in _TEXTS]
        case, context, text = self._wording(cells)
        shown, found = self._options(cells, text)
        asked = self._conversation(cells).as_question() if self._roles["messages"] else _NO_CONVERSATION
        earlier = asked.earlier_texts
        detected = None if stated_language else self._detect(" ".join([*earlier, shown, context]))
        language = detected or language_code(stated_language or self._language or "en")
        options, written = tuple(found.texts), list(found.written)
        if shown != text or list(options) != written:
            self.counts["options_rewritten"] += 1
        pictures = {
            name: self._images[row.file].resolve(by_pattern(cells.get(name), self._image_pattern))
            for name in self._roles["image"]
        }
        question = Question(shown, options, language, context, (), bool(detected), asked.turns, asked.system)
        question, absent = with_images(question, pictures)
        content = [text, *written, *question.images, *absent, *filter(None, [context]), *earlier]
        source_id = stated_id or self._id_from(content)
        translated = bool(stated_language) and source_id in self._ids_in_several_languages
        key: Key
        if names := self._roles["rubric"]:
            key = RubricKey(tuple([one for name in names for one in criteria_in(cells.get(name), name)]))
        elif options:
            key, other_text = self._answers.choice_key(cells, found)
            self.key_texts += [(SourceRow(row.file, row.number, {}), other_text)] if other_text else []
        else:
            key = self._answers.open_key(cells, text, language)
        return Item(
            f"{source_id}-{language}" if translated else source_id,
            question,
            key,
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
        """Return the case, the part of it that the question does not repeat, and the question."""
        asked = self._asked(cells)
        question = self._conversation(cells).as_question().text if self._roles["messages"] else "".join(asked[-1:])
        parts = {name: text for name in self._roles["context"] if (text := passage_in(cells, name))}
        if not question and "stem" in parts:
            question = parts.pop("stem")
        case = [self._headings.get(name, "") + text for name, text in parts.items()]
        case += asked[:-1]
        untold = [text for text in case if is_label(text) or text not in question]
        return "\n\n".join(case), "\n\n".join(untold), question

    def _asked(self, cells: Cells) -> list[str]:
        """Return the filled question columns, of which the last is the question.

        Several count only if `columns` lists them.
        """
        asked = [text for name in self._roles["question"] if (text := text_in(cells, [name]))]
        return asked if self._question_named else asked[:1]

    def _conversation(self, cells: Cells) -> Conversation:
        """Return the turns of every column of messages, and then any question."""
        parts = [conversation_in(cells.get(name), name) for name in self._roles["messages"]]
        system = "\n\n".join(part.system for part in parts if part.system)
        whole = Conversation(system, tuple([turn for part in parts for turn in part.turns]))
        return whole.followed_by("".join(self._asked(cells)[-1:]))

    def _options(self, cells: Cells, question: str) -> tuple[str, Options]:
        """Return the question without any list of its options, and the options."""
        options = options_of(cells, self._columns.option_columns, self._roles["options"])
        if options.texts is not options.written and look_like_species(options.written) and not self._labels_are_usual:
            flagged = "" if options.reordered else options.flagged
            options = Options(options.written, options.written, options.other_labels or LETTERS, flagged=flagged)
        if options.texts or not self._reads_listings:
            return without_listing(question, options.texts), options
        # An open question may list things too, so the key or the rest of the table must speak for options.
        count, numbered = self._usual_listing
        listed = _listed(question, count)
        if listed and (count or (not listed[1].labels[0].isdigit() and self._key_is_in(cells, listed[1]))):
            return listed
        if (
            numbered
            and not text_in(cells, self._roles["unit"])
            and text_of(cells.get(self._roles["answer"][0])) in map(str, range(1, count + 1))
        ):
            raise RowError(
                "the key looks like an option's number, but the question lists none; "
                "number them as in the other rows, or give a numeric key its unit"
            )
        return question, options

    def _detect(self, text: str) -> str | None:
        """Return the language of a row that states none, unless that is English or unknown."""
        if not self._detects or not (known := self._languages):
            return None
        code = own if len(known) > 1 and (own := detect(text, best_effort=True)) in known else known[0]
        return None if code == "en" else code

    def _key_is_in(self, cells: Cells, options: Options) -> bool:
        key = text_in(cells, self._roles["answer"])
        label, _ = keys.label_and_text(key) or (key, "")
        return (
            any(keys.both_ways(key, options))
            or bool(keys.both_ways(label, options)[0])
            or (self._base is not None and key.isdigit())
        )

    def _images_by_id(self, file: str) -> Iterator[tuple[str, Any]]:
        for row in (row for row in self._rows if row.file == file):
            yield text_in(row.cells, self._roles["id"]), [row.cells.get(name) for name in self._roles["image"]]

    def _id_from(self, content: list[str]) -> str:
        """Return an id that stays the same when rows are added or moved."""
        digest = _digest(content)
        self._copies[digest] += 1
        return digest if self._copies[digest] == 1 else f"{digest}-{self._copies[digest]}"

    # Each of these reads the table or its sample again, so it is computed only when a row needs it.

    @cached_property
    def _ids_in_several_languages(self) -> set[str]:
        ids, languages = self._roles["id"], self._roles["language"]
        pairs = {(text_in(row.cells, ids), language_code(text_in(row.cells, languages))) for row in self._rows}
        return {source_id for source_id, count in Counter(source_id for source_id, _ in pairs).items() if count > 1}

    @cached_property
    def _labels_are_usual(self) -> bool:
        every = (options_of(row.cells, self._columns.option_columns, self._roles["options"]) for row in self._rows)
        labelled = Counter(options.texts is not options.written for options in every if options.texts)
        return labelled[True] > labelled[False]

    @cached_property
    def _languages(self) -> list[str]:
        names = self._roles["question"] + self._roles["context"]
        unstated = (
            cells
            for cells in self._rows.survey.sample
            if not any(text_of(cells.get(n)) for n in self._roles["language"])
        )
        texts = []
        for cells in unstated:
            with suppress(RowError):
                turns = self._conversation(cells).turns if self._roles["messages"] else ()
                texts.append(
                    " ".join([*(passage_in(cells, name) for name in names), *(turn.content for turn in turns)])
                )
        return languages_in(texts)

    @cached_property
    def _usual_listing(self) -> tuple[int, bool]:
        """How many options the questions usually list, and whether by number. 0 if listing them is not usual."""
        found, unlisted, others = [], 0, 0
        for cells in self._rows.survey.sample:
            with suppress(RowError):
                has_options = options_of(cells, self._columns.option_columns, self._roles["options"]).texts
                if not has_options and (key := text_in(cells, self._roles["answer"])):
                    listed = _listed(self._wording(cells)[2], 0)
                    if listed and self._key_is_in(cells, listed[1]):
                        found.append((len(listed[1].texts), listed[1].labels[0].isdigit()))
                    elif listed or key.isdigit():
                        unlisted += 1
                    else:
                        others += 1
        return mode(found) if len(found) > unlisted + min(others, 2) else (0, False)


def _listed(question: str, usual_count: int) -> tuple[str, Options] | None:
    if (listing := listing_in(question, usual_count)) is None:
        return None
    stem, (labels, texts, reordered) = listing
    return stem, Options(texts, (), labels, LETTERS if labels[0].isdigit() else (), reordered)


def _digest(content: list[str]) -> str:
    return hashlib.sha256("\0".join(content).encode()).hexdigest()[:12]
