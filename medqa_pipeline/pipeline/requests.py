"""The step `replies`: build and hash a model's requests, and get the replies that the archive lacks. No key is read."""

from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from medqa_pipeline.asking.dispatch import ask_missing, describe_failures, failure_of, missing
from medqa_pipeline.asking.estimate import Estimate, estimate
from medqa_pipeline.asking.outgoing import Outgoing, Pending, Shard, pending_in, plan_row
from medqa_pipeline.asking.selection import Draws, sample_ids
from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import ConfigError, StartOverError
from medqa_pipeline.core.prompts import MAIN_DRAW, Condition
from medqa_pipeline.core.replies import ModelIdentity
from medqa_pipeline.core.scores import sample_draws
from medqa_pipeline.core.steps import Findings, StepResult
from medqa_pipeline.pipeline import nights
from medqa_pipeline.pipeline.cache import CachedResult
from medqa_pipeline.pipeline.context import Corpus, Examples
from medqa_pipeline.pipeline.evaluation import Evaluation
from medqa_pipeline.pipeline.matching import wording_of
from medqa_pipeline.pipeline.steps import catch_up
from medqa_pipeline.prompting.prompter import Prompter
from medqa_pipeline.providers import PROVIDERS
from medqa_pipeline.providers.base import Provider
from medqa_pipeline.storage import plans
from medqa_pipeline.storage.archive import ReplyArchive
from medqa_pipeline.storage.batches import batch_files
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.digests import digest_of, file_sha256
from medqa_pipeline.storage.events import ModelAsked, Selected, Wording
from medqa_pipeline.storage.parquet import read_table, write_rows
from medqa_pipeline.storage.run import Run

BATCHES = "batches"
"""The name under which a run records that it collected the batches."""


class PlanFile(CachedResult):
    @property
    def table(self) -> Path:
        return self.folder / "plan.parquet"


def identity_of(provider: Provider[Any], wording: Wording | None) -> ModelIdentity:
    """Return the provider's identity, with all that decides how a question becomes a prompt."""
    settings: ModelSettings = provider.settings
    passages = settings.passage_count or None
    protocol = [settings.shots, settings.control, settings.seed] if settings.shots or settings.control else []
    return provider.identity._replace(prompt_hash=digest_of([wording and wording[1:], passages, *protocol])[:16])


def collect_batches(run: Run, config: Config) -> None:
    """Store the results of the study's batches that have ended, once in a run."""

    def collect() -> StepResult:
        from medqa_pipeline.asking.batches import collect_waiting

        error = "\n".join(collect_waiting(run, config.models.values())) or None
        return StepResult(error=error, version="" if error else "collected")

    if run.collects and batch_files(run.data):
        catch_up(run, BATCHES, lambda: None, collect)
    # A batch that this run goes on to submit is left to the next.
    run.caught_up.add(BATCHES)


class Requests:
    """What a run asks of one model on one benchmark."""

    def __init__(self, config: Config, evaluation: Evaluation) -> None:
        self._config, self._evaluation = config, evaluation
        self._run, self._data, self._settings = evaluation.run, evaluation.data, evaluation.settings
        place = self._settings.retrieves_from
        self._corpus = Corpus(self._run, place, self._settings.encoding) if place else None
        self._examples = Examples(self._data) if self._settings.shots else None

    @cached_property
    def provider(self) -> Provider[Any]:
        """The model as it is now. This may ask the Hub for its commit."""
        kind, corpus = PROVIDERS[self._settings.provider], self._corpus
        revision = kind.current_revision(self._settings, corpus.digest if corpus else None)
        return kind(self._settings, revision, corpus.index if corpus else None).adapted(self._run.history)

    @cached_property
    def identity(self) -> ModelIdentity:
        return identity_of(self.provider, self._wording)

    @property
    def _wording(self) -> Wording | None:
        return wording_of(self._evaluation.template) if self._settings.generates else None

    @property
    def _archive(self) -> ReplyArchive:
        return self._run.archive(self.identity.archive_folder)

    @cached_property
    def prompter(self) -> Prompter:
        data, provider = self._data, self.provider
        if self._corpus:
            self._corpus.refuse_keys_of(data)
        pool = self._examples.pool(self._settings) if self._examples else None
        template = self._evaluation.template
        return Prompter(
            data.items.table,
            data.images.table,
            self._settings,
            template,
            provider.index,
            provider.max_image_bytes,
            pool,
        )

    @cached_property
    def plan(self) -> PlanFile:
        own = self._evaluation
        return PlanFile.of(
            own.folder / "plan",
            self._run.run_id,
            write_plan,
            self.provider,
            self.prompter,
            own.conditions,
            own.circular,
        )

    @cached_property
    def _draws(self) -> Draws:
        if self._run.label:
            return nights.draws_tonight(self._evaluation, self.identity)
        ids = sample_ids(self._data.items.table, self._run.limit, self._config.seed)
        return dict.fromkeys(sample_draws(self._settings.samples), ids)

    @cached_property
    def wanted(self) -> list[Pending]:
        return list(pending_in(self.plan.table, self._draws))

    def materialize(self) -> StepResult:
        """Run the whole step. On a cluster its three parts are steps of their own, and `ask` runs for each shard."""
        self.begin()
        return self.ask(Shard()).finish()

    def begin(self) -> None:
        """Archive what is asked of whom, and which items were selected. All later steps work from that."""
        run, own = self._run, self._evaluation
        collect_batches(run, self._config)
        if not run.asks:
            return
        self.catch_up()
        self._require_judge()
        asked = self._asking(plans.archive_plan(run.data, self.plan.table))
        if asked != own.history.asked or own.history.forgotten:
            run.history.add(asked)
        if run.label is None:
            if (selected := self._selection(open_in=run.run_id)) != own.history.selected:
                run.history.add(selected)
                self._say_if_samples_are_alike()
        elif self._settings.generates:
            nights.begin_night(own, self.identity, self.plan.table, self._config)

    def catch_up(self) -> None:
        self._data.catch_up()
        for made_from in filter(None, [self._corpus, self._examples]):
            made_from.catch_up()

    def _require_judge(self) -> None:
        if not self._data.settings.judge and _has_rubrics(self._data.items.table):
            raise ConfigError(
                "its keys are rubrics, which only a judge can score, so no model was asked\n"
                '  Add --judge PROVIDER:MODEL, or name a [models] section at the top of medqa.toml: judge = "referee".'
            )

    def ask(self, shard: Shard) -> "Requests":
        """Ask for the shard's missing replies. Returns the requests in force: a server may have rejected a default."""
        with suppress(StartOverError):
            if self._run.asks:
                self._send(shard)
            return self
        again = Requests(self._config, self._evaluation)
        again.begin()
        return again.ask(shard)

    def _send(self, shard: Shard) -> None:
        run, archive, benchmark, model = self._run, self._archive, self._data.name, self._evaluation.name
        if not (needed := missing(archive, filter(shard.holds, self.wanted))):
            return
        selected = self._evaluation.history.selected
        if run.label and selected and not selected.open_in and any(one.draw == MAIN_DRAW for one in needed):
            # If this night is cut short, later ones leave the rest of the selection alone.
            run.history.add(replace(selected, open_in=run.run_id, at=""))
        order = {draw: n for n, draw in enumerate(dict.fromkeys(pending.draw for pending in needed))}
        needed.sort(key=lambda pending: (order[pending.draw], self.prompter.sending_order(pending.trial)))
        has_replies = any(pending.key in archive for pending in self.wanted)
        prompter, store, pair = self.prompter, self._data.store, (benchmark, model)
        outgoing = Outgoing(
            deque(needed),
            self.provider,
            lambda one: prompter.prompt(one.trial),
            store,
            prompter.pictures,
            pair,
            has_replies,
        )
        ask_missing(run, model, f"{benchmark}: asking {model}", outgoing, shard)

    def finish(self) -> StepResult:
        run, own = self._run, self._evaluation
        if not run.asks:
            return _after_collecting(own)
        if (selected := own.history.selected) and selected.open_in == run.run_id and not run.interrupted.is_set():
            run.history.add(replace(selected, open_in=None, at=""))
        archive = self._archive
        result = own.status(failure_of(run, self._data.name, own.name, archive, self.wanted))
        runs = Counter(entry.run_id for key in {one.key for one in self.wanted} if (entry := archive.find(key)))
        return replace(result, facts=result.facts | {"asked_now": runs[run.run_id]})

    def version_if_current(self) -> str | None:
        """Return the replies' version, if this run would change nothing about them."""
        own = self._evaluation
        if self._run.label is None and own.history.selected != self._selection(open_in=None):
            return None
        if (self._run.label and self._settings.generates) or own.history.forgotten:
            return None
        if own.history.asked != self._asking(file_sha256(self.plan.table)):
            return None
        archive = self._archive
        return own.version if all(pending.key in archive for pending in self.wanted) else None

    def estimate(self) -> Estimate:
        self._require_judge()
        names = self._data.name, self._evaluation.name
        return estimate(self._run, *names, self.provider, self.prompter, self.plan.table, self._draws, self.wanted)

    def transcript(self, item_id: str | None) -> str | None:
        """Return the whole prompt for this item, or else for the first that is wanted."""
        trial = next((one.trial for one in self.wanted if item_id in (None, one.trial.item_id)), None)
        if trial is None or (prompt := self.prompter.prompt(trial)) is None:
            return None
        system = self._settings.system_message
        heading = f"{self._data.name}, {self._evaluation.name}: the prompt for {trial.item_id} ({trial.condition})"
        return f"{heading}\n{prompt.transcript(system)}"

    def _asking(self, plan: str) -> ModelAsked:
        return ModelAsked(
            benchmark=self._data.name,
            model=self._evaluation.name,
            settings=self._settings.as_written(),
            root=self._evaluation.root,
            wording=self._wording,
            examples=self._data.settings.examples if self._examples else None,
            identity=self.identity,
            plan=plan,
            revision=self.provider.revision,
            corpus=self._corpus.digest if self._corpus else None,
            pool=self._examples.data.snapshot_digest if self._examples else None,
        )

    def _selection(self, open_in: str | None) -> Selected:
        return Selected(
            benchmark=self._data.name,
            model=self._evaluation.name,
            limit=self._run.limit,
            seed=self._config.seed,
            open_in=open_in,
        )

    def _say_if_samples_are_alike(self) -> None:
        if self._settings.samples > 1 and self._settings.is_greedy:
            progress.notice(
                f"{self._data.name}: {self._evaluation.name}: its {self._settings.samples} samples will hardly differ, "
                "since it is not sampled. Set a `temperature` above 0 for a model that generates its reply."
            )


def _has_rubrics(items: Path) -> bool:
    rubrics = read_table(items, ["rubric"])["rubric"]
    return bool(rubrics.null_count < len(rubrics))


def _after_collecting(evaluation: Evaluation) -> StepResult:
    """Return the result of a run that asks nothing.

    It fails only by failed requests in the batches that it collected.
    """
    run, asked = evaluation.run, evaluation.asked
    if asked is None or asked.identity is None or evaluation.plan is None:
        return evaluation.status()
    archive, hashes = run.archive(asked.identity.archive_folder), evaluation.plan.hashes
    own = [one for key, one in archive.failures.items() if key[0] in hashes and key not in archive]
    return evaluation.status(describe_failures([one for one in own if one.batch and one.run_id == run.run_id]))


def write_plan(
    out: Path, provider: Provider[Any], prompter: Prompter, conditions: list[Condition], circular: bool
) -> Findings:
    def rows() -> Iterator[Row]:
        for trial in prompter.trials(conditions, circular):
            question, _ = prompter.questions[trial.item_id]
            prompt, order, note = prompter.put(trial)
            yield plan_row(trial, question, provider, prompt, prompter.pictures) | {"order": order, "note": note}

    return Findings({"requests": write_rows(out / "plan.parquet", plans.SCHEMA, rows())})
