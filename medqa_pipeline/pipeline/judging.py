"""The step `judgements`: ask the judge about a model's replies. The judge is archived like any other model.

A prompt is built when it is hashed and again when it is sent, so only the replies are held in memory.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from medqa_pipeline.asking.dispatch import ask_missing, failure_of, missing
from medqa_pipeline.asking.estimate import Estimate, estimate_verdicts
from medqa_pipeline.asking.outgoing import Outgoing, Pending, Shard, estimated_tokens, plan_row
from medqa_pipeline.asking.selection import sample_ids
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import StartOverError
from medqa_pipeline.core.items import RubricKey, TextKey
from medqa_pipeline.core.prompts import MAIN_DRAW, Prompt, Trial
from medqa_pipeline.core.replies import Reply
from medqa_pipeline.core.scores import JudgePrompt
from medqa_pipeline.core.steps import Findings, StepResult
from medqa_pipeline.importers.recorded import MISFIT
from medqa_pipeline.pipeline.evaluation import Evaluation, MisfitError
from medqa_pipeline.pipeline.requests import PlanFile, collect_batches
from medqa_pipeline.pipeline.scores import ATTEMPTS, Gradable, Judgements, as_question
from medqa_pipeline.providers import PROVIDERS
from medqa_pipeline.providers.base import Provider
from medqa_pipeline.storage import plans
from medqa_pipeline.storage.archive import ReplyArchive
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.events import JudgeAsked
from medqa_pipeline.storage.items import read_items
from medqa_pipeline.storage.parquet import read_columns, read_rows, write_rows

# `place` is the reply's row in its part. `prefix` is the same for requests that begin alike.
_PLAN = pa.schema([*plans.SCHEMA, ("place", pa.int32()), ("case", pa.string()), ("prefix", pa.string())])
# A reply's requests leave close together, so its prompts are kept for a while.
_REPLIES_KEPT = 128


class _Case(NamedTuple):
    """One question about the reply at `place` in a part."""

    part: int
    place: int
    name: str


class _DrawPlan(NamedTuple):
    """The requests about some draws of a part: all the samples, or one night's draw."""

    part: int
    draws: list[str]
    table: Path


class Judging:
    def __init__(self, config: Config, evaluation: Evaluation) -> None:
        self._config, self._evaluation, self._run = config, evaluation, evaluation.run
        self._name = str(evaluation.data.settings.judge)
        self._settings = evaluation.judge or config.models[self._name]

    @cached_property
    def _judge(self) -> Provider[Any]:
        kind = PROVIDERS[self._settings.provider]
        return kind(self._settings, kind.current_revision(self._settings)).adapted(self._run.history)

    @property
    def _archive(self) -> ReplyArchive:
        return self._run.archive(self._judge.identity.archive_folder)

    @cached_property
    def _plans(self) -> list[_DrawPlan]:
        """For the samples, and for the nights that are still to be compared. Past nights are not judged."""
        own = self._evaluation
        due = {draw for night in own.open_nights(self._run.label) for draw in night.draws}
        groups = [(0, list(own.parts[0].draws))]
        groups += [(n, [draw]) for n, part in enumerate(own.parts) for draw in part.draws if n and draw in due]
        found = []
        for n, draws in groups:
            home = own.folder / own.parts[n].name / "judge-plan" / str(list(own.parts[n].draws).index(draws[0]))
            plan = PlanFile.of(home, self._run.run_id, _write_plan, own.gradable[n], draws, self._judge)
            found.append(_DrawPlan(n, draws, plan.table))
        return found

    @cached_property
    def _selected(self) -> set[str] | None:
        """The items whose replies this run has judged, or None for all. Nights and collections keep the last limit."""
        own, run = self._evaluation, self._run
        last = own.history.selected if run.label or (run.run_id and not run.asks) else None
        limit, seed = (last.limit, last.seed) if last else (run.limit, self._config.seed)
        if (ids := sample_ids(own.data.items.table, limit, seed)) is None:
            return None
        panels = own.history.nights.panels
        return ids.union(*(panels[night.panel].item_ids for night in own.open_nights(run.label)))

    @cached_property
    def _wanted(self) -> dict[_Case, Pending]:
        wanted, selected = {}, self._selected
        names = "item_id", "condition", "request_sha256", "bucket", "input_tokens", "prefix", "place", "case"
        for plan in self._plans:
            rows = zip(*read_columns(plan.table, *names), strict=True)
            for item_id, condition, sha256, bucket, tokens, prefix, place, case in rows:
                if selected is None or item_id in selected:
                    pending = Pending(sha256, Trial(item_id, condition), bucket, tokens, prefix)
                    wanted[_Case(plan.part, place, case)] = pending
        return wanted

    def _retries(self, judgements: list[Judgements | None]) -> dict[_Case, Pending]:
        """Return the next attempt at each verdict that could not be read, and has not been given up."""
        retries = {}
        for part, own in enumerate(judgements):
            for place, name, attempts in own.retries if own else ():
                if pending := self._wanted.get(case := _Case(part, place, name)):
                    retries[case] = pending._replace(trial=pending.trial._replace(draw=ATTEMPTS[attempts]))
        return retries

    def ask(self) -> StepResult:
        own = self._evaluation
        own.data.catch_up()
        collect_batches(self._run, self._config)
        try:
            self.record_plan()
        except MisfitError as misfit:
            return StepResult({"status": f"left out: {misfit}"}, version=MISFIT)
        with suppress(StartOverError):
            self._send(self._wanted, "asking")
            retries = self._retries(own.anew().judgements)
            self._send(retries, "asking once more")
            return self._result([*self._wanted.values(), *retries.values()])
        return Judging(self._config, own.anew()).ask()

    def _send(self, wanted: dict[_Case, Pending], doing: str) -> None:
        own, archive = self._evaluation, self._archive
        if needed := missing(archive, wanted.values()):
            has_replies, pair = any(one.key in archive for one in self._wanted.values()), (own.data.name, own.name)
            prompt = self._prompts({one.request_sha256: case for case, one in wanted.items() if one.key not in archive})
            outgoing = Outgoing(deque(needed), self._judge, prompt, own.data.store, {}, pair, has_replies)
            ask_missing(
                self._run, self._name, f"{own.data.name}: {self._name} judges {own.name}, {doing}", outgoing, Shard()
            )

    def _prompts(self, cases: dict[str, _Case]) -> Callable[[Pending], Prompt]:
        """Return a function that builds the prompt of any of these requests, which are given by their hashes."""
        places = {(case.part, case.place) for case in cases.values()}
        answers = {
            (part, answer.place): answer
            for part in {part for part, _ in places}
            for answer in self._evaluation.gradable[part].answers()
            if (part, answer.place) in places
        }

        @lru_cache(maxsize=_REPLIES_KEPT)
        def about(part: int, place: int) -> dict[str, JudgePrompt]:
            return answers[part, place].judge_prompts()

        def prompt(pending: Pending) -> Prompt:
            case = cases[pending.request_sha256]
            return about(case.part, case.place)[case.name].prompt

        return prompt

    def _result(self, asked: list[Pending]) -> StepResult:
        own, counts = self._evaluation.anew(), Counter[str]()
        for part in filter(None, own.judgements):
            counts.update(part.counts)
        status = f"{counts['verdicts']:,} of {counts['cases']:,} verdicts"
        if counts["unread"]:
            status += f"; {counts['unread']:,} could not be read"
        facts = {"status": status, "judge": self._name, "judge_prompt": own.judge_prompt, "cases": counts["cases"]}
        if error := failure_of(self._run, own.data.name, self._name, self._archive, asked):
            return StepResult(facts, error=f"its judge {self._name}: {error}")
        return StepResult(facts, version=own.verdicts_version)

    def _unplanned(self) -> Iterator[JudgeAsked]:
        """Archive the requests that no archived plan has, and yield the events that would name them."""
        own, data, identity = self._evaluation, self._run.data, self._judge.identity
        last = [(one.judge, one.settings, one.identity) for one in own.history.judge_plans[-1:]]
        is_restated = last != [(self._name, self._settings.as_written(), identity)]
        for plan in self._plans:
            earlier = [one for one in own.judge_plans_on(plan.draws) if one.identity == identity]
            known = plans.Plan(data, *dict.fromkeys(one.plan for one in earlier)).by_question()
            rows: list[Row] = [r for r in read_rows(plan.table) if known.get(r["question"]) != r["request_sha256"]]
            if rows or is_restated or not any(one.prompt == own.judge_prompt for one in earlier):
                is_restated = False
                yield JudgeAsked(
                    benchmark=own.data.name,
                    model=own.name,
                    judge=self._name,
                    settings=self._settings.as_written(),
                    root=own.root,
                    identity=identity,
                    plan=plans.archive_plan_rows(data, rows),
                    draws=plan.draws,
                    prompt=str(own.judge_prompt),
                )

    def record_plan(self) -> None:
        self._run.history.add(*self._unplanned())

    def version_if_current(self) -> str | None:
        own, archive = self._evaluation, self._archive
        if next(self._unplanned(), None) or any(one.key not in archive for one in self._wanted.values()):
            return None
        return None if self._retries(own.judgements) else own.verdicts_version

    def estimate(self, trials: Iterable[Trial], reply_tokens: int) -> Estimate:
        """Estimate the verdicts on the stored replies, and on replies of this length to the `trials` that have none."""
        own, wanted, answered = self._evaluation, list[Pending](), set[Trial]()
        if own.asked:
            wanted = [*self._wanted.values(), *self._retries(own.judgements if own.verdicts else []).values()]
            answered = {
                one.trial for part in {plan.part for plan in self._plans} for one in own.gradable[part].answers()
            }
        coming = Counter(trial.item_id for trial in trials if not trial.rotation and trial not in answered)
        with progress.task("Estimating the judge's work"):
            foreseen = list(self._foreseen(coming, reply_tokens))
        return estimate_verdicts(self._run, own.data.name, own.name, self._name, self._judge, wanted, foreseen)

    def _foreseen(self, replies: Counter[str], reply_tokens: int) -> Iterator[int]:
        """Yield the input tokens of each request about so many more replies to each item, if none is exactly its key.

        A reply with an option, a number or a date is judged only if the rules cannot read it, so it is not counted.
        """
        grading, shown = self._evaluation.grading, self._evaluation.shown
        stand_in = Reply("\n".join(f"{n}. Entry {n}" for n in range(1, (grading.ranked or 1) + 1)))
        for item in read_items(self._evaluation.data.items.table) if replies else ():
            if item.item_id in replies and isinstance(item.key, TextKey | RubricKey):
                more = 0 if grading.ranked and isinstance(item.key, TextKey) else reply_tokens
                prompts = grading.grader_for(item.key).judge_prompts(item, shown, stand_in).values()
                yield from [estimated_tokens(one.prompt.text) + more for one in prompts] * replies[item.item_id]


def _write_plan(out: Path, gradable: Gradable, draws: list[str], judge: Provider[Any]) -> Findings:
    def rows() -> Iterator[Row]:
        for answer in gradable.answers(None if MAIN_DRAW in draws else draws):
            first = None
            for case, asked in answer.judge_prompts().items():
                row = plan_row(answer.trial, as_question(asked.prompt), judge, asked.prompt, {})
                first = first or row["question"]
                yield row | {
                    "place": answer.place,
                    "case": case,
                    "prefix": first if asked.prompt.shared_prefix else None,
                }

    return Findings({"requests": write_rows(out / "plan.parquet", _PLAN, rows())})
