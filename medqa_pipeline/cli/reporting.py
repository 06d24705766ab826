"""The commands that draw the published tables: the report, and figures for a paper."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from medqa_pipeline import api
from medqa_pipeline.cli import terminal
from medqa_pipeline.cli.exporting import Condition
from medqa_pipeline.cli.options import Benchmarks, ConfigFile, Models, Output
from medqa_pipeline.core.errors import ConfigError

_KINDS = (
    "leaderboard, summary, outcomes, strata, gaps, exams, cost, languages, image, protocols, controls, reliability, "
    "abstention or drift."
)


def report(
    output: Output = None,
    include_private: Annotated[
        bool, Option("--include-private", help="Also private benchmarks' questions, replies and images.")
    ] = False,
    config: ConfigFile = None,
) -> None:
    """Write the HTML report of the published tables."""
    from medqa_pipeline.config.choosing import stored_config
    from medqa_pipeline.report import write_report
    from medqa_pipeline.storage.files import locked, saving
    from medqa_pipeline.storage.paths import DataFolder

    if output and output.suffix.lower() not in (".html", ".htm", ""):
        raise ConfigError(
            f"the report is an HTML page, and {output} would be taken for something else\n"
            "  End its name in .html. A browser prints the page as a PDF, and `medqa plot` draws its charts."
        )
    data = DataFolder.at(stored_config(config).data_dir)
    # report.html is the one that can always be shared.
    output = output or (data.root / "report-private.html" if include_private else data.report)
    with (
        api.for_sharing(stored_config(config)) as study,
        locked(study.run.data.lock("publish")),
        saving(output) as aside,
    ):
        write_report(
            study.run.data.database,
            aside,
            study.run.store("").path,
            max_items=study.config.report.max_items,
            include_private=include_private,
            configured=study.sections,
        )
    terminal.say(f"Wrote {output}.")


def plot(
    kind: Annotated[str, Argument(metavar="KIND", help=_KINDS)],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .pdf, .svg or .png file.")],
    benchmarks: Benchmarks = None,
    models: Models = None,
    condition: Annotated[Condition | None, Option(help="Only this one.")] = None,
    by: Annotated[str | None, Option(metavar="STRATUM", help="strata: a stratum, or `language`.")] = None,
    width: Annotated[
        float | None, Option(min=50, max=500, metavar="MM", help="Default: 120 for one panel, else 180.")
    ] = None,
    include_private: Annotated[
        bool, Option("--include-private", help="Also the strata of a private table that `strata` does not name.")
    ] = False,
    config: ConfigFile = None,
) -> None:
    """Draw one of the report's charts as a figure for a paper."""
    from medqa_pipeline.config.choosing import stored_config
    from medqa_pipeline.report.plots import Filters, write_plot
    from medqa_pipeline.storage.database import open_published

    filters = Filters(tuple(benchmarks or ()), tuple(models or ()), condition and condition.value, by)
    with api.for_sharing(stored_config(config)) as study, open_published(study.run.data.database) as connection:
        for warning in write_plot(
            connection, kind, output, filters, study.sections, width=width, include_private=include_private
        ):
            terminal.warn(f"warning: {output}: {warning}.")
    terminal.say(f"Wrote {output}.")
