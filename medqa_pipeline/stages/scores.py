"""The scores: each reply against its key, with the judge's verdict beside it where there is one."""

import math
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from medqa_pipeline.analysis.confidence import confidence_of
from medqa_pipeline.analysis.samples import VOTE_COLUMNS, vote_shares
from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.core import progress
from medqa_pipeline.core.items import Item, Question
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.scores import REPLIED, Outcome
from medqa_pipeline.core.steps import Version
from medqa_pipeline.grading.grade import grade, has_several_letters
from medqa_pipeline.grading.judge import judge_prompt, judged_outcome, needs_judge
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.events import JudgeAsked, ModelAsked
from medqa_pipeline.storage.files import replacing
from medqa_pipeline.storage.items import read_items
from medqa_pipeline.storage.manifests import Made, Manifest, key_of
from medqa_pipeline.storage.parquet import read_rows, read_table, write_rows
from medqa_pipeline.storage.plans import Held, Plan, question_digest
from medqa_pipeline.storage.run import Run
from medqa_pipeline.storage.schemas import REPLY_ROWS, SCORE_ROWS


def verdicts(run: Run, name: str, asked: ModelAsked | None, judge_settings: ModelSettings | None) -> Held | None:
    """What the archive holds of the judge's replies."""
    if asked is None or judge_settings is None:
        return None
    judged = run.history.latest(JudgeAsked, benchmark=name, model=asked.model, shaping=key_of(judge_settings.shaping()))
    if judged is None:
        return None
    plan, archive = Plan(run.data, judged.plan), run.archive(judged.shelf)
    return Held(plan, archive.state(plan.hashes, [MAIN_DRAW]), judge_settings.prices, archive)


def verdicts_version(verdicts: Held | None) -> Version:
    return Version(key_of(verdicts))


def scores(
    out: Path, items: Manifest, replies: Manifest, circular: bool, judge_name: str | None, verdicts: Held | None
) -> Made:
    keyed, said, draws = list(read_items(items.file("items"))), [], set()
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
        return heard | {"judge": outcome and judge_name, "judged_outcome": outcome, "awaits_judge": outcome is None}

    def rows() -> Iterator[Row]:
        for (n, _, draw), group in groupby(read_rows(replies.file("replies")), itemgetter("item", "condition", "draw")):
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
    return Made({"scores": count, "draws": sorted(draws)})


def _graded(item: Item, row: Row, several: bool) -> Row:
    row["item_id"], row["language"] = item.item_id, item.question.language
    if row["outcome"] is None:
        order, numbered = row.get("order"), bool(row.get("numbered"))
        score = grade(
            item, row["reply"], row["finish"], row["rotation"], order=order, numbered=numbered, allows_several=several
        )
        row |= score._asdict()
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
