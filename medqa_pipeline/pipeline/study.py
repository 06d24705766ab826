"""A study: its configuration and its data folder. Each asset calls one method that is reached from here."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from medqa_pipeline.asking.estimate import Estimate
from medqa_pipeline.benchmarks import benchmark_for
from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.config.models import RecordedSettings
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import ConfigError, InputError, MedqaError, unknown
from medqa_pipeline.core.steps import Check, Findings, StepResult
from medqa_pipeline.pipeline import publishing
from medqa_pipeline.pipeline.benchmark_data import BenchmarkData
from medqa_pipeline.pipeline.benchmark_results import BenchmarkResults
from medqa_pipeline.pipeline.cache import CachedResult
from medqa_pipeline.pipeline.context import Corpus, Examples
from medqa_pipeline.pipeline.evaluation import Evaluation, MisfitError
from medqa_pipeline.pipeline.judging import Judging
from medqa_pipeline.pipeline.matching import follow_renames, stored_settings
from medqa_pipeline.pipeline.nights import Pair
from medqa_pipeline.pipeline.recorded import RecordedReplies
from medqa_pipeline.pipeline.requests import Requests, collect_batches
from medqa_pipeline.pipeline.steps import attempt
from medqa_pipeline.report import write_report
from medqa_pipeline.storage.database import open_published, version_of
from medqa_pipeline.storage.events import Forgotten, PrivacySet
from medqa_pipeline.storage.files import locked, replacing, sweep
from medqa_pipeline.storage.history import POOL_SUFFIX, History
from medqa_pipeline.storage.paths import ARCHIVE_FORMAT, DataFolder
from medqa_pipeline.storage.run import Mode, Run
from medqa_pipeline.storage.store import Store


@dataclass
class Forecast:
    """What a run would ask. `checks` holds, by benchmark, the warnings that failed and how a table was understood."""

    estimates: list[Estimate] = field(default_factory=list)
    checks: list[tuple[str, Check]] = field(default_factory=list)
    prompts: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@contextmanager
def open_study(
    config: Config, run_id: str = "", limit: int | None = None, label: str | None = None, mode: Mode = "ask"
) -> Iterator["Study"]:
    """Open the data folder for a run or, without a `run_id`, for a command that asks no model."""
    data = DataFolder.at(config.data_dir)
    if data.prepare() < ARCHIVE_FORMAT:
        from medqa_pipeline.storage.migrate import migrate

        migrate(data, config)
    with closing(History(data.decisions)) as history:
        yield Study(config, Run(data, history, run_id, limit, label, mode))


class Study:
    """It remembers what it has read, so each step makes a new one, and sees what the steps before it have stored."""

    def __init__(self, config: Config, run: Run) -> None:
        self.config, self.run, self.history = config, run, run.history
        self._results: dict[str, BenchmarkResults] = {}

    def anew(self) -> "Study":
        return Study(self.config, self.run)

    def follow_configuration(self) -> None:
        """Record what the configuration says that must outlast its sections: new names, and what is private.

        Call it only with a configuration that has just been read: an older one would take such a decision back.
        """
        follow_renames(self.config, self.history)
        for name in self.config.benchmarks:
            if (is_private := self.is_private(name)) != self._was_private(name):
                self.history.add(PrivacySet(benchmark=name, private=is_private))

    def is_private(self, name: str) -> bool:
        """Return whether a benchmark is private.

        One that came in a bundle as private stays so until its section says `private = false`.
        """
        if (settings := self.config.benchmarks.get(name)) is None:
            return self._was_private(name)
        came_private = settings.private is None and self.history.benchmark(name).merged_as_private
        return came_private or benchmark_for(name, settings).private

    def _was_private(self, name: str) -> bool:
        stored = self.history.benchmark(name)
        return stored.private or stored.merged_as_private

    @property
    def sections(self) -> dict[str, BenchmarkSettings]:
        """Every configured benchmark, and every other that is private, with `private` as it holds now."""
        known = {name: own.last_items for name, own in self.history.benchmarks.items() if self._was_private(name)}
        gone = {name: BenchmarkSettings.model_validate(last.settings) for name, last in known.items() if last}
        return {name: self._with_privacy(name, settings) for name, settings in (gone | self.config.benchmarks).items()}

    # The benchmarks and models as they are configured.

    def results(self, benchmark: str) -> BenchmarkResults:
        if benchmark not in self._results:
            settings = self._with_privacy(benchmark, self.config.benchmarks[benchmark])
            self._results[benchmark] = BenchmarkResults(self.config, BenchmarkData(self.run, benchmark, settings))
        return self._results[benchmark]

    def data(self, benchmark: str) -> BenchmarkData:
        return self.results(benchmark).data

    def examples(self, benchmark: str) -> Examples:
        return Examples(self.data(benchmark))

    def corpus(self, place: str, encoding: str | None) -> Corpus:
        return Corpus(self.run, place, encoding)

    def evaluation(self, benchmark: str, model: str) -> Evaluation:
        return self.results(benchmark).evaluation(model, self.config.models[model])

    def requests(self, benchmark: str, model: str) -> Requests:
        return Requests(self.config, self.evaluation(benchmark, model))

    def recorded(self, benchmark: str, model: str) -> RecordedReplies:
        settings = self.config.models[model]
        assert isinstance(settings, RecordedSettings)
        return RecordedReplies(self.config, self.evaluation(benchmark, model), settings)

    def judging(self, benchmark: str, model: str) -> Judging:
        return Judging(self.config, self.evaluation(benchmark, model))

    def _with_privacy(self, name: str, settings: BenchmarkSettings) -> BenchmarkSettings:
        is_private = self.is_private(name)
        if is_private == benchmark_for(name, settings).private:
            return settings
        return BenchmarkSettings.model_validate(settings.as_written() | {"private": is_private})

    # All that is stored, whether or not it is still configured.

    @property
    def stored_names(self) -> list[str]:
        stored = {name: own for name, own in self.history.benchmarks.items() if own.snapshots}
        pools = {name + POOL_SUFFIX for name in stored} - self.config.benchmarks.keys()
        return sorted(name for name, own in stored.items() if name not in pools and not own.forgotten)

    def stored(self, name: str) -> BenchmarkResults:
        """Return a benchmark's last valid items, read as they were then and scored as they would be now."""
        if (sound := self.history.benchmark(name).valid_items) is None:
            raise InputError("it has no items yet\n  Run `medqa run`.")
        then = BenchmarkSettings.model_validate(sound.settings)
        now = self.config.benchmarks.get(name, then)
        scoring = {key: value for key, value in now.as_written().items() if key not in now.for_reading()}
        if then.judge_from_command and not now.judge_from_command:
            scoring["judge"] = then.judge
        settings = self._with_privacy(name, BenchmarkSettings.model_validate(then.for_reading() | scoring))
        return BenchmarkResults(self.config, BenchmarkData(self.run, name, settings, sound.snapshot))

    @cached_property
    def published(self) -> tuple[dict[str, BenchmarkResults], dict[str, str]]:
        """By benchmark, its results, or else why it has none. One benchmark's failure stays with it."""
        results, errors = {}, {}
        for name in self.stored_names:
            try:
                own = self.stored(name)
                if own.data.images and own.comparisons and own.corrections.corrected:
                    results[name] = own
            except MedqaError as error:
                errors[name] = str(error)
        return results, errors

    def publish(self) -> StepResult:
        """Run the step `metrics`."""
        collect_batches(self.run, self.config)
        with self._alone():
            return publishing.publish(self.config, self.run, *self.published)

    def check_gates(self) -> StepResult:
        return publishing.gate_checks(self.config, self.run, self.published[0])

    def write_report(self) -> StepResult:
        """Run the step `report`. The page is drawn again only when the published results have changed."""
        data, config = self.run.data, self.config
        with self._alone():
            with open_published(data.database) as connection:
                version = version_of(connection)
            home, store = data.derived / "report", self.run.store("")
            page = CachedResult.of(
                home, self.run.run_id, _write_page, store, version, config.report.max_items, self.sections
            )
            with replacing(data.report) as aside:
                shutil.copyfile(page.folder / "report.html", aside)
        problems = self.history.run(self.run.run_id).problems
        check = Check("run", "steps", "error", not problems, "\n".join(problems))
        return StepResult(page.facts | {"report": data.report}, [check], version=page.digest)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Hold the lock on publishing. Of two runs that finish together, the later publishes the replies of both."""
        with locked(self.run.data.lock("publish")):
            sweep(self.run.data.root)
            self.history.refresh()
            yield

    # What the commands do outside any run.

    def prepare(self, benchmark: str, extra_roots: Collection[str] = (), copy: bool = False) -> dict[str, StepResult]:
        """Take the benchmark's snapshot, items and images, as far as they succeed. Returns their results by asset."""
        data, results = self.anew().data(benchmark), {}
        steps = {
            data.keys.snapshot: data.take_snapshot,
            data.keys.items: data.validate_items,
            data.keys.images: lambda: data.prepare_images(list(extra_roots), copy),
        }
        for key, step in steps.items():
            results[key] = attempt(self.run, step)
            if results[key].error:
                break
        return results

    def forecast(self, pairs: list[Pair], shows_prompts: bool = False, item_id: str | None = None) -> Forecast:
        """Do a dry run. With `shows_prompts`, include each model's prompt for `item_id`, or else its first."""
        forecast = Forecast()
        for benchmark in dict.fromkeys(benchmark for benchmark, _ in pairs):
            models, prepared = [model for own, model in pairs if own == benchmark], self.prepare(benchmark)
            if any(self.config.models[model].shots for model in models) and not any(r.error for r in prepared.values()):
                prepared[self.data(benchmark).keys.examples] = attempt(self.run, self.examples(benchmark).prepare)
            for key, result in prepared.items():
                forecast.problems += [f"{key}: {result.error}"] if result.error else []
                # The step itself has just said how it understood a table that it read anew.
                is_untold = result.facts.get("understood_before")
                forecast.checks += [
                    (benchmark, check)
                    for check in result.checks
                    if (is_untold if check.name == "understood" else not check.passed and check.severity == "warning")
                ]
            failed = {key for key, result in prepared.items() if result.error}
            for model in models:
                settings, keys = self.config.models[model], self.data(benchmark).keys
                if failed - (set() if settings.shots else {keys.examples}):
                    continue
                try:
                    requests = self.requests(benchmark, model) if settings.is_asked else None
                    forecast.estimates += self.estimates(benchmark, model, requests)
                    forecast.prompts += filter(
                        None, [requests.transcript(item_id)] if requests and shows_prompts else []
                    )
                except MedqaError as error:
                    forecast.problems.append(f"{keys.replies(model)}: {error}")
        return forecast

    def estimates(self, benchmark: str, model: str, requests: Requests | None) -> list[Estimate]:
        """Return what a run would ask of the model, and then of its judge.

        Without `requests`, the model is asked nothing.
        """
        own = requests.estimate() if requests else Estimate(benchmark, model)
        if not self.config.benchmarks[benchmark].judge:
            return [own]
        is_asked = self.config.models[model].is_asked
        evaluation = (
            self.evaluation(benchmark, model) if is_asked else self.recorded(benchmark, model).as_it_would_be_read()
        )
        trials = [one.trial for one in requests.wanted] if requests else []
        try:
            return [own, Judging(self.config, evaluation).estimate(trials, own.output_tokens // (own.to_make or 1))]
        except MisfitError:
            return [own]

    def forget(self, names: Collection[str], undo: bool = False) -> None:
        """Stop publishing these benchmarks and models, or with `undo` publish them again. A model takes its protocols."""
        stored = {name: own for name, own in self.history.benchmarks.items() if own.snapshots}
        known = {name: [Forgotten(benchmark=name, undone=undo)] for name in stored if not name.endswith(POOL_SUFFIX)}
        for benchmark, own in stored.items():
            for model, asked in ((model, one.asked) for model, one in own.models.items() if one.asked):
                for name in {model, stored_settings(asked.settings).base_model(model)}:
                    known.setdefault(name, []).append(Forgotten(benchmark=benchmark, model=model, undone=undo))
        for name in names:
            if not undo and (name in self.config.models or name in self.config.benchmarks):
                raise ConfigError(f"{name} is in the configuration\n  Remove its section first.")
            if name not in known and name not in self.history.renamed:
                raise unknown("model or benchmark", name, sorted(known))
        self.history.add(*(event for name in names for event in known.get(name, ())))


def _write_page(
    out: Path, store: Store, version: str, max_items: int, sections: dict[str, BenchmarkSettings]
) -> Findings:
    with progress.task("Writing the report"):
        return Findings(
            write_report(store.data.database, out / "report.html", store.path, max_items=max_items, configured=sections)
        )
