"""All that is published of one benchmark: its models' evaluations, and the steps `scores` and `drift` over them."""

from contextlib import suppress
from functools import cached_property

from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.errors import MedqaError
from medqa_pipeline.core.steps import StepResult
from medqa_pipeline.pipeline import nights
from medqa_pipeline.pipeline.benchmark_data import BenchmarkData
from medqa_pipeline.pipeline.corrections import Corrections
from medqa_pipeline.pipeline.evaluation import Evaluation, MisfitError
from medqa_pipeline.pipeline.figures import Comparisons, write_comparisons
from medqa_pipeline.pipeline.matching import stored_settings
from medqa_pipeline.storage.digests import code_version, digest_of


class BenchmarkResults:
    def __init__(self, config: Config, data: BenchmarkData) -> None:
        self.config, self.data, self.name = config, data, data.name
        self._configured = config.models_of(data.name) if data.name in config.benchmarks else {}

    def evaluation(self, name: str, settings: ModelSettings) -> Evaluation:
        judge, plans = self.data.settings.judge, self.data.history.model(name).judge_plans
        # The judge of a benchmark that is no longer configured may be gone too.
        stored = stored_settings(plans[-1].settings) if judge and plans else None
        return Evaluation(self.data, name, settings, self.config.models.get(judge or "") or stored)

    @cached_property
    def _scored(self) -> tuple[list[Evaluation], dict[str, str]]:
        models, is_configured = dict(self._configured), self.name in self.config.benchmarks
        for name, own in sorted(self.data.history.models.items()):
            if own.asked and not own.forgotten and not (is_configured and name in self.config.models):
                models[name] = stored_settings(own.asked.settings)
        scored, errors = [], {}
        for name, settings in models.items():
            evaluation = self.evaluation(name, settings)
            try:
                scored += [evaluation] if evaluation.metrics else []
            except MisfitError:
                continue
            except MedqaError as error:
                errors[name] = str(error)
        return scored, errors

    @property
    def evaluations(self) -> list[Evaluation]:
        """The configured models, and then all others that are stored."""
        return self._scored[0]

    @property
    def errors(self) -> dict[str, str]:
        """By model, why it cannot be scored. One model's failure stays with it."""
        return self._scored[1]

    @cached_property
    def comparisons(self) -> Comparisons:
        data, models = self.data, self.evaluations
        scores = [(one.name, one.scores[0]) for one in models]
        plain = {one.name: one.settings.base_model(one.name) for one in models if one.settings.protocol}
        controls = [one.name for one in models if one.settings.control]
        home, strata = data.folder / "comparisons", data.benchmark.named_strata
        return Comparisons.of(home, data.run.run_id, write_comparisons, data.items, scores, plain, controls, strata)

    @cached_property
    def corrections(self) -> Corrections:
        return Corrections(self.config, self.data, self.evaluations)

    @property
    def version(self) -> str:
        """The data version of the asset `scores`."""
        return digest_of([(one.name, part.digest) for one in self.evaluations for part in one.scores])

    def score(self) -> StepResult:
        """Run the step `scores`."""
        self.data.catch_up()
        self.data.items  # noqa: B018 - a blocked benchmark fails here once, and not for each model
        count = sum(part.count for one in self.evaluations for part in one.scores)
        error = "\n".join(f"{model}: {error}" for model, error in self.errors.items()) or None
        facts = {"scores": count, "scorer_version": code_version()}
        return StepResult(facts, error=error, version="" if error else self.version)

    def scores_if_current(self) -> str | None:
        return None if self.errors else self.version

    def judge_drift(self) -> StepResult:
        """Run the step `drift`. A drift that stands fails a night, and any other run that is the first to find it."""
        run, new = self.data.run, []
        for name, settings in self._configured.items():
            evaluation = self.evaluation(name, settings)
            # A model that cannot be scored has failed the step `scores`, and the others still get their verdicts.
            with suppress(MedqaError):
                new += nights.due_verdicts(evaluation) if evaluation.history.nights.begun or run.label else []
        run.history.add(*new)
        return self.drift_status(bool(run.label) or any(night.verdict == "drifted" for night in new))

    def drift_status(self, is_news: bool = False) -> StepResult:
        return nights.drift_status(self.data.history, self._configured, is_news)

    def drift_if_current(self) -> str | None:
        stored = [self.data.history.model(name).nights for name in self._configured]
        is_due = any(night.label not in own.judged for own in stored for night in own.begun.values())
        return None if is_due or self.data.run.label else self.drift_status().version
