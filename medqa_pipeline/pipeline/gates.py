"""The study's gates, judged on what is published."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medqa_pipeline.analysis.gates import GateResult, Sitting, check_gate
from medqa_pipeline.analysis.statistics import Array
from medqa_pipeline.config.benchmarks import GateSettings
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.scores import REPLIED
from medqa_pipeline.core.steps import Check
from medqa_pipeline.pipeline.benchmark_results import BenchmarkResults
from medqa_pipeline.pipeline.evaluation import Evaluation
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.parquet import read_table


@dataclass(frozen=True)
class GateRow:
    """A gate on one of its benchmarks."""

    gate: str
    benchmark: str
    settings: GateSettings
    result: GateResult
    condition: str | None = None

    def as_row(self) -> Row:
        own = {"gate": self.gate, "benchmark": self.benchmark, "condition": self.condition}
        stated = self.settings.model_dump(
            exclude={"benchmarks"} if self.settings.not_below else {"benchmarks", "margin"}
        )
        return own | stated | self.result._asdict() | {"passed": self.result.verdict == "passed"}

    def as_check(self) -> Check:
        verdict, evidence = self.result[:2]
        message = f"{self.settings.model} on {self.benchmark}, {verdict}: {evidence}"
        return Check(suite_of(self.gate), self.benchmark, "error", verdict == "passed", message)


def suite_of(gate: str) -> str:
    return f"gate {gate}"


def check_gates(config: Config, sound: Mapping[str, BenchmarkResults]) -> Iterator[GateRow]:
    """Yield at least one row for each gate. `sound` has the benchmarks that are not blocked."""
    for name, gate in config.gates.items():
        benchmarks = gate.benchmarks or [own for own in config.benchmarks if gate.model in config.models_of(own)]
        if not gate.benchmarks and not config.models[gate.model].is_asked:
            # A recorded model is evaluated only on the benchmarks that its files fit.
            benchmarks = [own for own in benchmarks if not _is_misfit(sound.get(own), gate.model)] or benchmarks
        for benchmark in dict.fromkeys(benchmarks):
            yield GateRow(name, benchmark, gate, *_check(gate, sound.get(benchmark)))


def _is_misfit(results: BenchmarkResults | None, model: str) -> bool:
    return results is not None and model not in {*results.errors, *(one.name for one in results.evaluations)}


def _check(gate: GateSettings, results: BenchmarkResults | None) -> tuple[GateResult, str | None]:
    """Return the result, and the condition that the model is judged in."""
    if results is None:
        return GateResult("inconclusive", "the benchmark is blocked, or has not been run"), None
    scored, names = {one.name: one for one in results.evaluations}, list(filter(None, [gate.model, gate.not_below]))
    if absent := [name for name in names if name not in scored]:
        return GateResult("inconclusive", f"{absent[0]} has no scores"), None
    sides, items = [scored[name] for name in names], results.data.items
    # `--limit` takes a random sample, so what it leaves out is not missing. Nothing says that of a recorded file.
    samples = [chosen for one in sides if one.settings.is_asked and (chosen := one.selected_places()) is not None]
    places = np.array(sorted(set(range(items.count)).intersection(*samples)), np.int64)
    ids = read_table(items.table, ["cluster_id"])["cluster_id"].combine_chunks()
    own, *other = (_sitting(one, places) for one in sides)
    clusters = np.asarray(ids.dictionary_encode().indices)[places]
    return check_gate(gate, own, other[0] if other else None, clusters), _fullest(sides[0])


def _fullest(evaluation: Evaluation) -> str:
    return "with_image" if "with_image" in evaluation.conditions else "without_image"


def _sitting(evaluation: Evaluation, places: Array) -> Sitting:
    scores = read_table(evaluation.scores[0].table, ["item", "condition", "draw", "rotation", "outcome", "value"])
    is_main = (pc.field("draw") == MAIN_DRAW) & (pc.field("rotation") == 0)
    scores = scores.filter(is_main & (pc.field("condition") == _fullest(evaluation)))
    count, items = evaluation.data.items.count, np.asarray(scores["item"])
    values, replied = np.full(count, np.nan), np.zeros(count, bool)
    values[items] = scores["value"].fill_null(np.nan)
    replied[items] = pc.is_in(scores["outcome"], pa.array(REPLIED, pa.string()))
    return Sitting(values[places], replied[places])
