"""Running the graph: giving each function what its parameters name, for a study, a benchmark, a model or a part."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cache, cached_property
from inspect import signature
from pathlib import Path
from typing import Any

from medqa_pipeline.asking.outgoing import Shard
from medqa_pipeline.benchmarks import benchmark_for
from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.config.settings import Config, model_settings
from medqa_pipeline.core.checks import NOT_ASKED, Check
from medqa_pipeline.core.errors import ConfigError, InputError, MedqaError
from medqa_pipeline.core.steps import Each, StepResult, Version
from medqa_pipeline.stages import upgrade
from medqa_pipeline.stages.examples import Source
from medqa_pipeline.stages.graph import CORPUS, IMAGES, ITEMS, SNAPSHOT, STAGES, Per, Stage
from medqa_pipeline.stages.recorded import MISFIT, MisfitError
from medqa_pipeline.storage import events
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.digests import code_version
from medqa_pipeline.storage.files import locked, slug, sweep
from medqa_pipeline.storage.manifests import derive
from medqa_pipeline.storage.run import Run


@cache
def parameters(function: Callable[..., Any]) -> list[str]:
    return list(signature(function).parameters)


@cache
def _makers(name: str) -> list[tuple[Stage, Per, Callable[..., Any]]]:
    """A result is named after its function or class."""
    return [
        (stage, per, maker)
        for stage in STAGES
        for per, makers in stage.results.items()
        for maker in makers
        if maker.__name__.lower() == name
    ]


class Scope:
    """A study, a benchmark in it, a model on that, or a part of its draws, with the results worked out so far.

    Each step gets a new one, and so sees what the steps before it have stored.
    """

    def __init__(
        self, config: Config, run: Run, parent: "Scope | None" = None, home: Path | None = None, /, **given: Any
    ) -> None:
        self.config, self.run, self.parent, self.values = config, run, parent, given
        self.per: Per = Per(parent.per + 1) if parent else Per.STUDY
        self.home = home or run.data.derived

    @classmethod
    def of(cls, config: Config, run: Run, benchmark: str = "", model: str = "", **given: Any) -> "Scope":
        """As the configuration has it now. A model on no benchmark is all that a corpus needs."""
        run.history.refresh()
        settings = {"seed": config.seed, "nightly": config.nightly, "max_items": config.report.max_items}
        settings["configured"], settings["sections"] = list(config.benchmarks), config.benchmarks
        scope = cls(
            config,
            run,
            None,
            None,
            **{"run": run, "store": run.store(""), "shard": Shard(), "extra_roots": (), "copy": False}
            | settings
            | given,
        )
        if not benchmark:
            return scope._child(scope.home)._child(scope.home, settings=config.models[model]) if model else scope
        scope = scope._benchmark(benchmark, config.benchmarks[benchmark])
        return scope._model(model, config.models[model], asks=True) if model else scope

    def _child(self, home: Path, /, **given: Any) -> "Scope":
        return Scope(self.config, self.run, self, home, **given)

    def _benchmark(self, name: str, settings: BenchmarkSettings, **given: Any) -> "Scope":
        reader = benchmark_for(name, BenchmarkSettings.model_validate(settings.for_reading()))
        given |= {"name": name, "benchmark": benchmark_for(name, settings), "reader": reader}
        watched = list(self.config.models_of(name))
        return self._child(self.run.data.benchmark(name), store=self.run.store(name), watched=watched, **given)

    def _model(self, model: str, settings: ModelSettings, asks: bool = False) -> "Scope":
        name, judge = self["name"], self["benchmark"].settings.judge
        judging = self.config.models.get(judge) or (self._last_judge(name, model) if judge else None)
        home = self.run.data.model(name, model)
        return self._child(home, model=model, settings=settings, judge_name=judge, judge_settings=judging, asks=asks)

    def _last_judge(self, benchmark: str, model: str) -> ModelSettings | None:
        """For a benchmark that is no longer configured."""
        history, about = self.run.history, {"benchmark": benchmark, "model": model}
        if judged := history.latest(events.JudgeAsked, **about):
            return model_settings(judged.settings)
        asked = history.latest(events.ModelAsked, **about)
        return model_settings(asked.judge["settings"]) if asked and asked.judge else None

    @cached_property
    def children(self) -> dict[str, "Scope"]:
        """All that is stored, whether or not it is configured still."""
        if self.per == Per.MODEL:
            return {name: self._child(self.home / slug(name), part=part) for name, part in self["parts"].items()}
        if self.per == Per.BENCHMARK:
            is_configured = self["name"] in self.config.benchmarks
            last = {event.model: event for event in self.run.history.all(events.ModelAsked, benchmark=self["name"])}
            kept = [
                name
                for name in sorted(last)
                if not last[name].forgotten and not (is_configured and name in self.config.models)
            ]
            models = (self.config.models_of(self["name"]) if is_configured else {}) | {
                name: model_settings(last[name].settings) for name in kept
            }
            return {name: self._model(name, settings) for name, settings in models.items()}
        taken = {event.benchmark: event for event in self.run.history.all(events.SnapshotTaken)}
        pools = {f"{name}/examples" for name in taken} - set(self.config.benchmarks)
        return {name: self._last_sound(name) for name in sorted(taken.keys() - pools) if not taken[name].forgotten}

    def _last_sound(self, name: str) -> "Scope":
        """The last items that passed validation, read as they were then and asked as they would be now."""
        event = self.run.history.latest(events.ItemsChecked, benchmark=name, error=None)
        if event is None:
            return self._child(self.home, name=name, benchmark=InputError("it has no items yet\n  Run `medqa run`."))
        then = BenchmarkSettings.model_validate(event.settings)
        now = self.config.benchmarks.get(name, then)
        asking = {key: value for key, value in now.as_written().items() if key not in now.for_reading()}
        published = self.run.history.latest(events.Published)
        if name not in self.config.benchmarks and published and name in published.private:
            asking["private"] = True  # It may have been made private after its last run.
        return self._benchmark(
            name, BenchmarkSettings.model_validate(then.for_reading() | asking), snapshot=event.snapshot
        )

    def applies(self, stage: Stage) -> bool:
        return stage.per < Per.MODEL or stage.applies(self["benchmark"].settings, self["settings"])

    def __getitem__(self, name: str) -> Any:
        scope: Scope | None = self
        while scope and name not in scope.values:
            scope = scope.parent
        if scope is None:
            return self._work_out(name)
        if isinstance(value := scope.values[name], MedqaError):
            raise value
        return value

    def _work_out(self, name: str) -> Any:
        if name == "lineage":
            return [{"benchmark": name} | edge for name in self["results"] for edge in self.children[name]._edges()]
        if name == "example_source":
            return self.values.setdefault(name, self._example_source() if self["settings"].shots else None)
        makers = _makers(name)
        per = makers[0][1]
        if per < self.per and self.parent:
            return self.parent[name]
        if per > self.per:
            self.values[name] = self._each(name)
        else:
            maker = next(maker for stage, _, maker in makers if len(makers) == 1 or self.applies(stage))
            self.values[name] = self.call(maker)
        return self.values[name]

    def _example_source(self) -> Source:
        """Examples are a benchmark of their own, which goes through the first stages once in a run that needs it."""
        stated = self["benchmark"].pool_settings()
        if stated is None:
            raise ConfigError(
                f"`shots` needs examples, and {self['name']} has none\n"
                f"  Set benchmarks.{self['name']}.examples to a table of other questions, or to a split's name."
            )
        name, run = stated[0], self.run
        scope = Scope.of(self.config, run)._benchmark(*stated)
        with locked(run.data.lock(slug(name))):
            run.history.refresh()
            if not (run.run_id and run.history.all(events.StepEnded, run_id=run.run_id, asset=name)):
                for stage in (SNAPSHOT, ITEMS, IMAGES):
                    if error := scope.materialize(stage).error:
                        raise InputError(f"its examples: {error.removesuffix(NOT_ASKED).rstrip()}")
                if run.run_id:
                    run.history.add(events.StepEnded(run_id=run.run_id, asset=name))
        return Source(scope["items"], scope["images"])

    def _each(self, name: str) -> Each[Any]:
        """A benchmark's or a model's failure stays with it."""
        each: Each[Any] = Each()
        for key, child in self.children.items():
            try:
                if child.per == Per.MODEL:
                    upgrade.plan_if_old(child)
                each[key] = child[name]
            except MedqaError as error:
                if child.per == Per.PART:
                    raise
                if not isinstance(error, MisfitError):
                    each.errors[key] = str(error)
        return each

    def call(self, function: Callable[..., Any]) -> Any:
        arguments = {name: self[name] for name in parameters(function) if name != "out"}
        if "out" in parameters(function):
            return derive(self.home / function.__name__, self.run.run_id, function, **arguments)
        return function(**arguments)

    def materialize(self, stage: Stage, steps: slice = slice(None)) -> StepResult:
        """Run the stage's steps. Raises MedqaError if it cannot go on."""
        if "items" in stage.after and not self.run.history.all(
            events.ItemsChecked, benchmark=self["name"], snapshot=self["snapshot"]
        ):
            self.materialize(ITEMS)  # Else what is asked now would be published against older items.
        with self._alone() if stage.per == Per.STUDY else nullcontext():
            facts: dict[str, Any] = {}
            checks, last = list[Check](), StepResult()
            for step in stage.steps[steps]:
                try:
                    last = self.call(step) or StepResult()
                except MisfitError as error:
                    return StepResult({"left_out": str(error)}, digest=MISFIT)
                facts, checks = facts | last.facts, checks + last.checks
            is_made = not last.error and steps.stop is None
            return replace(
                last,
                facts=facts,
                checks=checks,
                digest=last.digest or (self.call(stage.version).digest if is_made else ""),
            )

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Of two runs that finish together, the later publishes the earlier's replies too."""
        with locked(self.run.data.lock("publish")):
            sweep(self.run.data.root)
            self.run.history.refresh()
            yield

    def _edges(self) -> Iterator[Row]:
        """The rows of `lineage`, for a benchmark."""
        name, made = self["name"], dict[tuple[str, str], tuple[str, str]]()
        for stage in STAGES[:-1]:
            models = {model: self.children[model] for model in self["scored"]} if stage.per == Per.MODEL else {"": self}
            for model, scope in models.items():
                if stage is CORPUS or not scope.applies(stage):
                    continue
                version: Version = (self.parent if stage.per == Per.STUDY and self.parent else scope).call(
                    stage.version
                )
                if stage.needs and not version.digest:
                    continue
                own = {"asset": stage.key(name, model), "data_version": version.digest, "run_id": version.run_id}
                before = [
                    edge
                    for (other, of), edge in made.items()
                    if other in stage.after and (of == model or not (of and model))
                ]
                for upstream, digest in (*before, *version.sources):
                    yield own | {"code_version": code_version(), "upstream": upstream, "upstream_version": digest}
                made[stage.name, model] = stage.key(name, model), version.digest
