"""The commands that read the published tables."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TextIO

from typer import Argument, Option

from medqa_pipeline import api
from medqa_pipeline.cli import terminal
from medqa_pipeline.cli.options import Benchmarks, ConfigFile, Models, Output
from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.core.tables import TABLES
from medqa_pipeline.core.text import for_terminal

_ROWS_SHOWN = 1000


class Kind(StrEnum):
    model = "model"
    image = "image"
    language = "language"


class Shown(StrEnum):
    table = "table"
    csv = "csv"
    jsonl = "jsonl"


class Saved(StrEnum):
    csv = "csv"
    parquet = "parquet"
    jsonl = "jsonl"
    markdown = "markdown"
    latex = "latex"


def results(
    benchmarks: Benchmarks = None,
    models: Models = None,
    by: Annotated[str | None, Option(metavar="STRATUM", help="Split by language, or by a stratum.")] = None,
    config: ConfigFile = None,
) -> None:
    """Print the leaderboard."""
    from medqa_pipeline.cli import summaries

    with api.connect(config) as connection:
        summaries.leaderboard(connection, benchmarks or (), models or (), by)


def compare(
    names: Annotated[list[str] | None, Argument(metavar="[MODEL]...", help="Only these models.")] = None,
    benchmarks: Benchmarks = None,
    models: Models = None,
    kind: Annotated[Kind | None, Option(help="Only this kind of comparison.")] = None,
    by_language: Annotated[bool, Option("--by-language", help="Also each language on its own.")] = False,
    config: ConfigFile = None,
) -> None:
    """Say which models, conditions or languages differ beyond noise."""
    from medqa_pipeline.cli import summaries
    from medqa_pipeline.results.queries import require_known, where
    from medqa_pipeline.storage.database import rows

    models = [*(names or ()), *(models or ())]
    of_pair = f"({where(a=models)} {'AND' if len(models) > 1 else 'OR'} {where(b=models)})"
    chosen = f"{where(benchmark=benchmarks, kind=kind)} AND if(kind = 'model', {of_pair}, {where(model=models)})"
    pooled = "true" if by_language else "(language = 'all' OR kind = 'language')"
    with api.connect(config) as connection:
        require_known(connection, benchmarks or (), models)
        found = rows(
            connection, f"FROM comparisons WHERE {chosen} AND {pooled} ORDER BY benchmark, kind DESC, model, rowid"
        )
    summaries.comparisons(found)
    if not found:
        terminal.say(
            "Nothing to compare: that needs two models, conditions or languages with replies to the same items."
        )


def sql(
    query: Annotated[str, Argument(help='For example "FROM metrics LIMIT 5"; - reads it from standard input.')],
    form: Annotated[Shown, Option("--format", help="How to print the rows.")] = Shown.table,
    config: ConfigFile = None,
) -> None:
    """Query the published tables, read-only."""
    from itertools import islice

    import duckdb

    from medqa_pipeline.storage.database import streamed

    with api.connect(config) as connection:
        try:
            result = connection.execute(sys.stdin.read() if query == "-" else query)
            if result is None or result.description is None:
                raise ConfigError("the query is empty")
            if form != Shown.table:
                _write(sys.stdout, form, result)
                return
            names, found = streamed(result)
            terminal.table(names, islice(found, _ROWS_SHOWN))
            if next(found, None) is not None:
                terminal.warn(f"These are the first {_ROWS_SHOWN:,} rows. --format csv prints all.")
        except duckdb.Error as error:
            raise ConfigError(f"{error}\n  The tables are {', '.join(TABLES)}; DESCRIBE lists one's columns.") from None


def _write(file: TextIO, form: str, result: Any) -> None:
    from medqa_pipeline.results import export as writers
    from medqa_pipeline.storage.database import streamed

    names, found = streamed(result)
    if file.isatty():
        found = (tuple(for_terminal(value) if isinstance(value, str) else value for value in row) for row in found)
    (writers.write_csv if form == "csv" else writers.write_json_lines)(file, names, found)


def trace(
    item: Annotated[str | None, Argument(metavar="[ITEM_ID]", help="Explain this item, and not a metric.")] = None,
    benchmarks: Benchmarks = None,
    models: Models = None,
    metric: Annotated[str, Option(help="The metric to explain.")] = "accuracy",
    condition: Annotated[str | None, Option(help="with_image or without_image.")] = None,
    language: Annotated[str, Option(help="The metric's language.")] = "all",
    stratum: Annotated[str, Option("--slice", metavar="NAME=VALUE", help="The metric's slice.")] = "all=all",
    draw: Annotated[str, Option(help="main, or a night's label.")] = "main",
    config: ConfigFile = None,
) -> None:
    """Explain where a metric, or one item's score, came from."""
    from medqa_pipeline.config.choosing import stored_config
    from medqa_pipeline.results.queries import require_known
    from medqa_pipeline.results.trace import trace_item, trace_metric
    from medqa_pipeline.storage.paths import DataFolder

    chosen: dict[str, Any] = {"model": models, "condition": condition, "draw": draw}
    with api.connect(config) as connection:
        require_known(connection, benchmarks or (), models or ())
        if item:
            data = DataFolder.at(stored_config(config).data_dir)
            sections = trace_item(connection, data, item, benchmarks or (), **chosen)
        else:
            name, _, value = stratum.partition("=")
            chosen |= {"benchmark": benchmarks, "language": language, "slice": name, "slice_value": value}
            sections = trace_metric(connection, metric, **chosen)
        for title, facts in sections:
            terminal.say(f"\n{title}", "bold")
            for label, fact in facts.items():
                if fact:
                    terminal.say(f"  {label:<22} " + str(fact).replace("\n", "\n" + " " * 25))


def export(
    table: Annotated[str, Argument(help=f"leaderboard, or one of {', '.join(TABLES)}.")],
    output: Output = None,
    form: Annotated[Saved | None, Option("--format", help="Default: by the file's suffix.")] = None,
    config: ConfigFile = None,
) -> None:
    """Write a table or the leaderboard in another format."""
    from medqa_pipeline.config.choosing import unknown
    from medqa_pipeline.storage.files import replacing

    if table not in ("leaderboard", *TABLES):
        raise unknown("table", table, ["leaderboard", *TABLES])
    form = form or _form_of(output, table)
    if form in (Saved.markdown, Saved.latex) and table != "leaderboard":
        raise ConfigError(f"only the leaderboard is written as {form}\n  Choose csv, parquet or jsonl.")
    if form == Saved.parquet and output is None:
        raise ConfigError(f"Parquet needs a file\n  Add --output {table}.parquet")
    with api.connect(config) as connection:
        if output is None:
            _export(sys.stdout, connection, table, form)
            return
        with replacing(output) as aside, aside.open("w", encoding="utf-8", newline="") as file:
            _export(file, connection, table, form)
    terminal.say(f"Wrote {output}.")


def _form_of(output: Path | None, table: str) -> Saved:
    if output is None:
        return Saved.markdown if table == "leaderboard" else Saved.csv
    suffix = output.suffix.lower().removeprefix(".")
    try:
        return Saved({"md": "markdown", "tex": "latex", "ndjson": "jsonl"}.get(suffix, suffix))
    except ValueError:
        raise ConfigError(f"the name {output} tells no format\n  Add --format, one of {', '.join(Saved)}.") from None


def _export(file: TextIO, connection: Any, table: str, form: Saved) -> None:
    from medqa_pipeline.results import export as writers
    from medqa_pipeline.results.queries import leaderboard, ranking

    query = f'FROM "{table}"'
    if table == "leaderboard":
        query = f"""SELECT benchmark, model, condition, value AS accuracy, ci_low, ci_high, n, coverage, status
                    FROM ({ranking()}) WHERE n > 0 ORDER BY place"""
    if form in (Saved.markdown, Saved.latex):
        file.write((writers.as_markdown if form == Saved.markdown else writers.as_latex)(leaderboard(connection)))
    elif form == Saved.parquet:
        connection.sql(query).write_parquet(file.name)
    else:
        _write(file, form, connection.execute(query))
