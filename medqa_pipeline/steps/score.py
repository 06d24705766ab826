"""The scores, and the metrics and comparisons made of them. Nothing here can ask a model."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from medqa_pipeline.analysis import comparisons, outcomes
from medqa_pipeline.analysis.metrics import metric_rows
from medqa_pipeline.core import progress
from medqa_pipeline.core.items import Item
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.scores import REPLIED, Outcome
from medqa_pipeline.core.tables.figures import COMPARISONS, METRICS
from medqa_pipeline.grading.grade import grade
from medqa_pipeline.grading.judge import judged_outcome, needs_judge
from medqa_pipeline.inputs.limits import STRATUM_VALUES
from medqa_pipeline.steps.run import Evaluation, Run, Scored, Validated, pipeline_version
from medqa_pipeline.storage.items import read_items
from medqa_pipeline.storage.manifests import Made, Manifest, derive
from medqa_pipeline.storage.parquet import read_rows, read_table, write_rows
from medqa_pipeline.storage.schemas import SCORE_ROWS, schema_of

Row = dict[str, Any]


def keyed_items(items: Manifest) -> list[Item]:
    return list(read_items(items.file("items")))


def score(run: Run, evaluation: Evaluation, replies: Manifest) -> Manifest:
    validated = evaluation.validated
    circular = validated.benchmark.settings.circular and evaluation.model.settings.provider != "recorded"

    def rows() -> Iterator[Row]:
        items = keyed_items(validated.items)
        with progress.task(f"{validated.name}: scoring {evaluation.model.name}"):
            for (n, _, draw), group in groupby(
                read_rows(replies.file("replies")), itemgetter("item", "condition", "draw")
            ):
                rotations = [_graded(items[n], row) for row in group]
                first = rotations[0]
                if draw == MAIN_DRAW and circular:
                    first["circular_outcome"] = _circular([row["outcome"] for row in rotations])
                if draw == MAIN_DRAW and evaluation.judge:
                    first["awaits_judge"] = needs_judge(items[n], first["reply"], first["outcome"])
                yield from rotations

    def make(folder: Path) -> Made:
        return Made({"scores": write_rows(folder / "scores.parquet", SCORE_ROWS, rows())})

    inputs = {"items": validated.items.digest, "replies": replies.digest, "circular": circular}
    inputs["judged"] = evaluation.judge is not None
    return derive(_home(run, evaluation) / "scores", inputs, pipeline_version(), run.run_id, make)


def _graded(item: Item, row: Row) -> Row:
    row["item_id"], row["language"] = item.item_id, item.question.language
    if row["outcome"] is None:
        row |= grade(item, row["reply"], row["finish"], row["rotation"])._asdict()
    return row


def _circular(rotations: list[str]) -> str:
    """An item counts only once all its rotations have a reply; else a failure of ours would decide it."""
    absent = [outcome for outcome in rotations if outcome not in REPLIED]
    return next(iter(absent + [outcome for outcome in rotations if outcome != Outcome.CORRECT]), Outcome.CORRECT)


def apply_verdicts(run: Run, evaluation: Evaluation, scores: Manifest, verdicts: Manifest) -> Manifest:
    assert evaluation.judge
    judge = evaluation.judge.name

    def rows() -> Iterator[Row]:
        items = keyed_items(evaluation.validated.items)
        said = {(row["item"], row["condition"]): row for row in read_rows(verdicts.file("verdicts"))}
        for row in read_rows(scores.file("scores")):
            if row["awaits_judge"] and (verdict := said[row["item"], row["condition"]])["reply"] is not None:
                row |= {"judge_reply": verdict["reply"], "judge_request_sha256": verdict["request_sha256"]}
                if outcome := judged_outcome(items[row["item"]], verdict["reply"], verdict["finish"]):
                    row |= {"judge": judge, "judged_outcome": outcome, "awaits_judge": False}
            yield row

    def make(folder: Path) -> Made:
        (folder / "verdicts.parquet").write_bytes(verdicts.file("verdicts").read_bytes())
        return Made({"scores": write_rows(folder / "scores.parquet", SCORE_ROWS, rows())})

    inputs = {"scores": scores.digest, "verdicts": verdicts.digest, "judge": judge}
    return derive(_home(run, evaluation) / "judged", inputs, pipeline_version(), run.run_id, make)


def measure(run: Run, evaluation: Evaluation, scores: Manifest) -> Manifest:
    validated = evaluation.validated

    def make(folder: Path) -> Made:
        table = read_table(scores.file("scores"), outcomes.SCORE_COLUMNS)
        rows = list(metric_rows(_items(validated.items.file("items")), table, validated.benchmark.reporting))
        write_rows(folder / "metrics.parquet", schema_of(METRICS, ["benchmark", "model"]), rows)
        pooled = (MAIN_DRAW, "all", "all", "accuracy")
        headlines = [row for row in rows if itemgetter("draw", "language", "slice", "metric")(row) == pooled]
        return Made({row["condition"]: {"accuracy": row["value"], "coverage": row["coverage"]} for row in headlines})

    inputs = {"items": validated.items.digest, "scores": scores.digest, "format": type(validated.benchmark).__name__}
    return derive(_home(run, evaluation) / "metrics", inputs, pipeline_version(), run.run_id, make)


def compare(run: Run, validated: Validated, scored: Sequence[Scored]) -> Manifest:
    scores = {one.evaluation.model.name: one.scores for one in scored}

    def make(folder: Path) -> Made:
        tables = {name: read_table(manifest.file("scores"), comparisons.COLUMNS) for name, manifest in scores.items()}
        rows = comparisons.comparison_rows(_items(validated.items.file("items")), tables)
        return Made(
            {"comparisons": write_rows(folder / "comparisons.parquet", schema_of(COMPARISONS, ["benchmark"]), rows)}
        )

    inputs = {"items": validated.items.digest, "scores": {name: manifest.digest for name, manifest in scores.items()}}
    return derive(run.data.benchmark(validated.name) / "comparisons", inputs, pipeline_version(), run.run_id, make)


@lru_cache(maxsize=1)
def _items(path: Path) -> outcomes.Items:
    return outcomes.Items(read_table(path, outcomes.ITEM_COLUMNS), STRATUM_VALUES)


def _home(run: Run, evaluation: Evaluation) -> Path:
    return run.data.model(evaluation.validated.name, evaluation.model.name)
