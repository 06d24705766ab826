"""The scores: each reply against its key, with the judge's verdict where there is one."""

import math
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from medqa_pipeline.analysis.confidence import confidence_of
from medqa_pipeline.analysis.samples import VOTE_COLUMNS, vote_shares
from medqa_pipeline.core import progress
from medqa_pipeline.core.items import Item, Question
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.scores import REPLIED, Outcome, value_of
from medqa_pipeline.core.steps import Findings
from medqa_pipeline.grading.grade import grade, has_several_letters
from medqa_pipeline.grading.judge import judge_prompt, judged_outcome, needs_judge
from medqa_pipeline.pipeline.cache import CachedResult
from medqa_pipeline.pipeline.items import Items
from medqa_pipeline.pipeline.replies import Replies
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.files import replacing
from medqa_pipeline.storage.items import read_items
from medqa_pipeline.storage.parquet import read_rows, read_table, write_rows
from medqa_pipeline.storage.plans import StoredReplies, question_digest
from medqa_pipeline.storage.schemas import REPLY_ROWS, SCORE_ROWS


class Scores(CachedResult):
    @property
    def table(self) -> Path:
        return self.folder / "scores.parquet"

    @property
    def verdicts(self) -> Path:
        """The judge's replies that it used. The file is absent if there are none."""
        return self.folder / "verdicts.parquet"

    @property
    def count(self) -> int:
        return int(self.facts["scores"])

    @property
    def draws(self) -> list[str]:
        return list(self.facts["draws"])


def write_scores(
    out: Path, items: Items, replies: Replies, circular: bool, judge_name: str | None, verdicts: StoredReplies | None
) -> Findings:
    keyed, said, draws = list(read_items(items.table)), [], set()
    several = has_several_letters(keyed)
    requests = verdicts.plan.requests() if verdicts else {}

    def verdict_on(item: Item, row: Row) -> Row:
        case = question_digest(Question(judge_prompt(item, row["reply"]), (), "en")), row["condition"]
        if verdicts is None or case not in requests:
            return {"awaits_judge": True}
        [verdict] = verdicts.with_replies([{"request_sha256": requests[case][0], "draw": MAIN_DRAW}])
        if "reply" not in verdict:
            return {"awaits_judge": True}
        said.append(verdict | {"reasoning": None})
        outcome = judged_outcome(item, verdict["reply"], verdict["finish"])
        heard = {"judge_reply": verdict["reply"], "judge_request_sha256": verdict["request_sha256"]}
        return heard | {
            "judge": outcome and judge_name,
            "judged_outcome": outcome,
            "value": value_of(outcome),
            "awaits_judge": outcome is None,
        }

    def rows() -> Iterator[Row]:
        for (n, _, draw), group in groupby(read_rows(replies.table), itemgetter("item", "condition", "draw")):
            rotations = [_graded(keyed[n], row, several) for row in group]
            first = rotations[0]
            draws.add(draw)
            if draw == MAIN_DRAW and circular:
                first["circular_outcome"] = _circular([row["outcome"] for row in rotations])
            if draw == MAIN_DRAW and judge_name and needs_judge(keyed[n], first["reply"], first["outcome"]):
                first |= verdict_on(keyed[n], first)
            yield from rotations

    with progress.task("Scoring"):
        count = write_rows(out / "scores.parquet", SCORE_ROWS, rows())
    if MAIN_DRAW in draws and len(draws) > 1:
        _add_votes(out / "scores.parquet", len(draws))
    if said:
        write_rows(out / "verdicts.parquet", REPLY_ROWS, said)
    return Findings({"scores": count, "draws": sorted(draws)})


def _graded(item: Item, row: Row, several: bool) -> Row:
    row["item_id"], row["language"] = item.item_id, item.question.language
    if row["outcome"] is None:
        order, numbered = row.get("order"), bool(row.get("numbered"))
        score = grade(
            item, row["reply"], row["finish"], row["rotation"], order=order, numbered=numbered, allows_several=several
        )
        row |= score._asdict() | {"value": value_of(score.outcome), "reply_length": len(row["reply"])}
        if order and row.get("likelihoods"):  # They came in the order in which the options were shown.
            row["likelihoods"] = [row["likelihoods"][order.index(option)] for option in range(len(order))]
        row |= {} if row["rotation"] else confidence_of(row, len(item.question.options))
    return row


def _add_votes(path: Path, samples: int) -> None:
    """Confidence from the draws' agreement, for a model that has given none of its own."""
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
    """An item counts only once all its rotations have a reply; else a failure of ours would decide it."""
    absent = [outcome for outcome in rotations if outcome not in REPLIED]
    return next(iter(absent + [outcome for outcome in rotations if outcome != Outcome.CORRECT]), Outcome.CORRECT)
