"""The commands that run the pipeline. Each imports what it needs, so that the others start quickly."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from medqa_pipeline import api
from medqa_pipeline.cli import terminal
from medqa_pipeline.cli.options import Benchmarks, ConfigFile
from medqa_pipeline.core.errors import ConfigError, MedqaError
from medqa_pipeline.core.text import money

_HEAD = [
    *("benchmark", "model", "stored", "to make", "not runnable"),
    *("tokens in", "tokens out", "cost", "at most", "likely"),
]
_LARGEST_USEFUL = 0.5


def demo() -> None:
    """Run the whole pipeline on an invented sample. Needs no network, key or configuration."""
    path = _write_demo()
    with terminal.showing_progress():
        result = api.run(path)
    conclude(result, after="These questions and replies are invented. Next: `medqa ui`, or `medqa init study`.")


def _write_demo() -> Path:
    from medqa_pipeline.config.choosing import DEMO_FOLDER
    from medqa_pipeline.storage.files import write_bytes

    path = (DEMO_FOLDER / "medqa.toml").absolute()
    write_bytes(path, Path(__file__).with_name("demo.toml").read_bytes())
    return path


def init(folder: Annotated[Path, Argument(help="Where to write it.")] = Path(), config: ConfigFile = None) -> None:
    """Write a commented medqa.toml."""
    path = config or folder / "medqa.toml"
    if path.exists():
        raise ConfigError(f"{path} exists, and was left as it is\n  Name another folder: medqa init study")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(Path(__file__).with_name("starter.toml").read_bytes())
    terminal.say(f"Wrote {path}. Edit it, then try `medqa run --dry-run` and `medqa run --limit 20` in that folder.")


def run(
    benchmarks: Benchmarks = None,
    models: Annotated[
        list[str] | None,
        Option("--model", metavar="NAME", help="A configured model, or provider:model. May be repeated."),
    ] = None,
    judge: Annotated[
        str | None, Option(metavar="NAME", help="The judge: a configured model, or provider:model.")
    ] = None,
    limit: Annotated[int | None, Option(min=1, metavar="N", help="Ask a seeded sample of N items a benchmark.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the requests and their cost; ask nothing.")] = False,
    base_url: Annotated[str | None, Option(metavar="URL", help="The server of a provider:model.")] = None,
    api_key_env: Annotated[str | None, Option(metavar="VARIABLE", help="The variable that holds its API key.")] = None,
    assignments: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="SETTING=VALUE",
            help="Any setting of each --model, such as max_tokens=8000. May be repeated.",
        ),
    ] = None,
    source: Annotated[str | None, Option(metavar="PATH", help="Where a benchmark that is not configured lies.")] = None,
    show_prompt: Annotated[
        bool, Option("--show-prompt", help="A dry run that also shows each model's first prompt.")
    ] = False,
    item: Annotated[str | None, Option(metavar="ID", help="As --show-prompt, for this item.")] = None,
    config: ConfigFile = None,
) -> None:
    """Ask for missing replies, publish, and print the leaderboard."""
    benchmarks, models = benchmarks or [], models or []
    assignments = [*(assignments or ()), *([f"api_key_env={api_key_env}"] if api_key_env else ())]
    chosen = api.choose(config, benchmarks, models, base_url, source, assignments=assignments, judge=judge)
    if dry_run or show_prompt or item:
        show(chosen, api.pairs_of(chosen, benchmarks, models), limit, show_prompt or bool(item), item)
        return
    with terminal.showing_progress():
        result = api.evaluate(chosen, benchmarks, models, limit)
    conclude(result, benchmarks)


def conclude(result: api.RunResult, benchmarks: Sequence[str] = (), night: bool = False, after: str = "") -> None:
    """Print what a run published and what failed. Exit with status 1 if anything did, or with 3 if only a gate did."""
    from medqa_pipeline.cli import summaries
    from medqa_pipeline.results.queries import where
    from medqa_pipeline.storage.database import open_published, rows

    if result.database.exists():
        with open_published(result.database) as connection:
            for own in rows(connection, f"FROM runs WHERE {where(run_id=result.run_id)}"):
                summaries.warnings(connection, benchmarks)
                if night:
                    summaries.verdicts(connection, result.run_id)
                else:
                    summaries.rankings(connection, benchmarks)
                places = f"Tables: {os.path.relpath(result.database)}  Report: {os.path.relpath(result.report)}"
                terminal.say(f"{own['requests']:,} new replies. {places}\n{after}".strip())
    for problem in (*result.problems, *result.failed_gates):
        terminal.error(problem)
    if not result.ok:
        raise Exit(1 if result.problems else 3)


def nightly(
    label: Annotated[str | None, Option(help="The night's name. Default: the date.")] = None, config: ConfigFile = None
) -> None:
    """Ask a panel again and judge drift, as the schedule does."""
    with terminal.showing_progress():
        result = api.nightly(config, label=label)
    conclude(result, night=True)


def ui(port: Annotated[int, Option(min=1, max=65535, help="The port.")] = 3000, config: ConfigFile = None) -> None:
    """Serve the Dagster UI and run the schedule, on 127.0.0.1."""
    from medqa_pipeline.config.reading import config_path, load_config

    path = config_path(config)
    if path is None:
        terminal.say("There is no medqa.toml here, so this is the demo's graph. `medqa init` starts your own.")
        path = _write_demo()
    chosen = load_config(path)
    from medqa_pipeline.orchestration import ui as server

    server.prepare(chosen, port)
    terminal.say(f"Starting the Dagster UI for {path} at http://{server.HOST}:{port}. Ctrl-C stops it.")
    raise Exit(1 if server.serve(chosen, path, port) else 0)


def worker(
    queues: Annotated[
        list[str] | None, Option("--queue", metavar="NAME", help="Default: dagster. May be repeated.")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Run a Celery worker, for executor = "celery"."""
    from medqa_pipeline.config.reading import config_path

    chosen = api.choose(config)
    if chosen.executor != "celery":
        raise ConfigError('this configuration runs in process\n  Set executor = "celery" to use workers.')
    from medqa_pipeline.orchestration import cluster

    os.environ["MEDQA_CONFIG"] = str(config_path(config))
    queues = queues or [cluster.DEFAULT_QUEUE]
    terminal.say(f"Working on the queues {', '.join(queues)}. Ctrl-C stops it after its current step.")
    cluster.work(chosen, queues)


if TYPE_CHECKING:
    from medqa_pipeline.asking.estimate import Estimate
    from medqa_pipeline.config.settings import Config
    from medqa_pipeline.pipeline.study import Study


def show(
    config: "Config", pairs: list[tuple[str, str]], limit: int | None, shows_prompts: bool, item_id: str | None
) -> None:
    with terminal.showing_progress(), api.opened(config, limit) as study:
        forecast = study.forecast(pairs, shows_prompts, item_id)
        reach = [_detectable(study, name) for name in dict.fromkeys(one.benchmark for one in forecast.estimates)]
    if item_id and not forecast.prompts and not forecast.problems:
        raise ConfigError(f"this run would ask no item {item_id}\n  Check its id, or leave out --item for the first.")
    for benchmark, check in forecast.checks:
        if check.passed:
            terminal.say(f"{benchmark}: {check.message}", "dim")
        else:
            terminal.warn(f"warning: {benchmark}: {check.describe(3)}")
    for prompt in forecast.prompts:
        terminal.say(f"\n{prompt}\n")
    terminal.table(_HEAD, map(_row, forecast.estimates), left=2)
    for one in forecast.estimates:
        if one.refusal:
            terminal.warn(f"{one.benchmark}, {one.model}: questions with images are not runnable: {one.refusal}")
        if one.waiting:
            terminal.say(f"{one.benchmark}, {one.who}: {one.waiting:,} more wait in a batch.")
    terminal.say("\n".join(["", *reach]))
    terminal.say(
        "\nNo model was asked. Tokens are estimates; `at most` has every reply use all of `max_tokens`.\n"
        "`likely` narrows once the model has stored replies: try it with --limit 20.\n"
        "Costs need `input_price` and `output_price`."
        + " A judge's row counts every open reply to come, and no saving by its cache."
        * any(one.judge for one in forecast.estimates)
        + ("" if shows_prompts else " --show-prompt shows a whole prompt."),
        "dim",
    )
    if forecast.problems:
        raise MedqaError("\n".join(forecast.problems))


def _row(one: "Estimate") -> list[str]:
    counts = [f"{n:,}" for n in (one.stored, one.to_make, one.not_runnable, one.input_tokens, one.output_tokens)]
    likely = " to ".join(map(money, one.likely)) if one.likely else "–"
    return [one.benchmark, one.who, *counts, money(one.cost), money(one.most_cost), likely]


def _detectable(study: "Study", benchmark: str) -> str:
    """Say what difference the sample could show. Translations, and the questions on one case, count as one."""
    from medqa_pipeline.analysis.statistics import DISAGREEMENT, detectable_difference
    from medqa_pipeline.asking.selection import sample_ids
    from medqa_pipeline.storage.parquet import read_columns

    table = study.data(benchmark).items.table
    sample = sample_ids(table, study.run.limit, study.config.seed)
    items = zip(*read_columns(table, "item_id", "cluster_id"), strict=True)
    n = len({cluster for item_id, cluster in items if sample is None or item_id in sample})
    if (difference := detectable_difference(n)) > _LARGEST_USEFUL:
        return f"{benchmark}: the sample is too small to tell two models apart."
    return (
        f"{benchmark}: {n:,} independent questions can tell two models apart if they differ by about "
        f"{100 * difference:.1f} points (four times in five, if they disagree on {DISAGREEMENT:.0%} of them)."
    )
