"""What `medqa_pipeline` exports. Dagster and the steps are imported on use, so that reading results stays quick."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from medqa_pipeline.core.errors import ConfigError

if TYPE_CHECKING:
    import duckdb

    from medqa_pipeline.config.settings import Config
    from medqa_pipeline.storage.run import Run


@dataclass(frozen=True)
class RunResult:
    """How a run ended. Whatever `problems` lists, the rest has been published."""

    run_id: str
    problems: tuple[str, ...]
    database: Path
    report: Path

    @property
    def ok(self) -> bool:
        return not self.problems


def run(
    config: str | Path | None = None,
    *,
    benchmarks: Sequence[str] = (),
    models: Sequence[str] = (),
    limit: int | None = None,
) -> RunResult:
    """Materialize the graph, as `medqa run` does. Raises ConfigError for bad arguments or configuration."""
    return evaluate(choose(config, benchmarks, models), benchmarks, models, limit)


def nightly(config: str | Path | None = None, *, label: str | None = None) -> RunResult:
    """Run the nightly job, as `medqa nightly` does. The label defaults to the date."""
    from medqa_pipeline.config.values import night_label

    chosen, label = choose(config), None if label is None else night_label(label)
    return _launch(chosen, "nightly", None, nightly=True, label=label)


def connect(config: str | Path | None = None) -> "duckdb.DuckDBPyConnection":
    """Open the published tables, read-only. An open connection is never in the way of a run."""
    from medqa_pipeline.config.choosing import stored_config
    from medqa_pipeline.storage.database import open_published
    from medqa_pipeline.storage.paths import DataFolder

    return open_published(DataFolder.at(stored_config(config).data_dir).database)


# The rest is internal, and shared with the command line.


def choose(
    config: str | Path | None,
    benchmarks: Sequence[str] = (),
    models: Sequence[str] = (),
    base_url: str | None = None,
    source: str | None = None,
    **more: Any,
) -> "Config":
    from medqa_pipeline.benchmarks import FORMATS, benchmark_for
    from medqa_pipeline.config.choosing import chosen_config

    if isinstance(benchmarks, str) or isinstance(models, str):
        raise ConfigError("`benchmarks` and `models` are lists of names")
    chosen = chosen_config(
        config, benchmarks, models, [name for name in FORMATS if name != "table"], base_url, source, **more
    )
    if not chosen.benchmarks:
        raise ConfigError("the configuration has no benchmark\n  Add one, such as [benchmarks.head-qa].")
    for name, settings in chosen.benchmarks.items():
        benchmark_for(name, settings)
    return chosen


def pairs_of(config: "Config", benchmarks: Sequence[str], models: Sequence[str]) -> list[tuple[str, str]]:
    """The (benchmark, model) pairs that these names leave."""
    pairs = [(b, m) for b in dict.fromkeys(benchmarks or config.benchmarks) for m in config.models_of(b)]
    if idle := [model for model in models if all(model != m for _, m in pairs)]:
        raise ConfigError(f"{idle[0]} is evaluated on none of these benchmarks\n  See its `benchmarks` setting.")
    return [(benchmark, model) for benchmark, model in pairs if model in (models or [model])]


def evaluate(config: "Config", benchmarks: Sequence[str], models: Sequence[str], limit: int | None) -> RunResult:
    if limit is not None and limit < 1:
        raise ConfigError("the limit must be at least 1")
    pairs = pairs_of(config, benchmarks, models)
    return _launch(config, "evaluate", pairs, [] if models else benchmarks or list(config.benchmarks), limit=limit)


def opened(config: "Config", limit: int | None = None) -> "closing[Run]":
    """The data folder, for the commands that ask no model and publish nothing."""
    from medqa_pipeline.storage.paths import DataFolder
    from medqa_pipeline.storage.run import Run

    return closing(Run(DataFolder.at(config.data_dir), limit=limit))


def publish(config: "Config") -> RunResult:
    return _launch(config, "publish", [])


def _launch(
    config: "Config", job: str, pairs: list[tuple[str, str]] | None, benchmarks: Sequence[str] = (), **scope: Any
) -> RunResult:
    from medqa_pipeline.orchestration.launch import launch
    from medqa_pipeline.stages.nodes import nodes_of
    from medqa_pipeline.storage.paths import DataFolder

    run_id, problems = launch(config, job, [node.key for node in nodes_of(config, pairs, benchmarks)], **scope)
    data = DataFolder.at(config.data_dir)
    return RunResult(run_id, tuple(problems), data.database, data.report)
