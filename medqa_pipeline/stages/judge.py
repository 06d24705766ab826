"""Asking a judge about open answers and unread replies. It is asked, and archived, like any other model."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from medqa_pipeline.asking.fulfil import failure_of, fulfil, missing
from medqa_pipeline.asking.outgoing import Outgoing, Shard, pending_in, planned_as
from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.core.items import Question
from medqa_pipeline.core.prompts import MAIN_DRAW, Prompt, Trial
from medqa_pipeline.core.steps import StepResult
from medqa_pipeline.grading.grade import grade, has_several_letters
from medqa_pipeline.grading.judge import judge_prompt, needs_judge
from medqa_pipeline.providers import PROVIDERS
from medqa_pipeline.providers.base import Provider
from medqa_pipeline.storage import plans
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.events import JudgeAsked
from medqa_pipeline.storage.items import read_items
from medqa_pipeline.storage.manifests import Made, Manifest, key_of
from medqa_pipeline.storage.parquet import read_rows, write_rows
from medqa_pipeline.storage.run import Run

_CASES = pa.schema([(name, pa.string()) for name in ("item_id", "condition", "prompt")])


def cases(out: Path, items: Manifest, main_replies: Manifest) -> Made:
    """The replies that the rules leave to the judge, each as the prompt that it is shown."""

    def rows() -> Iterator[Row]:
        keyed = list(read_items(items.file("items")))
        several = has_several_letters(keyed)
        for row in read_rows(
            main_replies.file("replies"), ["item", "condition", "draw", "rotation", "reply", "finish"]
        ):
            if row["reply"] and row["draw"] == MAIN_DRAW and not row["rotation"]:
                item = keyed[row["item"]]
                if needs_judge(
                    item, row["reply"], grade(item, row["reply"], row["finish"], allows_several=several).outcome
                ):
                    yield row | {"item_id": item.item_id, "prompt": judge_prompt(item, row["reply"])}

    return Made({"cases": write_rows(out / "cases.parquet", _CASES, rows())})


def judge(run: Run, judge_settings: ModelSettings) -> Provider[Any]:
    kind = PROVIDERS[judge_settings.provider]
    return kind(judge_settings, kind.current_revision(judge_settings)).adapted(run.history)


def judge_planned(out: Path, cases: Manifest, judge: Provider[Any]) -> Made:
    rows = (planned_as(trial, prompt.question, judge, prompt, {}) for trial, prompt in _prompts(cases).items())
    return Made({"requests": write_rows(out / "plan.parquet", plans.SCHEMA, rows)})


def record_plan(
    run: Run, name: str, model: str, judge_name: str, judge: Provider[Any], judge_planned: Manifest
) -> None:
    event = JudgeAsked(
        benchmark=name,
        model=model,
        judge=judge_name,
        settings=judge.settings.as_written(),
        shaping=key_of(judge.settings.shaping()),
        plan=plans.keep_plan(run.data, judge_planned.file("plan")),
        shelf=judge.shelf,
    )
    run.history.update(event, "benchmark", "model")


def ask(
    run: Run, name: str, model: str, judge_name: str, judge: Provider[Any], cases: Manifest, judge_planned: Manifest
) -> StepResult:
    wanted = list(pending_in(judge_planned.file("plan"), {MAIN_DRAW: None}))
    if needed := missing(archive := run.archive(judge.shelf), wanted):
        has_replies = any(pending.key in archive for pending in wanted)
        outgoing = Outgoing(deque(needed), judge, _prompts(cases).get, run.store(name), {}, (name, model), has_replies)
        fulfil(run, judge_name, f"{name}: asking the judge {judge_name}", outgoing, Shard())
    error = failure_of(run, name, judge_name, run.archive(judge.shelf), wanted)
    return StepResult(cases.facts | {"judge": judge_name}, error=error and f"its judge {judge_name}: {error}")


def _prompts(cases: Manifest) -> dict[Trial, Prompt]:
    return {
        Trial(row["item_id"], row["condition"]): Prompt.single(row["prompt"], Question(row["prompt"], (), "en"))
        for row in read_rows(cases.file("cases"))
    }
