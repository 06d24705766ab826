"""The random sample of replies that clinicians mark, and the corrected score that follows from their marks.

Questions are drawn in the order of their references, which are hashes. So the draw needs no record, a larger sample
begins with a smaller one, and models are marked on the same questions.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from medqa_pipeline.analysis.statistics import FEWEST_MARKED, corrected_mean, usable_length
from medqa_pipeline.core.items import Item, RubricKey
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.scores import REPLIED, Outcome, Reporting
from medqa_pipeline.grading.rubric import value_of_criteria
from medqa_pipeline.review import references
from medqa_pipeline.review.rescoring import Case, agreement_row
from medqa_pipeline.review.verdicts import CREDITS, Verdict
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.parquet import read_rows

_OF_SCORE = [
    *("item", "condition", "draw", "rotation", "reply", "reply_length"),
    *("outcome", "rule", "value", "judged_outcome"),
]
_OPEN_OUTCOMES = (Outcome.CORRECT, Outcome.INCORRECT, Outcome.UNDECIDED, Outcome.NO_ANSWER)


def can_be_drawn(score: Row, is_rubric: bool) -> bool:
    """Return whether a reply to an open or rubric question has anything to mark. No verdict of a judge decides this."""
    if is_rubric:
        return bool(score["rule"] == "rubric")
    return score["outcome"] in _OPEN_OUTCOMES and bool(score["reply_length"])


class _Reply(NamedTuple):
    """A reply that can be drawn. It has a row of the workbook for each of `subjects`, and None for an empty one."""

    place: int
    score: Row
    subjects: list[tuple[str, str, str]]
    marks: list[bool | None]


class Correction:
    """Applies the sample's marks to one model after another. `remarks` say where empty rows cost precision."""

    def __init__(self, items: list[Item], verdicts: list[Verdict], reporting: Reporting) -> None:
        self._items, self._reporting = items, reporting
        self._marks = {verdict.subject: verdict.word in CREDITS for verdict in verdicts}
        self._marked_items = {n for verdict in verdicts for n in verdict.items}
        self._met: set[tuple[str, str, str]] = set()
        self._waiting: set[tuple[str, str, str]] = set()
        self._used: set[tuple[str, str, str]] = set()
        self._cases: dict[str, dict[tuple[str, str, str], Case]] = {"rules": {}, "judge": {}}
        self.remarks: list[str] = []

    @cached_property
    def _questions(self) -> list[str]:
        return [references.of_question(item.question, item.key.text) for item in self._items]

    def metric_rows(self, model: str, scores: Path, judgements: Path | None) -> Iterator[Row]:
        """Yield `score_corrected` for each condition in which enough of the model's sample is marked."""
        by_condition = defaultdict(list)
        for place, row in enumerate(read_rows(scores, _OF_SCORE) if self._marks else ()):
            if row["draw"] == MAIN_DRAW and not row["rotation"]:
                by_condition[row["condition"]].append((place, row | {"reply": self._reference_of_reply(row)}))
        verdicts = self._verdicts_of_judge(judgements) if by_condition and judgements else {}
        for condition, rows in by_condition.items():
            # The replies that `score` is the mean of.
            counted = [
                (place, row)
                for place, row in rows
                if row["value"] is not None or (row["outcome"] in REPLIED and not self._is_rubric(row))
            ]
            drawn = sorted(self._drawable(rows), key=lambda reply: reply.subjects[0][0])
            self._met.update(subject for reply in drawn for subject in reply.subjects if subject in self._marks)
            places = {place for place, _ in counted}
            self._waiting.update(
                own for reply in drawn if reply.place not in places for own in reply.subjects if own in self._marks
            )
            drawn = [reply for reply in drawn if reply.place in places]
            if sample := self._sample(f"{model}, {condition}", drawn):
                self._compare(sample, verdicts)
                where = {"condition": condition, "draw": MAIN_DRAW, "language": "all", "slice": "all"}
                about = {"slice_value": "all", "metric": "score_corrected", "coverage": len(counted) / len(rows)}
                yield where | about | self._estimate(counted, drawn, sample, verdicts)

    def status(self, verdict: Verdict) -> str:
        if not verdict.items:
            return "question_changed"
        if verdict.subject not in self._met:
            return "no_such_reply"
        if verdict.subject in self._used:
            return "applied"
        return "awaits_judge" if verdict.subject in self._waiting else "out_of_turn"

    def agreement(self) -> Iterator[Row]:
        return (agreement_row(grader, "random", [*own.values()]) for grader, own in self._cases.items() if own)

    def _is_rubric(self, row: Row) -> bool:
        return isinstance(self._items[row["item"]].key, RubricKey)

    def _reference_of_reply(self, row: Row) -> str:
        return references.of_reply(row["reply"]) if row["reply"] and row["item"] in self._marked_items else ""

    def _verdicts_of_judge(self, judgements: Path) -> dict[tuple[int, str], bool]:
        rows = read_rows(judgements, ["place", "case", "verdict"])
        return {(row["place"], row["case"]): row["verdict"] in CREDITS for row in rows if row["verdict"]}

    def _drawable(self, rows: list[tuple[int, Row]]) -> Iterator[_Reply]:
        for place, row in rows:
            item = self._items[row["item"]]
            if not item.question.options and can_be_drawn(row, self._is_rubric(row)):
                count = len(item.key.criteria) if isinstance(item.key, RubricKey) else 0
                subjects = [(self._questions[row["item"]], row["reply"], mark) for mark in references.of_marks(count)]
                yield _Reply(place, row, subjects, [self._marks.get(subject) for subject in subjects])

    def _sample(self, name: str, drawn: list[_Reply]) -> list[_Reply]:
        blank = np.array([reply.marks.count(None) / len(reply.marks) for reply in drawn])
        if not (blank < 1).any():
            return []
        length = usable_length(blank)
        if not length:
            self.remarks.append(f"{name}: no corrected score, which needs its first {FEWEST_MARKED} replies marked")
        elif skipped := np.count_nonzero(blank[:length]):
            self.remarks.append(f"{name}: {skipped:,} of its first {length:,} replies have empty rows")
        return drawn[:length]

    def _compare(self, sample: list[_Reply], verdicts: dict[tuple[int, str], bool]) -> None:
        """Note each mark beside what the judge or the rules said."""
        for reply in sample:
            row, is_rubric = reply.score, self._is_rubric(reply.score)
            grader = "judge" if is_rubric or row["judged_outcome"] else "rules"
            said = self._said(reply, verdicts)
            for subject, mark, credited in zip(reply.subjects, reply.marks, said, strict=True):
                if mark is not None:
                    self._used.add(subject)
                if mark is not None and row["value"] is not None:
                    self._cases[grader].setdefault(subject, Case(credited, mark, str(self._items[row["item"]].cluster)))

    def _said(self, reply: _Reply, verdicts: dict[tuple[int, str], bool]) -> list[bool]:
        if not self._is_rubric(reply.score):
            return [bool(reply.score["value"])]
        return [verdicts[reply.place, f"criterion {n}"] for n in range(1, len(reply.marks) + 1)]

    def _values(self, reply: _Reply, verdicts: dict[tuple[int, str], bool]) -> list[float]:
        """Return its value by the marks, with its empty rows as the judge has them, at their worst, and at their best."""
        row, key = reply.score, self._items[reply.score["item"]].key
        best = [criterion.points > 0 for criterion in key.criteria] if isinstance(key, RubricKey) else [True]
        values = []
        for guesses in (self._said(reply, verdicts), [not each for each in best], best):
            met = [guess if mark is None else mark for mark, guess in zip(reply.marks, guesses, strict=True)]
            fraction = value_of_criteria(key.criteria, met) if isinstance(key, RubricKey) else float(met[0])
            values.append(self._reporting.value(fraction, row["reply_length"], row["outcome"]) or 0.0)
        return values

    def _estimate(
        self,
        counted: list[tuple[int, Row]],
        drawn: list[_Reply],
        sample: list[_Reply],
        verdicts: dict[tuple[int, str], bool],
    ) -> Row:
        """Return the corrected score. Its interval holds however the empty rows would have been marked."""
        index = {place: n for n, (place, _) in enumerate(counted)}
        judged = np.array([row["value"] or 0.0 for _, row in counted])
        clusters = np.unique([str(self._items[row["item"]].cluster) for _, row in counted], return_inverse=True)[1]
        is_settled = np.ones(len(counted), bool)
        is_settled[[index[reply.place] for reply in drawn]] = False
        marked = np.full((3, len(counted)), np.nan)
        for reply in sample:
            marked[:, index[reply.place]] = self._values(reply, verdicts)
        skipped = [index[reply.place] for reply in sample if set(reply.marks) == {None}]
        marked[0, skipped] = np.nan
        found = [corrected_mean(judged, values, clusters, is_settled) for values in marked]
        figures = found[0].value, min(each.ci_low for each in found), max(each.ci_high for each in found)
        value, low, high = (min(1.0, max(0.0, figure)) for figure in figures)
        return {"value": value, "ci_low": low, "ci_high": high, "n": len(sample) - len(skipped)}
