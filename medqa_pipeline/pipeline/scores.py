"""The scores: each reply against its key, with the judge's verdicts where there are any."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from medqa_pipeline.analysis.confidence import confidence_of
from medqa_pipeline.analysis.draws import VOTE_COLUMNS, vote_shares
from medqa_pipeline.core import progress
from medqa_pipeline.core.items import Item, Question
from medqa_pipeline.core.prompts import MAIN_DRAW, Prompt, Trial
from medqa_pipeline.core.replies import Reply, split_reasoning
from medqa_pipeline.core.scores import REPLIED, JudgePrompt, Outcome, Reporting, Shown, Verdict, sample_draws
from medqa_pipeline.core.steps import Findings
from medqa_pipeline.grading.graders import ANSWER, Grader, Grading
from medqa_pipeline.pipeline.cache import CachedResult
from medqa_pipeline.pipeline.replies import Replies
from medqa_pipeline.pipeline.snapshots import Items
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.files import replacing
from medqa_pipeline.storage.items import read_items
from medqa_pipeline.storage.parquet import JUDGEMENT_ROWS, SCORE_ROWS, read_columns, read_rows, read_table, write_rows
from medqa_pipeline.storage.plans import StoredReplies, question_digest

ATTEMPTS = sample_draws(4)
"""The draws in which the judge is asked one question, until its verdict can be read.

An answer's verdict is given up after two. A criterion's gets them all, since without it the reply's others are wasted.
"""
_ANSWER_ATTEMPTS = 2
_USAGE = ("input_tokens", "output_tokens", "cost")
_OF_ANSWER = ["item", "condition", "draw", "rotation", "outcome", "reply", "finish", "order", "numbered"]


class Answer(NamedTuple):
    """A reply with all that grading it takes. `place` is its row in its file."""

    place: int
    trial: Trial
    item: Item
    shown: Shown
    reply: Reply
    grader: Grader

    def judge_prompts(self) -> dict[str, JudgePrompt]:
        return self.grader.judge_prompts(self.item, self.shown, self.reply)


@dataclass(frozen=True)
class Gradable:
    """One part of a model's replies, and how they are graded. `shown` is what holds for all its questions."""

    items: Items
    replies: Replies
    grading: Grading
    shown: Shown

    def answer(self, place: int, item: Item, row: Row) -> Answer:
        order, count = row["order"], len(item.question.options)
        if row["rotation"] and not order:
            order = [(option + row["rotation"]) % count for option in range(count)]
        shown = (
            self.shown._replace(order=order, numbered=bool(row["numbered"])) if order or row["numbered"] else self.shown
        )
        trial = Trial(item.item_id, row["condition"], row["rotation"], row["draw"])
        return Answer(place, trial, item, shown, Reply(row["reply"], row["finish"]), self.grading.grader_for(item.key))

    def answers(self, draws: Collection[str] | None = None) -> Iterator[Answer]:
        """Yield the replies that a judge may be asked about, in these draws or in all.

        Rotations are left to the rules.
        """
        items = list(read_items(self.items.table))
        for place, row in enumerate(read_rows(self.replies.table, _OF_ANSWER)):
            if row["outcome"] is None and not row["rotation"] and (draws is None or row["draw"] in draws):
                yield self.answer(place, items[row["item"]], row)


def as_question(prompt: Prompt) -> Question:
    """Return the question under whose digest a judge's plan lists this prompt."""
    return Question(prompt.text, (), "en")


class Judgements(CachedResult):
    @property
    def table(self) -> Path:
        return self.folder / "judgements.parquet"

    @property
    def counts(self) -> dict[str, int]:
        """How many `cases` there are, how many have `verdicts`, are `unread`, or are `unplanned`: in no plan yet."""
        return {name: int(self.facts[name]) for name in ("cases", "verdicts", "unread", "unplanned")}

    @property
    def retries(self) -> list[tuple[int, str, int]]:
        """The place, the case and the attempts so far of each unread verdict that is to be asked again."""
        names = "place", "case", "attempts", "verdict", "points"
        rows = zip(*read_columns(self.table, *names), strict=True) if self.facts["unread"] else ()
        return [
            (place, case, attempts)
            for place, case, attempts, verdict, points in rows
            if verdict is None and 0 < attempts < (_ANSWER_ATTEMPTS if points is None else len(ATTEMPTS))
        ]


class Scores(CachedResult):
    @property
    def table(self) -> Path:
        return self.folder / "scores.parquet"

    @property
    def count(self) -> int:
        return int(self.facts["scores"])

    @property
    def draws(self) -> list[str]:
        return list(self.facts["draws"])


def write_judgements(out: Path, gradable: Gradable, draws: list[str] | None, stored: StoredReplies | None) -> Findings:
    """Write a row for each question to the judge about the replies in these draws, with its verdict if it has one."""
    requests, counts = stored.plan.by_question() if stored else {}, Counter[str]()

    def rows() -> Iterator[Row]:
        for answer in gradable.answers(draws):
            about, prompts = answer.trial._asdict() | {"place": answer.place}, answer.judge_prompts()
            hashes = [requests.get(question_digest(as_question(one.prompt))) for one in prompts.values()]
            counts["unplanned"] += hashes.count(None)
            asked = [{"request_sha256": sha256, "draw": MAIN_DRAW} for sha256 in hashes]
            for (case, one), said in zip(prompts.items(), stored.with_replies(asked) if stored else asked, strict=True):
                row = _verdict_columns(answer, said, stored)
                counts["verdicts" if row["verdict"] else "unread" if row["attempts"] else "missing"] += 1
                yield (
                    about | row | {"case": case, "subject": one.subject, "points": one.points, "tags": one.tags or None}
                )

    with progress.task("Reading verdicts"):
        cases = write_rows(out / "judgements.parquet", JUDGEMENT_ROWS, rows())
    return Findings({"cases": cases} | {name: counts[name] for name in ("verdicts", "unread", "unplanned")})


def _verdict_columns(answer: Answer, said: Row, stored: StoredReplies | None) -> Row:
    """Return the columns of the first attempt whose verdict can be read, with the usage of all attempts up to it."""
    sha256 = said["request_sha256"]
    row = {"request_sha256": sha256, "attempts": 0, "verdict": None, "reason": said.get("error", "not asked yet")}
    while stored and "reply" in said:
        verdict = answer.grader.read_verdict(answer.item, answer.shown, Reply(said["reply"], said["finish"]))
        row |= {name: (row.get(name) or 0) + said[name] for name in _USAGE if said.get(name) is not None}
        row |= {"request_sha256": said["request_sha256"], "attempts": row["attempts"] + 1, "latency": said["latency"]}
        row["reason"], row["said"] = verdict.reason if verdict else said["reply"], said["reply"]
        if verdict or row["attempts"] == len(ATTEMPTS):
            return row | {"verdict": verdict and verdict.word}
        [said] = stored.with_replies([{"request_sha256": sha256, "draw": ATTEMPTS[row["attempts"]]}])
    return row


def write_scores(
    out: Path, gradable: Gradable, reporting: Reporting, circular: bool, judge: str | None, judged: Judgements | None
) -> Findings:
    items, draws = list(read_items(gradable.items.table)), set()
    columns = ["place", "case", "verdict", "said", "request_sha256"]
    heard = groupby(read_rows(judged.table, columns) if judged else (), itemgetter("place"))

    def graded() -> Iterator[Row]:
        # Both files are in the replies' order.
        judged_place, cases = next(heard, (None, ()))
        for place, row in enumerate(read_rows(gradable.replies.table)):
            item, own = items[row["item"]], {}
            row["item_id"], row["language"] = item.item_id, item.question.language
            if place == judged_place:
                own = {case["case"]: case for case in cases}
                judged_place, cases = next(heard, (None, ()))
            if not row["outcome"]:
                row = _graded(gradable.answer(place, item, row), row, judge, own)
                row["value"] = reporting.value(row["value"], row["reply_length"], row["outcome"])
            yield row

    def rows() -> Iterator[Row]:
        for (_, _, draw), group in groupby(graded(), itemgetter("item", "condition", "draw")):
            rotations = list(group)
            draws.add(draw)
            if draw == MAIN_DRAW and circular:
                rotations[0]["circular_outcome"] = _circular([row["outcome"] for row in rotations])
            yield from rotations

    with progress.task("Scoring"):
        count = write_rows(out / "scores.parquet", SCORE_ROWS, rows())
    if MAIN_DRAW in draws and len(draws) > 1:
        _add_votes(out / "scores.parquet", len(draws))
    return Findings({"scores": count, "draws": sorted(draws)})


def _graded(answer: Answer, row: Row, judge: str | None, cases: dict[str, Row]) -> Row:
    verdicts = {name: Verdict(case["verdict"]) if case["verdict"] else None for name, case in cases.items()}
    row |= answer.grader.score(answer.item, answer.shown, answer.reply, verdicts)._asdict()
    row["reply_length"] = len(split_reasoning(row["reply"])[0])
    row["judge"] = judge if any(verdicts.values()) else None
    if (case := cases.get(ANSWER)) and case["said"] is not None:
        row |= {"judge_reply": case["said"], "judge_request_sha256": case["request_sha256"]}
    if (order := row["order"]) and row["likelihoods"]:  # They came in the order in which the options were shown.
        row["likelihoods"] = [row["likelihoods"][order.index(option)] for option in range(len(order))]
    row |= {} if row["rotation"] else confidence_of(row, len(answer.item.question.options))
    return row


def _add_votes(path: Path, samples: int) -> None:
    """Add confidence from the draws' agreement, for a model that has given none of its own."""
    table = read_table(path, [*VOTE_COLUMNS, "confidence"])
    if table["confidence"].null_count < table.num_rows:
        return
    votes = (
        {} if math.isnan(share) else {"confidence": share, "confidence_source": "votes"}
        for share in vote_shares(table, samples)
    )
    with replacing(path) as aside:
        write_rows(aside, SCORE_ROWS, (row | vote for row, vote in zip(read_rows(path), votes, strict=True)))


def _circular(rotations: list[str]) -> str:
    """Return an item's outcome over all its rotations. It counts only once each has a reply."""
    absent = [outcome for outcome in rotations if outcome not in REPLIED]
    return next(iter(absent + [outcome for outcome in rotations if outcome != Outcome.CORRECT]), Outcome.CORRECT)
