"""The commands that exchange files with other people: bundles, and the clinicians' workbook."""

from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from medqa_pipeline import api
from medqa_pipeline.cli import terminal
from medqa_pipeline.cli.options import Benchmarks, ConfigFile, Models, Output
from medqa_pipeline.cli.running import conclude
from medqa_pipeline.core.errors import ConfigError, InputError
from medqa_pipeline.core.scores import SUSPECT


def bundle(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="Where to write.")] = Path("bundle.zip"),
    benchmarks: Benchmarks = None,
    models: Models = None,
    include_private: Annotated[bool, Option("--include-private", help="Also private benchmarks.")] = False,
    config: ConfigFile = None,
) -> None:
    """Write one file from which others rebuild the tables, with no key or source."""
    from medqa_pipeline.bundle.writing import write_bundle
    from medqa_pipeline.config.choosing import stored_config
    from medqa_pipeline.storage.paths import DataFolder

    chosen = stored_config(config)
    if not DataFolder.at(chosen.data_dir).archive.exists():
        raise ConfigError(f"nothing is stored in {chosen.data_dir}\n  Run `medqa run` first.")
    with terminal.showing_progress(), api.writable(chosen) as chosen, api.opened(chosen) as study:
        bundled = write_bundle(study, output, benchmarks or [], models or [], include_private)
    for name, own in bundled.models.items():
        terminal.say(f"{name}: {', '.join(own) or 'no model'}")
    for name, reason in bundled.left_out.items():
        terminal.warn(f"{name} is left out: {reason}.")
    if bundled.waiting:
        terminal.warn(f"{bundled.waiting:,} replies wait in a batch, and are not in it. `medqa run` collects them.")
    if bundled.private:
        terminal.warn(f"It holds private questions, images and replies: {', '.join(bundled.private)}.")
    size = f"{max(output.stat().st_size / 1e6, 0.1):,.1f} MB"
    terminal.say(f"Wrote {output} ({size}). In an empty folder, `medqa merge {output.name}` rebuilds its tables.")


def merge(
    file: Annotated[Path, Argument(metavar="FILE", help="What `medqa bundle` wrote.")], config: ConfigFile = None
) -> None:
    """Verify a bundle, add it to this study or to an empty folder, and publish."""
    from medqa_pipeline.bundle.merging import merge_bundle
    from medqa_pipeline.config.reading import config_path, load_config, parse_config

    path = config_path(config)
    chosen = load_config(path) if path else parse_config({}, Path.cwd(), "")
    with terminal.showing_progress():
        merged = merge_bundle(chosen, file)
        result = api.publish(chosen)
    terminal.say(f"Verified {file}. Figures that come out as its author had them: {merged.reproduced:,}.")
    added = {"benchmarks": ", ".join(merged.benchmarks), "models": ", ".join(merged.models), "replies": merged.replies}
    added |= {"corrections": ", ".join(merged.corrections), "nights": merged.nights}
    lines = [f"Added {kind}: {what}" for kind, what in added.items() if what]
    terminal.say("\n".join(lines or ["The study had all of it already."]))
    for warning in merged.warnings:
        terminal.warn(f"warning: {warning}")
    conclude(result)


if TYPE_CHECKING:
    from medqa_pipeline.pipeline.benchmark_results import BenchmarkResults
    from medqa_pipeline.review.entries import FilledRow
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


def _entries(results: "BenchmarkResults") -> "list[FilledRow]":
    """Return what is filled in so far, which the new workbook must not lose."""
    from medqa_pipeline.review.entries import stored_filled_rows

    if (read := results.corrections.own_workbook) and read.error:
        raise InputError(f"{results.name}: its `corrections`, {read.name}, cannot be read: {read.error}")
    # Without a workbook of our own, the last that came in a bundle is carried over.
    last = results.corrections.workbooks[-1:]
    return stored_filled_rows(results.data.store, last[0].entries) if last and last[0].entries else []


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
