"""The command that writes a workbook for clinicians."""

from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from medqa_pipeline import api
from medqa_pipeline.cli import terminal
from medqa_pipeline.cli.options import Benchmarks, ConfigFile, Models, Output
from medqa_pipeline.core.errors import ConfigError, InputError
from medqa_pipeline.core.reporting import SUSPECT

if TYPE_CHECKING:
    from medqa_pipeline.pipeline.benchmark_results import BenchmarkResults
    from medqa_pipeline.review.entries import Entry
    from medqa_pipeline.review.queue import Sheet


def review(
    output: Output = None,
    benchmarks: Benchmarks = None,
    models: Models = None,
    sample: Annotated[
        int | None,
        Option(min=10, metavar="N", help="Instead, draw N of each model's replies at random, to correct the judge."),
    ] = None,
    limit: Annotated[int, Option(min=1, metavar="N", help="The most new rows of a benchmark on a sheet.")] = 500,
    suspicion: Annotated[float, Option(min=0, max=1, metavar="X", help="Keys from this suspicion up.")] = SUSPECT,
    credited: Annotated[int, Option(min=0, metavar="N", help="Mix in this many replies that the rules credit.")] = 0,
    include_private: Annotated[
        bool, Option("--include-private", help="Also private benchmarks' questions, replies and images.")
    ] = False,
    config: ConfigFile = None,
) -> None:
    """Write a workbook of suspect keys and doubtful replies, or of a random sample, for a clinician to fill in."""
    from medqa_pipeline.config.choosing import stored_config
    from medqa_pipeline.config.reading import config_path
    from medqa_pipeline.results.queries import require_known
    from medqa_pipeline.review.queue import Queue, Wanted
    from medqa_pipeline.review.workbook import write_workbook
    from medqa_pipeline.storage.database import open_published
    from medqa_pipeline.storage.files import saving

    if output and output.suffix.lower() != ".xlsx":
        raise ConfigError(f"the workbook cannot be called {output.name}\n  End its name in .xlsx.")
    if output and output.exists():
        raise ConfigError(f"{output} exists, and may hold verdicts\n  Give the new workbook another name.")
    wanted, chosen = Wanted(suspicion, limit, credited, models or (), sample or 0), stored_config(config)
    with (
        terminal.showing_progress(),
        api.for_sharing(chosen) as study,
        open_published(study.run.data.database) as connection,
    ):
        require_known(connection, benchmarks or (), models or ())
        published = {name for (name,) in connection.execute("SELECT DISTINCT benchmark FROM items").fetchall()}
        reviewed = {name: study.stored(name) for name in benchmarks or study.stored_names if name in published}
        reviewed = reviewed if include_private else _without_private(reviewed, bool(benchmarks))
        sheets = {}
        for name, results in reviewed.items():
            queue = Queue(connection, name, _entries(results), wanted)
            sheets[name] = queue.keys(), queue.replies(), queue.sample(bool(results.data.settings.ranked))
            _describe(name, *sheets[name], is_drawn=bool(sample))
        if not any(sheet.new for own in sheets.values() for sheet in own):
            more = (
                "Only open and rubric questions are drawn, and a larger --sample draws more"
                if sample
                else "A lower --suspicion takes more keys"
            )
            terminal.say(f"There is nothing new to review, so no workbook was written. {more}.")
            return
        is_private = any(results.data.benchmark.private for results in reviewed.values())
        folder = (config_path(config) or Path.cwd() / "medqa.toml").absolute().parent
        output = output or _unused(folder, "review-private" if is_private else "review")
        keys, replies, drawn = (
            [line for part in ("new", "filled") for own in sheets.values() for line in getattr(own[n], part)]
            for n in range(3)
        )
        with saving(output) as aside:
            write_workbook(aside, keys, replies, drawn, study.run.store("").path)
    terminal.say(f"Wrote {output}." + " It holds private questions." * is_private)
    path = output.absolute()
    named = (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
    having = " and ".join(f"[benchmarks.{name}]" for name, own in sheets.items() if any(s.new or s.filled for s in own))
    terminal.say(f'When it is filled in, set corrections = "{named}" under {having}, and run `medqa publish`.')


def _without_private(reviewed: "dict[str, BenchmarkResults]", are_named: bool) -> "dict[str, BenchmarkResults]":
    private = [name for name, results in reviewed.items() if results.data.benchmark.private]
    if private and (are_named or len(private) == len(reviewed)):
        raise ConfigError(
            f"{private[0]} is private, and a workbook would hold its questions, replies and images\n"
            "  Add --include-private if its reviewers may see them."
        )
    for name in private:
        terminal.warn(f"{name} is private, and is left out. --include-private puts it in.")
    return {name: results for name, results in reviewed.items() if name not in private}


def _entries(results: "BenchmarkResults") -> "list[Entry]":
    """What is filled in so far, which the new workbook must not lose."""
    from medqa_pipeline.review.entries import stored_entries

    if (read := results.corrections.own_workbook) and read.error:
        raise InputError(f"{results.name}: its `corrections`, {read.name}, cannot be read: {read.error}")
    # Without a workbook of our own, the last that came in a bundle is carried over.
    last = results.corrections.workbooks[-1:]
    return stored_entries(results.data.store, last[0].entries) if last and last[0].entries else []


def _describe(name: str, keys: "Sheet", replies: "Sheet", sample: "Sheet", is_drawn: bool) -> None:
    said = f"{name}: {len(keys.new):,} keys and {len(replies.new):,} replies to review."
    if is_drawn:
        drawn = {line.cells["reference"].rpartition("s")[0] for line in sample.new}
        said = f"{name}: {len(drawn):,} replies to mark, in {len(sample.new):,} rows."
    if filled := len(keys.filled) + len(replies.filled) + len(sample.filled):
        said += f" The {filled:,} rows that are filled in already follow them."
    if waiting := keys.waiting + replies.waiting:
        said += f" {waiting:,} more wait for the next workbook, or a higher --limit."
    terminal.say(said)


def _unused(folder: Path, stem: str) -> Path:
    paths = (folder / (f"{stem}-{n}.xlsx" if n > 1 else f"{stem}.xlsx") for n in count(1))
    path = next(path for path in paths if not path.exists())
    if path.stem != stem:
        terminal.say(f"{stem}.xlsx is left as it is. Only the workbook that `corrections` names is carried over.")
    return path
