"""What is put before reviewers: suspect keys, replies in doubt and a random sample, from the published tables."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from medqa_pipeline.core.replies import without_reasoning
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.core.text import key_as_text
from medqa_pipeline.grading.statement import bare_answer
from medqa_pipeline.prompting.templates import list_options
from medqa_pipeline.results.queries import where
from medqa_pipeline.review import references
from medqa_pipeline.review.entries import FilledRow
from medqa_pipeline.review.sample import can_be_drawn
from medqa_pipeline.review.verdicts import EXCLUDE, word_of
from medqa_pipeline.storage.database import Connection, Row, each_row
from medqa_pipeline.storage.items import question_of

# Translations follow their question, since a verdict on one does not reach the others.
_KEYS = """
SELECT item_id, suspicion, agreed_answer, models_agreed, models_answered,
       max(suspicion) OVER (PARTITION BY coalesce(pair_id, item_id)) AS highest
FROM item_stats JOIN items USING (benchmark, item_id) WHERE benchmark = $benchmark
QUALIFY highest >= $least ORDER BY highest DESC, coalesce(pair_id, item_id), item_id
"""
# A control's replies are to a question that was spoilt on purpose. The order tells nothing of who gave a reply.
_REPLIES = """
SELECT item_id, reply, outcome, bool_or(coalesce(judged_outcome = 'correct', false)) AS disputed
FROM scores JOIN models USING (benchmark, model) JOIN items USING (benchmark, item_id)
WHERE benchmark = $benchmark AND draw = 'main' AND control IS NULL AND {models}
  AND outcome IN ('correct', 'incorrect', 'undecided', 'no_answer') AND (len(options) = 0 OR judged_outcome <> outcome)
  AND rubric IS NULL AND labels IS NULL
GROUP BY item_id, cluster_id, reply, outcome
ORDER BY max(disputed) OVER (PARTITION BY item_id) DESC, md5(cluster_id), item_id, md5(reply)
"""
_DRAWABLE = """
SELECT model, condition, item_id, reply, reply_length, outcome, rule
FROM scores JOIN models USING (benchmark, model) JOIN items USING (benchmark, item_id)
WHERE benchmark = $benchmark AND draw = 'main' AND control IS NULL AND {models} AND len(options) = 0 AND labels IS NULL
"""
_FIRST_ENTRY = "Mark only the first diagnosis of the list."
_IMAGES = "SELECT sha256, prepared_sha256 FROM images WHERE benchmark = $benchmark AND status = 'ready'"


@dataclass(frozen=True)
class Wanted:
    """`limit` bounds a sheet's new rows. `credited` is how many replies that the rules credit are mixed in.

    `sample` is how many of each model's replies are drawn at random. With it, no other new rows are wanted.
    """

    suspicion: float
    limit: int
    credited: int = 0
    models: Sequence[str] = ()
    sample: int = 0


@dataclass(frozen=True)
class Line:
    """A row of the workbook. `images` names stored files, with None for one that is missing."""

    cells: dict[str, str]
    images: tuple[str | None, ...]


@dataclass(frozen=True)
class Sheet:
    """`waiting` counts the rows that the limit left out."""

    new: list[Line]
    filled: list[Line]
    waiting: int


class Queue:
    """One benchmark's rows. `entries` are those that were filled in before: they are kept, and not asked again."""

    def __init__(self, connection: Connection, benchmark: str, entries: list[FilledRow], wanted: Wanted) -> None:
        self._connection, self._benchmark, self._wanted = connection, benchmark, wanted
        self._items = {row["item_id"]: row for row in self._rows("FROM items WHERE benchmark = $benchmark")}
        self._images = {row["sha256"]: row["prepared_sha256"] for row in self._rows(_IMAGES)}
        filled = [(self._reference_of(entry), entry) for entry in entries]
        self._filled = [(own, entry) for own, entry in filled if not references.is_of_sample(own)]
        self._marked = [(own, entry) for own, entry in filled if references.is_of_sample(own)]
        self._done = {reference for reference, _ in self._filled}
        self._done |= {_question_in(own) for own, entry in self._filled if entry["correct_key"]}
        self._excluded = {_question_in(own) for own, entry in self._filled if word_of(entry) == EXCLUDE}

    def keys(self) -> Sheet:
        rows = {}
        for row in self._rows(_KEYS, least=self._wanted.suspicion):
            other = f"{row['agreed_answer']}\n({row['models_agreed']} of {row['models_answered']} models)"
            cells = {"item": row["item_id"], "other_answer": other if row["agreed_answer"] else ""}
            rows[self._reference(row["item_id"])] = cells
        return self._sheet(rows, of_replies=False)

    def replies(self) -> Sheet:
        rows, credited = {}, set()
        for row in self._rows(_REPLIES.format(models=where(model=self._wanted.models))):
            if row["outcome"] == Outcome.CORRECT and not self._wanted.credited:
                continue
            item, reply = self._items[row["item_id"]], without_reasoning(row["reply"])
            # A bare no to the key yes leaves nothing to decide.
            if reply and not all(bare_answer(text, item["language"]) for text in (reply, item["answer"])):
                reference = self._reference(row["item_id"]) + references.of_reply(row["reply"])
                rows[reference] = {"item": row["item_id"], "reply": reply}
                if row["outcome"] == Outcome.CORRECT:
                    credited.add(reference)
        # References are digests, so their order is as good as a random one.
        for reference in sorted(credited - self._done)[self._wanted.credited :]:
            del rows[reference]
        return self._sheet(rows, of_replies=True)

    def sample(self, is_ranked: bool) -> Sheet:
        """Return the sample's sheet.

        It is in the order of the draw, so whoever stops half-way has marked a random sample.
        """
        rows = {}
        for reference, (item_id, reply) in sorted(self._drawn().items()):
            criteria = [criterion["criterion"] for criterion in self._items[item_id]["rubric"] or ()]
            asked = criteria or [_FIRST_ENTRY if is_ranked else ""]
            for mark, criterion in zip(references.of_marks(len(criteria)), asked, strict=True):
                rows[reference + mark] = {"item": item_id, "reply": reply, "criterion": criterion}
        done = {own for own, entry in self._marked if entry["verdict"]}
        notes = {own: {"note": entry["note"]} for own, entry in self._marked if own in rows and own not in done}
        due = [own for own in rows if own not in done]
        new = [self._line(own, rows[own] | notes.get(own, {}) | {"order": str(n)}) for n, own in enumerate(due, 1)]
        filled = [self._kept(own, entry) for own, entry in self._marked if own not in notes]
        return Sheet(new, [Line(line.cells | {"order": ""}, line.images) for line in filled], 0)

    def _drawn(self) -> dict[str, tuple[str, str]]:
        """Return, by reference, the item and text of each drawn reply. The draw goes by the questions' hashes."""
        if not self._wanted.sample:
            return {}
        by_model: dict[tuple[str, str], list[tuple[str, str, str]]] = defaultdict(list)
        question = cache(self._reference)
        for row in self._rows(_DRAWABLE.format(models=where(model=self._wanted.models))):
            if can_be_drawn(row, bool(self._items[row["item_id"]]["rubric"])):
                own = by_model[row["model"], row["condition"]]
                insort(own, (question(row["item_id"]), row["item_id"], row["reply"]))
                del own[self._wanted.sample :]
        return {
            reference + references.of_reply(reply): (item_id, without_reasoning(reply))
            for own in by_model.values()
            for reference, item_id, reply in own
        }

    def _sheet(self, rows: dict[str, dict[str, str]], of_replies: bool) -> Sheet:
        due = [own for own in rows if own not in self._done and _question_in(own) not in self._excluded]
        due = [] if self._wanted.sample else due
        new = [self._line(own, rows[own]) for own in due[: self._wanted.limit]]
        filled = [self._kept(own, entry) for own, entry in self._filled if ("r" in own) == of_replies]
        return Sheet(new, filled, len(due) - len(new))

    def _line(self, reference: str, cells: dict[str, str]) -> Line:
        item = self._items[cells["item"]]
        own = {"question": _question(item), "key": "" if item["rubric"] else key_as_text(item, " | ")}
        images = tuple(map(self._images.get, item["images"])) or (None,) * item["image_required"]
        return Line(own | cells | {"benchmark": self._benchmark, "reference": reference}, images)

    def _kept(self, reference: str, entry: FilledRow) -> Line:
        """Return a row as it was, if its question has changed: its verdict holds again if the change is undone."""
        if entry["item"] in self._items and self._reference(entry["item"]) == _question_in(reference):
            return self._line(reference, entry.cells)
        return Line(entry.cells | {"benchmark": self._benchmark}, ())

    def _reference(self, item_id: str) -> str:
        item = self._items[item_id]
        return references.of_question(question_of(item), item["answer"])

    def _reference_of(self, entry: FilledRow) -> str:
        if entry["reference"] or entry["item"] not in self._items:
            return entry["reference"].lower()
        return self._reference(entry["item"]) + (references.of_reply(entry["reply"]) if entry["reply"] else "")

    def _rows(self, query: str, **parameters: float) -> Iterator[Row]:
        return each_row(self._connection, query, benchmark=self._benchmark, **parameters)


def _question_in(reference: str) -> str:
    return reference.partition("r")[0]


def _question(item: Row) -> str:
    last = "\n\n".join(filter(None, (item["context"], item["question"], list_options(item["options"]))))
    turns = [("system", item["system"]), *((turn["role"], turn["content"]) for turn in item["turns"] or ())]
    earlier = [f"{role.upper()}: {text}" for role, text in turns if text]
    return "\n\n".join([*earlier, f"USER: {last}"]) if earlier else last
