"""The scores: each reply against its key, with the judge's verdict where there is one, and the metrics that follow."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from medqa_pipeline.analysis import outcomes
from medqa_pipeline.analysis.comparisons import comparison_rows
from medqa_pipeline.analysis.confidence import confidence_of
from medqa_pipeline.analysis.item_stats import item_stats
from medqa_pipeline.analysis.metrics import metric_rows
from medqa_pipeline.analysis.samples import VOTE_COLUMNS, vote_shares
from medqa_pipeline.analysis.sides import COLUMNS, sides_of
from medqa_pipeline.benchmarks import Benchmark
from medqa_pipeline.core import progress
from medqa_pipeline.core.items import Item, Question
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.scores import REPLIED, Outcome, value_of
from medqa_pipeline.core.steps import Findings
from medqa_pipeline.core.tables.figures import COMPARISONS, METRICS
from medqa_pipeline.grading.grade import grade, has_several_letters
from medqa_pipeline.grading.judge import judge_prompt, judged_outcome, needs_judge
from medqa_pipeline.inputs.limits import STRATUM_VALUES
from medqa_pipeline.pipeline.cache import CachedResult
from medqa_pipeline.pipeline.items import Items
from medqa_pipeline.pipeline.replies import Replies
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.files import replacing
from medqa_pipeline.storage.items import read_items
from medqa_pipeline.storage.parquet import read_rows, read_table, write_rows, write_table
from medqa_pipeline.storage.plans import StoredReplies, question_digest
from medqa_pipeline.storage.schemas import REPLY_ROWS, SCORE_ROWS, schema_of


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


class Metrics(CachedResult):
    @property
    def table(self) -> Path:
        return self.folder / "metrics.parquet"

    @property
    def headlines(self) -> list[Row]:
        """The pooled figure of the main draw, under each condition."""
        return list(self.facts["headlines"])


class Comparisons(CachedResult):
    @property
    def table(self) -> Path:
        return self.folder / "comparisons.parquet"

    @property
    def item_stats(self) -> Path:
        return self.folder / "item_stats.parquet"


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


def write_metrics(out: Path, reader: Benchmark, items: Items, scores: Scores) -> Findings:
    table = read_table(scores.table, outcomes.SCORE_COLUMNS)
    # The part that has the main draw holds the model's samples and nothing else.
    samples = len(scores.draws) if MAIN_DRAW in scores.draws else 1
    rows = list(metric_rows(sliced_items(items.table), table, reader.reporting, samples))
    write_rows(out / "metrics.parquet", schema_of(METRICS, ["benchmark", "model"]), rows)
    pooled, place = (MAIN_DRAW, "all", "all", "accuracy"), itemgetter("draw", "language", "slice", "metric")
    return Findings({"headlines": [row for row in rows if place(row) == pooled]})


def write_comparisons(
    out: Path, items: Items, scores: list[tuple[str, Scores]], plain: dict[str, str], controls: list[str]
) -> Findings:
    """`plain` names the plain self of each model under a protocol. `controls` have no vote on suspect keys."""
    sides = sides_of({model: read_table(own.table, COLUMNS) for model, own in scores})
    voters = {(model, condition): side for (model, condition), side in sides.items() if model not in controls}
    stats = item_stats(sliced_items(items.table), voters, plain)
    item_ids = read_table(items.table, ["item_id"])["item_id"]
    write_table(out / "item_stats.parquet", stats.append_column("item_id", item_ids))
    rows = comparison_rows(sliced_items(items.table), sides, plain)
    return Findings(
        {"comparisons": write_rows(out / "comparisons.parquet", schema_of(COMPARISONS, ["benchmark"]), rows)}
    )


@lru_cache(maxsize=1)
def sliced_items(table: Path) -> outcomes.Items:
    return outcomes.Items(read_table(table, outcomes.ITEM_COLUMNS), STRATUM_VALUES)
