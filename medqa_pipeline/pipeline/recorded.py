"""The step `replies` for a model whose replies another tool saved: store its files, and match them with the items."""

from medqa_pipeline.config.models import RecordedSettings
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.asset_keys import BenchmarkKeys
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.steps import StepResult
from medqa_pipeline.importers.recorded import MISFIT, refuse_ambiguous, store_recorded
from medqa_pipeline.pipeline.evaluation import Evaluation, MisfitError
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.events import ModelAsked, Selected


class RecordedReplies:
    def __init__(self, config: Config, evaluation: Evaluation, settings: RecordedSettings) -> None:
        self._config, self._evaluation, self._settings = config, evaluation, settings

    def read(self) -> StepResult:
        own, history = self._evaluation, self._evaluation.run.history
        own.data.catch_up()
        asked = self._asking()
        # Files that cannot be read must not displace those that could, so they are matched before they are recorded.
        matched = own.match_recorded(asked.files, self._settings)
        refuse_ambiguous(matched.facts, self._settings, len(self._config.benchmarks))
        if why := matched.facts.get(MISFIT):
            self._refuse_if_it_fits_nowhere(why)
        if asked != own.history.asked or own.history.forgotten:
            history.add(asked)
        if own.history.selected is None:
            history.add(Selected(benchmark=own.data.name, model=own.name, limit=None, seed=0))
        return own.status()

    def as_it_would_be_read(self) -> Evaluation:
        """Return the evaluation with the files as they are now. Nothing is recorded."""
        own = self._evaluation.anew()
        own.asked = self._asking()
        return own

    def source_version(self) -> str:
        return digest_of(self._asking().files)

    def version_if_current(self) -> str | None:
        own = self._evaluation
        if own.history.asked != self._asking() or own.history.forgotten:
            return None
        try:
            refuse_ambiguous(own.replies[0].facts, self._settings, len(self._config.benchmarks))
        except MisfitError:
            return None
        return own.version

    def _asking(self) -> ModelAsked:
        own = self._evaluation
        files = store_recorded(own.data.store, self._settings)
        return ModelAsked(
            benchmark=own.data.name, model=own.name, settings=self._settings.as_written(), root=own.root, files=files
        )

    def _refuse_if_it_fits_nowhere(self, why: list[str]) -> None:
        own, names = self._evaluation, list(self._config.benchmarks)
        steps = own.run.history.run(own.run.run_id).steps
        others = [steps.get(BenchmarkKeys(name).replies(own.name)) for name in names if name != own.data.name]
        if self._settings.benchmarks or all(step and step.version == MISFIT for step in others):
            anywhere = " of any benchmark" if len(names) > 1 and not self._settings.benchmarks else ""
            found = [f"no recorded reply matches an item{anywhere}:", *why, "Check `files` and `benchmarks`."]
            raise InputError("\n  ".join(found))
