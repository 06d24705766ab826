"""The commands that read the published tables."""

import sys
from enum import StrEnum
from typing import Annotated, Any

from typer import Argument, Option

from medqa_pipeline import api
from medqa_pipeline.cli import terminal
from medqa_pipeline.cli.exporting import write_rows
from medqa_pipeline.cli.options import Benchmarks, ConfigFile, Models
from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.core.tables import TABLES

_ROWS_SHOWN = 1000


class Kind(StrEnum):
    model = "model"
    protocol = "protocol"
    image = "image"
    language = "language"


class Shown(StrEnum):
    table = "table"
    csv = "csv"
    jsonl = "jsonl"


def is_damage(error: Exception) -> bool:
    """Return whether an error means a damaged database.

    One with a bad block opens, and fails only when that is read.
    """
    return "Corrupt database file" in str(error)


def results(
    benchmarks: Benchmarks = None,
    models: Models = None,
    by: Annotated[
        list[str] | None, Option(metavar="STRATUM", help="Split by language, or by a stratum. May be repeated.")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Print the leaderboard."""
    from medqa_pipeline.cli import summaries

    with api.connect(config) as connection:
        if by:
            summaries.breakdowns(connection, benchmarks or (), models or (), by)
        else:
            summaries.rankings(connection, benchmarks or (), models or ())


def compare(
    names: Annotated[
        list[str] | None, Argument(metavar="[MODEL]...", help="Test only these, and adjust for those tests alone.")
    ] = None,
    benchmarks: Benchmarks = None,
    models: Models = None,
    kind: Annotated[Kind | None, Option(help="Only this kind of comparison.")] = None,
    by_language: Annotated[bool, Option("--by-language", help="Also each language on its own.")] = False,
    config: ConfigFile = None,
) -> None:
    """Say which models, protocols, conditions or languages differ beyond noise."""
    from medqa_pipeline.cli import comparing
    from medqa_pipeline.results.queries import involving, require_known, where
    from medqa_pipeline.storage.database import rows

    models = list(dict.fromkeys([*(names or ()), *(models or ())]))
    kinds = kind or (["model", "protocol"] if len(models) > 1 else None)
    chosen = f"{where(benchmark=benchmarks, kind=kinds)} AND {involving(models)}"
    pooled = "true" if by_language else "(language = 'all' OR kind = 'language')"
    with api.connect(config) as connection:
        require_known(connection, benchmarks or (), models)
        query = f"FROM comparisons WHERE {chosen} AND {pooled} ORDER BY benchmark, kind DESC, model, rowid"
        if found := rows(connection, query):
            comparing.show(connection, found, are_named=bool(models))
        else:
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
                write_rows(sys.stdout, form, *streamed(result))
                return
            names, found = streamed(result)
            terminal.table(names, islice(found, _ROWS_SHOWN))
            if next(found, None) is not None:
                terminal.warn(f"These are the first {_ROWS_SHOWN:,} rows. --format csv prints all.")
        except duckdb.Error as error:
            if is_damage(error):
                raise
            raise ConfigError(f"{error}\n  The tables are {', '.join(TABLES)}; DESCRIBE lists one's columns.") from None


def trace(
    item: Annotated[str | None, Argument(metavar="[ITEM_ID]", help="Explain this item, and not a metric.")] = None,
    benchmarks: Benchmarks = None,
    models: Models = None,
    metric: Annotated[str, Option(help="The metric to explain.")] = "score",
    condition: Annotated[str | None, Option(help="with_image or without_image.")] = None,
    language: Annotated[str, Option(help="The metric's language.")] = "all",
    stratum: Annotated[str, Option("--slice", metavar="NAME=VALUE", help="The metric's slice.")] = "all=all",
    draw: Annotated[str, Option(help="main, a sample such as main+1, or a night's label.")] = "main",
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
