"""The step `judgements`: ask a judge about open answers and unread replies. It is archived like any other model."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from medqa_pipeline.asking.fulfil import failure_of, fulfil, missing
from medqa_pipeline.asking.outgoing import Outgoing, Pending, Shard, pending_in, planned_as
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.errors import StartOverError
from medqa_pipeline.core.items import Question
from medqa_pipeline.core.prompts import MAIN_DRAW, Prompt, Trial
from medqa_pipeline.core.steps import Findings, StepResult
from medqa_pipeline.grading.grade import grade, has_several_letters
from medqa_pipeline.grading.judge import judge_prompt, needs_judge
from medqa_pipeline.importers.recorded import MISFIT
from medqa_pipeline.pipeline.cache import CachedResult
from medqa_pipeline.pipeline.evaluation import Evaluation, MisfitError
from medqa_pipeline.pipeline.items import Items
from medqa_pipeline.pipeline.replies import Replies
from medqa_pipeline.pipeline.requests import PlanFile, collect_batches
from medqa_pipeline.providers import PROVIDERS
from medqa_pipeline.providers.base import Provider
from medqa_pipeline.storage import plans
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.events import JudgeAsked
from medqa_pipeline.storage.items import read_items
from medqa_pipeline.storage.parquet import read_rows, write_rows

_CASES = pa.schema([(name, pa.string()) for name in ("item_id", "condition", "prompt")])


class _Cases(CachedResult):
    """The replies that the rules leave to the judge, each as the prompt that it is shown."""

    @property
    def prompts(self) -> dict[Trial, Prompt]:
        return {
            Trial(row["item_id"], row["condition"]): Prompt.single(row["prompt"], Question(row["prompt"], (), "en"))
            for row in read_rows(self.folder / "cases.parquet")
        }


class Judging:
    def __init__(self, config: Config, evaluation: Evaluation) -> None:
        self._config, self._evaluation, self._run = config, evaluation, evaluation.run
        self._name = str(evaluation.data.settings.judge)
        self._settings = evaluation.judge or config.models[self._name]

    @cached_property
    def _judge(self) -> Provider[Any]:
        kind = PROVIDERS[self._settings.provider]
        return kind(self._settings, kind.current_revision(self._settings)).adapted(self._run.history)

    @cached_property
    def _cases(self) -> _Cases:
        own = self._evaluation
        return _Cases.of(own.folder / "cases", self._run.run_id, _write_cases, own.data.items, own.replies[0])

    @cached_property
    def _plan(self) -> PlanFile:
        return PlanFile.of(
            self._evaluation.folder / "judge-plan", self._run.run_id, _write_plan, self._cases, self._judge
        )

    @cached_property
    def _wanted(self) -> list[Pending]:
        return list(pending_in(self._plan.table, {MAIN_DRAW: None}))

    def ask(self) -> StepResult:
        own, run = self._evaluation, self._run
        own.data.catch_up()
        collect_batches(run, self._config)
        try:
            self.record_plan()
        except MisfitError as misfit:
            return StepResult({"status": f"left out: {misfit}"}, version=MISFIT)
        with suppress(StartOverError):
            return self._send()
        return Judging(self._config, own.anew()).ask()

    def _send(self) -> StepResult:
        own, run, folder = self._evaluation, self._run, self._judge.identity.archive_folder
        if needed := missing(archive := run.archive(folder), self._wanted):
            has_replies, pair = any(one.key in archive for one in self._wanted), (own.data.name, own.name)
            outgoing = Outgoing(
                deque(needed), self._judge, self._cases.prompts.get, own.data.store, {}, pair, has_replies
            )
            fulfil(run, self._name, f"{own.data.name}: asking the judge {self._name}", outgoing, Shard())
        archive = run.archive(folder)
        given = sum(one.key in archive for one in self._wanted)
        facts = {"status": f"{given:,} of {len(self._wanted):,} verdicts", "judge": self._name} | self._cases.facts
        if error := failure_of(run, own.data.name, self._name, archive, self._wanted):
            return StepResult(facts, error=f"its judge {self._name}: {error}")
        return StepResult(facts, version=own.anew().verdicts_version)

    def _unplanned(self) -> list[Row]:
        """The rows of the plan that no archived plan has."""
        own = self._evaluation
        is_same_judge = own.verdicts and own.judge_plans[0].identity == self._judge.identity
        known = own.verdicts.plan.requests() if own.verdicts and is_same_judge else {}
        rows = read_rows(self._plan.table)
        return [row for row in rows if known.get((row["question"], row["condition"])) != [row["request_sha256"]]]

    def record_plan(self) -> None:
        own = self._evaluation
        rows = self._unplanned()
        last = own.history.judge_plans[-1:]
        stated = self._name, self._settings.as_written(), self._judge.identity
        if rows or [(one.judge, one.settings, one.identity) for one in last] != [stated]:
            self._run.history.add(
                JudgeAsked(
                    benchmark=own.data.name,
                    model=own.name,
                    judge=self._name,
                    settings=self._settings.as_written(),
                    root=own.root,
                    identity=self._judge.identity,
                    plan=plans.keep_rows(self._run.data, rows),
                )
            )

    def version_if_current(self) -> str | None:
        archive = self._run.archive(self._judge.identity.archive_folder)
        is_done = (
            self._evaluation.verdicts and not self._unplanned() and all(one.key in archive for one in self._wanted)
        )
        return self._evaluation.verdicts_version if is_done else None


def _write_cases(out: Path, items: Items, replies: Replies) -> Findings:
    def rows() -> Iterator[Row]:
        keyed = list(read_items(items.table))
        several = has_several_letters(keyed)
        for row in read_rows(replies.table, ["item", "condition", "draw", "rotation", "reply", "finish"]):
            if row["reply"] and row["draw"] == MAIN_DRAW and not row["rotation"]:
                item = keyed[row["item"]]
                if needs_judge(
                    item, row["reply"], grade(item, row["reply"], row["finish"], allows_several=several).outcome
                ):
                    yield row | {"item_id": item.item_id, "prompt": judge_prompt(item, row["reply"])}

    return Findings({"cases": write_rows(out / "cases.parquet", _CASES, rows())})


def _write_plan(out: Path, cases: _Cases, judge: Provider[Any]) -> Findings:
    rows = (planned_as(trial, prompt.question, judge, prompt, {}) for trial, prompt in cases.prompts.items())
    return Findings({"requests": write_rows(out / "plan.parquet", plans.SCHEMA, rows)})
