"""The part of a published table that `medqa export` writes unless it is asked for private benchmarks too."""

from collections.abc import Mapping, Sequence

from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.report.published import Published, published
from medqa_pipeline.results.queries import literal, where
from medqa_pipeline.storage.database import Connection, rows

# The tables of figures, in which a private benchmark keeps its rows. Any other table leaves them out.
_FIGURES = ("metrics", "comparisons", "usage", "agreement", "drift", "lineage", "benchmarks", "runs")
# Columns with a server's or a source's text, which may quote a private benchmark in any benchmark's row.
_MESSAGES = {
    "scores": ["error"],
    "checks": ["message", "rows"],
    "benchmarks": ["error"],
    "runs": ["errors"],
}
_REMEDY = "--include-private writes everything."


def shareable(
    connection: Connection, table: str, configured: Mapping[str, BenchmarkSettings], named: Sequence[str]
) -> tuple[str, list[str]]:
    """Return a query for the table less what is private, and notices that say what that leaves out.

    `named` are the benchmarks that the user asked for. Raises ConfigError if all of them are left out.
    """
    benchmarks, query, notices = published(connection, configured, include_private=False), f'FROM "{table}"', []
    wanted = [one for one in benchmarks if not named or one.name in named]
    private = [one for one in wanted if one.private]
    names = ", ".join(one.name for one in private)
    if private and table not in _FIGURES:
        if named and len(private) == len(wanted):
            raise ConfigError(f"{names} is private, and the table {table} may quote it\n  {_REMEDY}")
        query += f" WHERE NOT {where(benchmark=[one.name for one in private])}"
        notices.append(f"Left out as private: {names}. {_REMEDY}")
    elif private and table in ("metrics", "comparisons"):
        hidden = " OR ".join(map(_hidden_slices, private))
        if rows(connection, f"{query} WHERE {hidden} LIMIT 1"):
            query += f" WHERE ({hidden}) IS NOT TRUE"
            notices.append(f"Left out as private: the strata of {names} that `strata` does not name. {_REMEDY}")
    if any(one.beside_private for one in benchmarks):
        columns = [column for column in _MESSAGES.get(table, ()) if _is_filled(connection, query, column)]
        if columns:
            emptied = ", ".join(f'if(false, "{column}", NULL) AS "{column}"' for column in columns)
            query = f"SELECT * REPLACE ({emptied}) FROM ({query})"
            notices.append(f"Left empty, since it may quote a private benchmark: {', '.join(columns)}. {_REMEDY}")
    return query, notices


def _hidden_slices(benchmark: Published) -> str:
    """A condition for the rows of strata that the report would not show either."""
    if benchmark.named_strata is None:
        return "false"
    shown = ", ".join(map(literal, ["all", *benchmark.named_strata]))
    return f"({where(benchmark=benchmark.name)} AND slice NOT IN ({shown}))"


def _is_filled(connection: Connection, query: str, column: str) -> bool:
    return bool(rows(connection, f'SELECT 1 FROM ({query}) WHERE len("{column}") > 0 LIMIT 1'))
