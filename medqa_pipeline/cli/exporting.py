"""The commands that write the published tables as files: exports, the report, and figures for a paper."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TextIO

from typer import Argument, Option

from medqa_pipeline import api
from medqa_pipeline.cli import terminal
from medqa_pipeline.cli.options import Benchmarks, ConfigFile, Models, Output
from medqa_pipeline.core.errors import ConfigError, unknown
from medqa_pipeline.core.tables import TABLES
from medqa_pipeline.core.text import for_terminal

_TYPESET = ("summary", "leaderboard")
_KINDS = (
    "leaderboard, summary, outcomes, strata, gaps, exams, cost, languages, image, protocols, controls, reliability, "
    "abstention or drift."
)


class Saved(StrEnum):
    csv = "csv"
    parquet = "parquet"
    jsonl = "jsonl"
    markdown = "markdown"
    latex = "latex"


class Condition(StrEnum):
    with_image = "with_image"
    without_image = "without_image"


def export(
    table: Annotated[str, Argument(help=f"One of {', '.join(dict.fromkeys([*_TYPESET, *TABLES]))}.")],
    output: Output = None,
    form: Annotated[Saved | None, Option("--format", help="Default: by the file's suffix.")] = None,
    benchmarks: Benchmarks = None,
    models: Models = None,
    condition: Annotated[Condition | None, Option(help="summary: this one, where a benchmark has both.")] = None,
    language: Annotated[str | None, Option(metavar="CODE", help="summary: only questions in this language.")] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="summary: this figure, and not the score.")] = None,
    include_private: Annotated[
        bool, Option("--include-private", help="Also private benchmarks' questions, keys and replies.")
    ] = False,
    config: ConfigFile = None,
) -> None:
    """Write the table of models by benchmarks, the leaderboard or any published table."""
    from medqa_pipeline.config.choosing import stored_config
    from medqa_pipeline.report.privacy import shareable
    from medqa_pipeline.results.queries import require_known
    from medqa_pipeline.storage.files import saving

    if table not in (*_TYPESET, *TABLES):
        raise unknown("table", table, [*_TYPESET, *TABLES])
    form = form or _form_of(output, table)
    if form in (Saved.markdown, Saved.latex) and table not in _TYPESET:
        raise ConfigError(
            f"only the leaderboard and the summary are written as {form}\n  Choose csv, parquet or jsonl."
        )
    if form == Saved.parquet and output is None:
        raise ConfigError(f"Parquet needs a file\n  Add --output {table}.parquet")
    given = {"condition": condition and condition.value, "language": language, "metric": metric}
    choices = {name: value for name, value in given.items() if value}
    if choices and table != "summary":
        raise ConfigError(
            f"--{next(iter(choices))} is for the summary\n  `medqa sql --format csv` takes any condition."
        )
    with api.connect(config) as connection, ExitStack() as stack:
        require_known(connection, benchmarks or (), models or ())
        source = f'FROM "{table}"'
        if table not in _TYPESET and not include_private:
            with api.for_sharing(stored_config(config)) as study:
                source, notices = shareable(connection, table, study.sections, benchmarks or ())
            for notice in notices:
                terminal.warn(notice)
        file = sys.stdout
        if output is not None:
            file = stack.enter_context(stack.enter_context(saving(output)).open("w", encoding="utf-8", newline=""))
        if table in _TYPESET:
            _leaderboard(file, form, connection, table, benchmarks=benchmarks or (), models=models or (), **choices)
        else:
            _table(file, form, connection, table, source, benchmarks or (), models or ())
        file.flush()
    if output is not None:
        terminal.say(f"Wrote {output}.")


def _form_of(output: Path | None, table: str) -> Saved:
    if output is None:
        return Saved.markdown if table in _TYPESET else Saved.csv
    suffix = output.suffix.lower().removeprefix(".")
    try:
        return Saved({"md": "markdown", "tex": "latex", "ndjson": "jsonl"}.get(suffix, suffix))
    except ValueError:
        raise ConfigError(f"the name {output} tells no format\n  Add --format, one of {', '.join(Saved)}.") from None


def _table(
    file: TextIO,
    form: Saved,
    connection: Any,
    table: str,
    source: str,
    benchmarks: Sequence[str],
    models: Sequence[str],
) -> None:
    import duckdb

    from medqa_pipeline.results import queries
    from medqa_pipeline.storage.database import streamed

    for column, names in (("benchmark", benchmarks), ("model", models)):
        if names and column not in TABLES[table].names:
            raise ConfigError(f"the table {table} has no column {column}\n  Leave out --{column}.")
    of_models = queries.involving(models) if table == "comparisons" else queries.where(model=models)
    query = f"FROM ({source}) WHERE {queries.where(benchmark=benchmarks)} AND {of_models}"
    if form == Saved.parquet:
        try:
            connection.sql(query).write_parquet(file.name)
        except duckdb.IOException as error:
            raise OSError(str(error).rpartition(": ")[2]) from None
    else:
        write_rows(file, form, *streamed(connection.execute(query)))


def _leaderboard(file: TextIO, form: Saved, connection: Any, table: str, **choices: Any) -> None:
    from medqa_pipeline.results import export
    from medqa_pipeline.results.leaderboard import leaderboard

    found = leaderboard(connection, **choices)
    if table == "summary" and not found.summary:
        raise ConfigError(f"no model has a figure of {found.metric} here\n  `medqa results` shows what there is.")
    if form in (Saved.markdown, Saved.latex):
        grids = export.summary_document(found) if table == "summary" else export.leaderboard_document(found)
        file.write(text := export.as_markdown(grids) if form == Saved.markdown else export.as_latex(grids))
        if form == Saved.latex and (strange := export.beyond_pdflatex(text)):
            remedy = "Use XeLaTeX or LuaLaTeX, or set a `display_name`."
            terminal.warn(f"pdfLaTeX may not know {' '.join(strange)}\n  {remedy}")
    elif table == "leaderboard":
        _columns(file, form, export.leaderboard_columns(found))
    elif form == Saved.csv:
        write_rows(file, form, *export.summary_sheet(found))
    else:
        cells = found.summary
        columns = {name: [cell[name] for cell in cells] for name in TABLES["summary"].names}
        headline = {found.metric: columns.pop("score")}
        _columns(file, form, {name: columns[name] for name in ("model", "benchmark", "condition")} | headline | columns)


def _columns(file: TextIO, form: Saved, columns: dict[str, list[Any]]) -> None:
    if form == Saved.parquet:
        import pyarrow as pa
        import pyarrow.parquet as pq

        pq.write_table(pa.table(columns), file.name)
    else:
        write_rows(file, form, list(columns), zip(*columns.values(), strict=True))


def write_rows(file: TextIO, form: str, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from medqa_pipeline.results.export import write_csv, write_json_lines

    if file.isatty():
        rows = ([for_terminal(value) if isinstance(value, str) else value for value in row] for row in rows)
    (write_csv if form == "csv" else write_json_lines)(file, names, rows)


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
