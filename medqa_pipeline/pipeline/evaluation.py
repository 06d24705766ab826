"""One model on one benchmark, as the archive has it: its replies, scores and metrics. Nothing here asks a model."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from medqa_pipeline.asking.selection import sample_ids
from medqa_pipeline.config.models import ModelSettings, RecordedSettings
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.prompts import MAIN_DRAW, Condition
from medqa_pipeline.core.scores import Shown, sample_draws
from medqa_pipeline.core.steps import Check, Findings, StepResult
from medqa_pipeline.grading.graders import Grading
from medqa_pipeline.grading.judge import prompt_name
from medqa_pipeline.importers.recorded import FILES, MISFIT, read_recorded
from medqa_pipeline.pipeline.benchmark_data import BenchmarkData
from medqa_pipeline.pipeline.figures import Metrics, write_metrics
from medqa_pipeline.pipeline.matching import differing_settings, find_asking, stated_template, wording_of
from medqa_pipeline.pipeline.replies import Part, Replies, tally, write_replies
from medqa_pipeline.pipeline.scores import ATTEMPTS, Gradable, Judgements, Scores, write_judgements, write_scores
from medqa_pipeline.pipeline.snapshots import Items
from medqa_pipeline.prompting.controls import shared_replies_warning
from medqa_pipeline.prompting.fitting import fitted, misfit_warning, without_answer_format
from medqa_pipeline.prompting.templates import Template, template_for
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.events import JudgeAsked, ModelAsked, NightBegun, RecordedFile, Wording
from medqa_pipeline.storage.history import ModelHistory
from medqa_pipeline.storage.parquet import batched, read_columns
from medqa_pipeline.storage.plans import Plan, StoredReplies, is_whole
from medqa_pipeline.storage.store import Store

_NIGHTS_IN_A_PART = 8


class MisfitError(InputError):
    """A recorded model's replies are to other questions. It has no rows on this benchmark, and nothing has failed."""


class Evaluation:
    """`judge` holds the settings of the benchmark's judge. It remembers what it reads, so each step makes a new one."""

    def __init__(self, data: BenchmarkData, name: str, settings: ModelSettings, judge: ModelSettings | None) -> None:
        self.data, self.name, self.settings, self.judge = data, name, settings, judge
        self.run, self.root = data.run, str(data.run.data.root)
        self.folder, self.key = data.run.data.model(data.name, name), data.keys.replies(name)
        self.circular = data.settings.circular and settings.is_asked

    def anew(self) -> "Evaluation":
        return Evaluation(self.data, self.name, self.settings, self.judge)

    @property
    def history(self) -> ModelHistory:
        return self.data.history.model(self.name)

    @cached_property
    def conditions(self) -> list[Condition]:
        stated = self.settings.own_conditions or self.data.settings.conditions
        chosen = sorted(set(stated or self.data.benchmark.conditions(self.data.items.has_images)))
        # Without its image, a question is the same under these controls as it is plain.
        replaces_images = self.settings.control in ("swapped_image", "blank_image")
        return ["with_image"] if replaces_images and "with_image" in chosen else chosen

    @cached_property
    def template(self) -> Template:
        """The prompt that a run would ask with now."""
        if stated := stated_template(self.data.benchmark, self.settings):
            return without_answer_format(stated) if self.data.items.key_kinds.rubrics else stated
        default, kinds = template_for(self.data.benchmark.prompt), self.data.items.key_kinds
        if kinds.only_numbers:
            # A short answer may be a number, so a benchmark that was asked for one keeps its wording and its replies.
            short = fitted(default, kinds._replace(only_numbers=False))
            askings = [asked for own in list(self.data.history.models.values()) for asked in own.askings]
            if any(asked.wording in (wording_of(default), wording_of(short)) for asked in askings):
                return short
        return fitted(default, kinds)

    @cached_property
    def asked(self) -> ModelAsked | None:
        return find_asking(self.data.history, self.data.benchmark, self.name, self.settings, self.root)

    @property
    def wording(self) -> Wording | None:
        """The prompt that its replies were asked with."""
        if not self.settings.generates:
            return None
        return self.asked.wording if self.asked else wording_of(self.template)

    @cached_property
    def plan(self) -> Plan | None:
        return Plan(self.run.data, self.asked.plan) if self.asked and self.asked.plan else None

    @cached_property
    def parts(self) -> list[Part]:
        """The first holds every sample, which nights reuse as their repeats. The others hold the nights."""
        main, nights = Part(MAIN_DRAW, dict.fromkeys(sample_draws(self.settings.samples)), {}), self.history.nights
        draws: dict[str, set[str]] = {}
        for night in nights.of(self.asked.identity if self.asked else None):
            for draw in night.draws:
                draws.setdefault(draw, set()).add(night.panel)
        panels = {digest: panel.item_ids for digest, panel in nights.panels.items()}
        others = batched([pair for pair in draws.items() if pair[0] not in main.draws], _NIGHTS_IN_A_PART)
        return [main, *(Part(f"nights-{n}", dict(some), panels) for n, some in enumerate(others))]

    @cached_property
    def replies(self) -> list[Replies]:
        """By part, as are `scores` and `metrics`."""
        if isinstance(self.settings, RecordedSettings):
            matched = self.match_recorded(self.asked.files if self.asked else [], self.settings)
            if MISFIT in matched.facts:
                raise MisfitError("none of its recorded replies is to these questions")
            return [matched]
        return [self._replies_in(part) for part in self.parts]

    def _replies_in(self, part: Part) -> Replies:
        stored = None
        if self.asked and self.asked.identity and self.plan:
            archive = self.run.archive(self.asked.identity.archive_folder)
            stored = StoredReplies(
                self.plan, list(part.draws), archive, self.settings.prices, bool(self.asked.settings.get("logprobs"))
            )
        home = self.folder / part.name / "replies"
        return Replies.of(
            home, self.run.run_id, write_replies, self.data.images, self.conditions, self.circular, part, stored
        )

    def match_recorded(self, files: list[RecordedFile], settings: RecordedSettings) -> Replies:
        data = self.data
        return Replies.of(
            self.folder / "matched",
            self.run.run_id,
            _write_recorded,
            data.store,
            data.items,
            files,
            self.conditions,
            settings,
        )

    @cached_property
    def grading(self) -> Grading:
        settings = self.data.settings
        return Grading(settings.judge_prompt, settings.ranked, self.data.items.key_kinds.several_letters)

    @property
    def shown(self) -> Shown:
        system = self.settings.system_message
        return Shown(system=system, options_only=self.settings.control == "options_only")

    @cached_property
    def gradable(self) -> list[Gradable]:
        return [Gradable(self.data.items, replies, self.grading, self.shown) for replies in self.replies]

    @property
    def judge_prompt(self) -> str | None:
        """The name of the judge's prompt, if there is a judge."""
        return prompt_name(self.data.settings.judge_prompt) if self.data.settings.judge else None

    @cached_property
    def judge_plans(self) -> list[JudgeAsked]:
        """All that this judge has been asked about this model's replies, here or in a study that was merged."""
        if self.asked is None or self.judge is None:
            return []
        names = dict.fromkeys([self.asked.model, self.name])
        stored = [plan for name in names for plan in self.data.history.model(name).judge_plans]
        plans = [plan for plan in stored if not differing_settings(plan, self.judge, self.root, True)]
        last = max(plans, key=lambda plan: (not plan.merged, plan.number), default=None)
        # The next run plans again whatever a lost plan held.
        return [one for one in plans if last and one.identity == last.identity and is_whole(self.run.data, one.plan)]

    def judge_plans_on(self, draws: Collection[str]) -> list[JudgeAsked]:
        return [plan for plan in self.judge_plans if any(draw in draws for draw in plan.draws)]

    def _verdicts_in(self, plans: list[JudgeAsked]) -> StoredReplies | None:
        if not plans or self.judge is None:
            return None
        plan = Plan(self.run.data, *dict.fromkeys(one.plan for one in plans))
        return StoredReplies(plan, ATTEMPTS, self.run.archive(plans[0].identity.archive_folder), self.judge.prices)

    @cached_property
    def verdicts(self) -> StoredReplies | None:
        """The judge's replies."""
        return self._verdicts_in(self.judge_plans)

    def open_nights(self, label: str | None = None) -> list[NightBegun]:
        """Return its own nights that have not been compared yet, and the one with this label."""
        nights = self.history.nights
        compared = {night.label for night in nights.verdicts if not night.merged} - {label}
        own = nights.of(self.asked.identity if self.asked else None)
        return [night for night in own if not night.merged and night.label not in compared]

    @cached_property
    def judgements(self) -> list[Judgements | None]:
        """By part; None where the rules alone decide. They do on past nights that this judge and prompt never saw."""
        if not self.data.settings.judge:
            return [None] * len(self.replies)
        judged = {draw for plan in self.judge_plans if plan.prompt == self.judge_prompt for draw in plan.draws}
        judged.update(draw for night in self.open_nights() for draw in night.draws)

        def of(part: Part, gradable: Gradable) -> Judgements | None:
            draws = None if MAIN_DRAW in part.draws else [draw for draw in part.draws if draw in judged]
            if draws == []:
                return None
            home, stored = self.folder / part.name / "judgements", self._verdicts_in(self.judge_plans_on(part.draws))
            return Judgements.of(home, self.run.run_id, write_judgements, gradable, draws, stored)

        return list(map(of, self.parts, self.gradable))

    @property
    def is_judged(self) -> bool:
        """Whether any of its figures depends on the judge."""
        return any(part and part.counts["cases"] for part in self.judgements)

    def awaits_verdicts(self, draws: Collection[str]) -> bool:
        """Return whether a verdict on a reply in these draws waits in a batch, or for a run that has the judge's step."""
        if self.data.keys.judgements(self.name) not in self.run.history.run(self.run.run_id).steps:
            parts = zip(self.parts, self.judgements, strict=False)
            if any(own and own.counts["unplanned"] for part, own in parts if not part.draws.keys().isdisjoint(draws)):
                return True
        stored = self._verdicts_in(self.judge_plans_on(draws))
        return stored is not None and any(sha256 in stored.plan.hashes for sha256, _ in stored.archive.waiting)

    @cached_property
    def scores(self) -> list[Scores]:
        run_id, how = self.run.run_id, (self.data.reporting, self.circular, self.data.settings.judge)
        return [
            Scores.of(self.folder / part.name / "scores", run_id, write_scores, gradable, *how, judged)
            for part, gradable, judged in zip(self.parts, self.gradable, self.judgements, strict=False)
        ]

    @cached_property
    def metrics(self) -> list[Metrics]:
        data, run_id = self.data, self.run.run_id
        return [
            Metrics.of(
                self.folder / part.name / "metrics",
                run_id,
                write_metrics,
                data.reporting,
                data.benchmark.exam,
                data.items,
                scores,
            )
            for part, scores in zip(self.parts, self.scores, strict=False)
        ]

    @property
    def version(self) -> str:
        """The data version of its asset `replies`."""
        return digest_of([part.digest for part in self.replies])

    @property
    def is_waiting(self) -> bool:
        """Whether any of its requests, or of its judge's, waits in a batch."""
        identities = [one.identity for one in (self.asked, *self.judge_plans) if one and one.identity]
        waiting = {key[0] for one in identities for key in self.run.archive(one.archive_folder).waiting}
        plans = [self.plan, self.verdicts.plan if self.verdicts else None] if waiting else []
        return any(plan and not waiting.isdisjoint(plan.hashes) for plan in plans)

    @property
    def verdicts_version(self) -> str:
        """The data version of its asset `judgements`."""
        return digest_of([part and part.digest for part in self.judgements])

    @property
    def warnings(self) -> list[Check]:
        kinds = self.data.items.key_kinds
        misfit = misfit_warning(self.wording.name, kinds) if self.wording else None
        return [*filter(None, [self._shares_replies(), misfit]), *self.replies[0].checks]

    def _shares_replies(self) -> Check | None:
        """Return a warning, if a model that is published too, and comes first by name, asks just what this one does."""
        models = sorted(self.data.history.models.items())
        asks = {n: (m.asked.plan, m.asked.settings.get("samples", 1)) for n, m in models if m.asked and not m.forgotten}
        first = next((name for name in asks if asks[name][0] and asks[name] == asks.get(self.name)), self.name)
        return None if first == self.name else shared_replies_warning(first)

    def status(self, error: str | None = None) -> StepResult:
        """Return what is stored, with the check `answered`.

        `error` says why this run could not get all that it wanted.
        """
        try:
            main = self.replies[0]
        except MisfitError as misfit:
            return StepResult({"status": f"left out: {misfit}"}, version=MISFIT)
        counts = tally(main, self.selected_places() if self.settings.is_asked else set())
        last = self.run.history.last_step(self.key)
        why = error or (last.error if last and counts.lacking else None)
        status = counts.describe() + (f"; {why.splitlines()[0]}" if why else "")
        if self.asked is None:
            check = Check("replies", "answered", "error", False, "It has not been asked with these settings.")
        elif error or counts.lacking:
            rest = why or f"{counts.lacking:,} of the selected requests have none. Run it to ask them."
            check = Check("replies", "answered", "error", False, f"{counts.describe()}: {rest}")
        else:
            check = Check("replies", "answered", "warning", not counts.waiting, counts.describe())
        facts = {"status": status} | {name: fact for name, fact in main.facts.items() if name != FILES}
        facts["provider"] = self.settings.provider
        return StepResult(facts, [check, *self.warnings], error, "" if error else self.version)

    def selected_places(self) -> set[int] | None:
        """Return the places of the items that `--limit` last chose, or None for all."""
        selected, table = self.history.selected, self.data.items.table
        if selected is None or (ids := sample_ids(table, selected.limit, selected.seed)) is None:
            return None
        return {place for place, item_id in enumerate(read_columns(table, "item_id")[0]) if item_id in ids}


def _write_recorded(
    out: Path,
    store: Store,
    items: Items,
    files: list[RecordedFile],
    conditions: list[Condition],
    settings: RecordedSettings,
) -> Findings:
    return read_recorded(out, store, items.table, files, conditions, settings, items.facts.get("annulled", []))
