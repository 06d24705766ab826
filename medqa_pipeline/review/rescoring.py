"""The scores as reviewers would have them, and how far the graders agree with the reviewers."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from medqa_pipeline.analysis.statistics import share_interval
from medqa_pipeline.core.items import Item
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.replies import Reply
from medqa_pipeline.core.scores import Outcome, Shown
from medqa_pipeline.grading.graders import Grading
from medqa_pipeline.review import references
from medqa_pipeline.review.verdicts import CHANGE, EXCLUDE, Verdict
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.parquet import read_rows

_OF_REPLY = ["item", "condition", "draw", "rotation", "outcome", "reply", "finish", "order", "numbered"]
_GRADERS = {"rules": "outcome", "judge": "judged_outcome"}


class Case(NamedTuple):
    """Whether a grader and the reviewers credit one reply or criterion."""

    by_grader: bool
    by_reviewers: bool
    cluster: str


def agreement_row(grader: str, sample: str, cases: list[Case]) -> Row:
    ours, theirs, clusters = map(np.array, zip(*cases, strict=True))
    low, high = share_interval((ours == theirs).astype(np.float64), np.unique(clusters, return_inverse=True)[1])
    return {
        "grader": grader,
        "sample": sample,
        "n": len(cases),
        "agreement": float((ours == theirs).mean()),
        "ci_low": low,
        "ci_high": high,
        "missed": int((theirs & ~ours).sum()),
        "overcredited": int((ours & ~theirs).sum()),
    }


class Rescoring:
    """Applies the verdicts to one model after another, and notes which replies they met."""

    def __init__(self, items: list[Item], verdicts: list[Verdict], grading: Grading) -> None:
        self._items, self._grading = items, grading
        self._excluded = {n for verdict in verdicts if verdict.word == EXCLUDE for n in verdict.items}
        self._keys = {n: verdict.keys for verdict in verdicts if verdict.word == CHANGE for n in verdict.items}
        self._on_replies = {(n, verdict.reply): verdict for verdict in verdicts if verdict.reply for n in verdict.items}
        self._touched = {n for verdict in verdicts for n in verdict.items}
        self._met: set[tuple[int, str]] = set()
        # By grader, whether it credits each reviewed reply that it decided.
        self._credits: dict[str, dict[tuple[int, str], bool]] = {grader: {} for grader in _GRADERS}

    def corrected(self, replies: Path, scores: pa.Table) -> Iterator[Row]:
        """Yield a row for each score that a verdict decides.

        `place` is its place in `scores`, whose rows are the replies'.
        """
        for place, row in enumerate(read_rows(replies, _OF_REPLY)):
            if (n := row["item"]) not in self._touched or row["draw"] != MAIN_DRAW or row["rotation"]:
                continue
            about = {"place": place, "condition": row["condition"], "item_id": self._items[n].item_id}
            if verdict := self._verdict_on(row):
                self._met.add((verdict.items[0], verdict.reply))
                for grader, column in _GRADERS.items():
                    if (outcome := scores[column][place].as_py()) not in (None, Outcome.UNDECIDED):
                        self._credits[grader].setdefault((verdict.items[0], verdict.reply), outcome == Outcome.CORRECT)
            if n in self._excluded:
                yield about | {"outcome": None, "reason": "excluded"}
            elif verdict:
                yield about | {"outcome": verdict.word, "reason": "verdict"}
            elif n in self._keys and row["outcome"] is None:
                yield about | {"outcome": self._regraded(row), "reason": "key"}

    def status(self, verdict: Verdict) -> str:
        if not verdict.items:
            return "question_changed"
        is_met = not verdict.reply or (verdict.items[0], verdict.reply) in self._met
        return "applied" if is_met else "no_such_reply"

    def agreement(self) -> Iterator[Row]:
        """Yield the graders' agreement with the reviewers.

        Corrected and excluded questions are left out, as no grader's fault.
        """
        for grader, credited in self._credits.items():
            cases = [
                Case(credits, self._on_replies[n, reply].word == Outcome.CORRECT, str(self._items[n].cluster))
                for (n, reply), credits in credited.items()
                if n not in self._keys and n not in self._excluded
            ]
            yield from [agreement_row(grader, "doubtful", cases)] if cases else []

    def _verdict_on(self, row: Row) -> Verdict | None:
        # Where the options were moved, the same words mean another answer.
        if row["outcome"] or not row["reply"] or (row["order"] and row["order"] != sorted(row["order"])):
            return None
        return self._on_replies.get((row["item"], references.of_reply(row["reply"])))

    def _regraded(self, row: Row) -> Outcome:
        shown, reply = Shown(row["order"], bool(row["numbered"])), Reply(row["reply"], row["finish"])
        outcomes = [
            self._grading.grader_for(key).score(replace(self._items[row["item"]], key=key), shown, reply, {}).outcome
            for key in self._keys[row["item"]]
        ]
        return Outcome.CORRECT if Outcome.CORRECT in outcomes else outcomes[0]
