"""What `medqa_pipeline` exports. Dagster and the steps are imported on use, so that reading results stays quick."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from medqa_pipeline.core.errors import ConfigError

if TYPE_CHECKING:
    import duckdb

    from medqa_pipeline.config.settings import Config
    from medqa_pipeline.orchestration.launch import Outcome
    from medqa_pipeline.pipeline.study import Study

Configuration = str | PathLike[str] | Mapping[str, Any] | None


@dataclass(frozen=True)
class RunResult:
    """How a run ended. Whatever `problems` lists, the rest has been published."""

    run_id: str
    problems: tuple[str, ...]
    database: Path
    report: Path
    failed_gates: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return not (self.problems or self.failed_gates)


def run(
    config: Configuration = None,
    *,
    benchmarks: Sequence[str] = (),
    models: Sequence[str | Callable[..., Any]] | Mapping[str, Callable[..., Any]] = (),
    limit: int | None = None,
) -> RunResult:
    """Materialize the graph, as `medqa run` does. Raises ConfigError for bad arguments or configuration.

    `config` is the path of a medqa.toml, or a mapping with the same content. There and in `models`, a function that takes
    a ModelInput and returns its reply may stand for a model.
    """
    if isinstance(models, Mapping):
        names, functions = _names("models", list(models)), dict(models)
        if not all(map(callable, functions.values())):
            raise ConfigError(
                "a mapping in `models` holds functions\n  Put other models' settings in the configuration."
            )
    else:
        listed = _listed("models", models)
        names = _names("models", [getattr(m, "__name__", type(m).__name__) if callable(m) else m for m in listed])
        functions = {name: model for name, model in zip(names, listed, strict=True) if callable(model)}
        if twice := [name for name in functions if names.count(name) > 1]:
            raise ConfigError(f"two models are called {twice[0]}\n  Name them: models={{'first': f, 'second': g}}")
    benchmarks = _names("benchmarks", benchmarks)
    return evaluate(choose(config, benchmarks, names, functions=functions), benchmarks, names, limit)


def nightly(config: Configuration = None, *, label: str | None = None) -> RunResult:
    """Run the nightly job, as `medqa nightly` does. The label defaults to the date."""
    from medqa_pipeline.config.choosing import webhook_variable
    from medqa_pipeline.config.values import night_label
    from medqa_pipeline.core.sharing import shared_error
    from medqa_pipeline.orchestration.notify import notify

    if not isinstance(label, str | None):
        raise ConfigError(f'`label` is text, and not a {type(label).__name__}\n  Write one such as "2027-01-31".')
    now, label = datetime.now(UTC), None if label is None else night_label(label)
    try:
        chosen = choose(config)
        from medqa_pipeline.orchestration import launch

        return _launched(chosen, partial(launch.night, chosen, label or chosen.nightly.label_at(now)))
    except Exception as error:
        cause = "its configuration cannot be used" if isinstance(error, ConfigError) else shared_error(str(error))
        notify(webhook_variable(config), label or f"{now:%F}", [f"it could not be run: {cause}"])
        raise


def connect(config: Configuration = None) -> "duckdb.DuckDBPyConnection":
    """Open the published tables, read-only. An open connection is never in the way of a run."""
    from medqa_pipeline.config.choosing import stored_config
    from medqa_pipeline.storage.database import has_current_layout, open_published
    from medqa_pipeline.storage.paths import DataFolder

    stored = stored_config(config)
    if has_current_layout(connection := open_published(DataFolder.at(stored.data_dir).database)):
        return connection
    connection.close()
    with current_tables(stored) as chosen:
        return open_published(DataFolder.at(chosen.data_dir).database)


def _listed(argument: str, given: Any) -> list[Any]:
    if isinstance(given, str | bytes) or not isinstance(given, Iterable | None):
        raise ConfigError(f"`{argument}` is a list of names\n  Put even a single one in brackets.")
    return [] if given is None else list(given)


def _names(argument: str, given: Any) -> list[str]:
    names = _listed(argument, given)
    if odd := [type(name).__name__ for name in names if not isinstance(name, str)]:
        raise ConfigError(
            f"`{argument}` is a list of names, and holds a {odd[0]}\n  Put settings in the configuration."
        )
    return names


# The rest is internal, and shared with the command line.


def choose(
    config: Configuration,
    benchmarks: Sequence[str] = (),
    models: Sequence[str] = (),
    base_url: str | None = None,
    source: str | None = None,
    **more: Any,
) -> "Config":
    from medqa_pipeline.benchmarks import FORMATS, benchmark_for
    from medqa_pipeline.config.choosing import chosen_config

    built_in = [name for name in FORMATS if name != "table"]
    chosen = chosen_config(config, benchmarks, models, built_in, base_url, source, **more)
    if chosen.executor == "celery" and any(own.model.startswith("<") for own in chosen.models.values()):
        raise ConfigError('a function cannot travel to a worker\n  Put it in a file, and write model = "file.py:name".')
    if not chosen.benchmarks:
        raise ConfigError("the configuration has no benchmark\n  Add one, such as [benchmarks.head-qa].")
    for name, settings in chosen.benchmarks.items():
        benchmark_for(name, settings)
    return chosen


def pairs_of(config: "Config", benchmarks: Sequence[str], models: Sequence[str]) -> list[tuple[str, str]]:
    """Return the (benchmark, model) pairs that these names leave."""
    pairs = [(b, m) for b in dict.fromkeys(benchmarks or config.benchmarks) for m in config.models_of(b)]
    if idle := [model for model in models if all(model != m for _, m in pairs)]:
        raise ConfigError(f"{idle[0]} is evaluated on none of these benchmarks\n  See its `benchmarks` setting.")
    return [(benchmark, model) for benchmark, model in pairs if model in (models or [model])]


def evaluate(config: "Config", benchmarks: Sequence[str], models: Sequence[str], limit: int | None) -> RunResult:
    if limit is not None and (not isinstance(limit, Integral) or limit < 1):
        raise ConfigError("the limit must be at least 1, and a whole number")
    limit = None if limit is None else int(limit)
    pairs = pairs_of(config, benchmarks, models)
    from medqa_pipeline.orchestration import launch

    without_pairs = [] if models else list(benchmarks or config.benchmarks)
    return _launched(config, partial(launch.evaluate, config, pairs, without_pairs, limit))


def publish(config: "Config", drift_of: Collection[str] = (), gated: bool = False) -> RunResult:
    from medqa_pipeline.orchestration import launch

    return _launched(config, partial(launch.publish, config, drift_of, gated=gated))


@contextmanager
def opened(config: "Config", limit: int | None = None) -> Iterator["Study"]:
    """Open the study, for the commands that ask no model and publish nothing."""
    from medqa_pipeline.pipeline.study import open_study

    with open_study(config, limit=limit) as study:
        study.follow_configuration()
        yield study


@contextmanager
def current_tables(config: "Config") -> Iterator["Config"]:
    """Yield a configuration whose tables have this release's layout. Publishing them anew asks nothing."""
    from medqa_pipeline.storage.database import has_current_layout, open_published
    from medqa_pipeline.storage.paths import DataFolder

    data = DataFolder.at(config.data_dir)
    with open_published(data.database) as connection:
        is_current = has_current_layout(connection) or not data.archive.exists()
    if is_current:
        yield config
        return
    with writable(config) as chosen, opened(chosen) as study:
        study.publish()
        yield chosen


@contextmanager
def for_sharing(config: "Config") -> Iterator["Study"]:
    """Open the study, for the commands that write something from the published tables for others to read."""
    with writable(config) as own, current_tables(own) as chosen, opened(chosen) as study:
        yield study


@contextmanager
def writable(config: "Config") -> Iterator["Config"]:
    """Yield the configuration, or for a read-only study one with a temporary data folder that links to its files."""
    from medqa_pipeline.storage.files import link_tree, scratch
    from medqa_pipeline.storage.paths import DataFolder

    data = DataFolder.at(config.data_dir)
    if all(os.access(path, os.W_OK, effective_ids=True) for path in (data.root, data.derived) if path.exists()):
        yield config
        return
    with scratch(Path(tempfile.gettempdir(), f"medqa-{uuid.uuid4().hex}")) as root:
        root.mkdir(mode=0o700)
        for folder in (data.archive, data.inputs):
            link_tree(folder, root / folder.name)
        copy = DataFolder(root)
        copy.database.symlink_to(data.database)
        if data.decisions.exists():
            copy.decisions.unlink()
            shutil.copyfile(data.decisions, copy.decisions)
        yield config.model_copy(update={"data_dir": str(root)})


def _launched(config: "Config", launch: Callable[[], "Outcome"]) -> RunResult:
    from medqa_pipeline.storage.paths import DataFolder

    (run_id, problems, failed_gates), data = _outside_the_event_loop(launch), DataFolder.at(config.data_dir)
    return RunResult(run_id, tuple(problems), data.database, data.report, tuple(failed_gates))


def _outside_the_event_loop(launch: Callable[[], "Outcome"]) -> "Outcome":
    """Launch a run, on another thread if an event loop is running, as in a notebook. Dagster runs a loop of its own."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    from medqa_pipeline.orchestration.resources import OPEN_RUNS

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        is_in_a_loop = False
    else:
        is_in_a_loop = True
    if not is_in_a_loop:
        return launch()
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(launch).result()
        except KeyboardInterrupt:
            for run in list(OPEN_RUNS):
                run.interrupted.set()
            raise
