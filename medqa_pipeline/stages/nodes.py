"""The graph of one configuration: each stage, for each benchmark and model that it applies to."""

import threading
import traceback
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakSet

from medqa_pipeline.asking.selection import night_selection
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core import asset_keys, progress
from medqa_pipeline.core.errors import MedqaError, StartOverError
from medqa_pipeline.core.steps import StepResult
from medqa_pipeline.stages.graph import CORPUS, JUDGEMENTS, REPLIES, SNAPSHOT, STAGES, Per, Stage
from medqa_pipeline.stages.walk import Scope
from medqa_pipeline.storage.batches import listings
from medqa_pipeline.storage.events import RunStarted, StepEnded
from medqa_pipeline.storage.history import History
from medqa_pipeline.storage.run import Run

Pair = tuple[str, str]
"""A benchmark and a model."""
_BATCHES = "batches"
_collecting = threading.Lock()
_collected: WeakSet[Run] = WeakSet()


@dataclass(frozen=True, eq=False)
class Node:
    """One asset. A corpus belongs to no benchmark, and stands under the first model that has it."""

    key: str
    stage: Stage
    benchmark: str = ""
    model: str = ""
    upstream: list["Node"] = field(default_factory=list, repr=False)

    @property
    def source(self) -> str | None:
        """The key of the files outside the graph that it is made from."""
        if self.stage.observe is None:
            return None
        names = ["files", self.model] if self.model else [f"{self.stage.needs}-file" if self.stage.needs else "source"]
        return asset_keys.key_of(self.benchmark, *names) if self.benchmark else f"{self.key}-files"

    def attempt(self, config: Config, run: Run, steps: slice | None = slice(None), **given: Any) -> StepResult:
        """Run these of its steps, or with None only its checks. Whatever goes wrong becomes the result's error."""
        try:
            result = self._run(config, run, steps, given)
        except MedqaError as error:
            result = StepResult(error=str(error))
        except OSError as error:
            place = error.filename or run.data.root
            result = StepResult(
                error=f"{place}: {error.strerror or error}\n  Check its permissions and the free space."
            )
        except Exception as error:
            progress.detail(traceback.format_exc())
            result = StepResult(
                error=f"{type(error).__name__}: {error}\n  This is a bug; the run's log in `medqa ui` has more."
            )
        if run.run_id and steps:
            run.history.add(StepEnded(run_id=run.run_id, asset=self.key, digest=result.digest, error=result.error))
        return result

    def _run(self, config: Config, run: Run, steps: slice | None, given: dict[str, Any]) -> StepResult:
        if steps and (run.collect_only or self.stage in (SNAPSHOT, REPLIES, JUDGEMENTS)):
            _collect_once(config, run)
        scope = Scope.of(config, run, self.benchmark, self.model, **given)
        if steps is None:
            return replace(scope.call(self.stage.recheck), digest="") if self.stage.recheck else StepResult()
        try:
            return scope.materialize(self.stage, steps)
        except StartOverError:
            return self._run(config, run, slice(steps.stop), given)


def _collect_once(config: Config, run: Run) -> None:
    """Collect the study's batches at the start of a run. A dry run has no RunStarted, and collects nothing."""
    with _collecting:
        if run not in _collected and listings(run.data) and run.history.all(RunStarted, run_id=run.run_id):
            from medqa_pipeline.asking.batches import collect_waiting

            error = "\n".join(collect_waiting(run, config.models.values())) or None
            run.history.add(StepEnded(run_id=run.run_id, asset=_BATCHES, error=error))
        _collected.add(run)


def nodes_of(config: Config, pairs: Collection[Pair] | None = None, benchmarks: Iterable[str] = ()) -> list[Node]:
    """In an order in which they can run. With `pairs`, only those of these pairs and of these further benchmarks."""
    if pairs is None:
        pairs, benchmarks = [(b, m) for b in config.benchmarks for m in config.models_of(b)], config.benchmarks
    names = dict.fromkeys([*benchmarks, *(benchmark for benchmark, _ in pairs)])
    nodes: dict[str, Node] = {}
    for stage in STAGES:
        before = [node for node in nodes.values() if node.stage.name in stage.after]
        for key, benchmark, model in _places(config, stage, names, pairs):
            corpus = model and config.models[model].retrieves_from
            upstream = [
                node
                for node in before
                if (
                    node.key == asset_keys.of_corpus(corpus or "")
                    if node.stage is CORPUS
                    else benchmark in ("", node.benchmark) and (not model or node.model in ("", model))
                )
            ]
            nodes.setdefault(key, Node(key, stage, benchmark, model, upstream))
    return list(nodes.values())


def nodes_of_night(config: Config, history: History, run_id: str = "") -> list[Node]:
    """Only what the user has run, so that a night never starts a download or a model of its own accord."""
    pairs = [(b, m) for b in config.benchmarks for m in config.models_of(b) if night_selection(history, b, m, run_id)]
    return nodes_of(config, pairs)


def _places(
    config: Config, stage: Stage, benchmarks: Iterable[str], pairs: Iterable[Pair]
) -> Iterator[tuple[str, str, str]]:
    if stage.per < Per.MODEL:
        having = (name for name in benchmarks if not stage.needs or getattr(config.benchmarks[name], stage.needs))
        yield from ((stage.key(name), name, "") for name in (having if stage.per == Per.BENCHMARK else [""]))
    for benchmark, model in pairs if stage.per == Per.MODEL else ():
        if stage.applies(config.benchmarks[benchmark], settings := config.models[model]):
            if stage is CORPUS:
                yield asset_keys.of_corpus(str(settings.retrieves_from)), "", model
            else:
                yield stage.key(benchmark, model), benchmark, model


def attempt_each(config: Config, run: Run, nodes: Iterable[Node], **given: Any) -> dict[str, StepResult]:
    """Run them here, without Dagster. One is left out if an asset that it is made from could not be made."""
    results: dict[str, StepResult] = {}
    blocked = set()
    for node in nodes:
        if node.stage.per == Per.STUDY or not any(up.key in blocked for up in node.upstream):
            results[node.key] = node.attempt(config, run, **given)
            # A model's failure leaves the replies that it did give.
            if not results[node.key].error or (node.model and node.benchmark):
                continue
        blocked.add(node.key)
    if (collected := run.history.latest(StepEnded, run_id=run.run_id, asset=_BATCHES)) and collected.error:
        results[_BATCHES] = StepResult(error=collected.error)
    return results
