"""What stays out of a file that is passed on: private rows of an export, and local paths and addresses."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.report.published import Published, published
from medqa_pipeline.results.queries import display_names, literal, where
from medqa_pipeline.storage.database import Connection, rows

# The tables of figures, in which a private benchmark keeps its rows. Any other table leaves them out.
_FIGURES = ("metrics", "comparisons", "gaps", "gates", "usage", "agreement", "drift", "lineage", "benchmarks", "runs")
# By table, the column that names a stratum.
_STRATA = {"metrics": "slice", "comparisons": "slice", "gaps": "stratum"}
# Columns with a server's or a source's text, which may quote a private benchmark in any benchmark's row.
# Each has the condition under which it holds no such text.
_MESSAGES = {
    "scores": {"error": "false"},
    "judgements": {"reason": "verdict IS NOT NULL"},
    "checks": {"message": "false", "rows": "false"},
    "benchmarks": {"error": "false"},
    "runs": {"errors": "false"},
}
_REMEDY = "--include-private writes everything."

_ROOT = r"(?:~?/|\.\.?[/\\]|[A-Za-z]:[/\\]|\\\\)"
# Names may hold spaces, so a path runs to the last separator before a message's punctuation, and on to a suffix.
_PATH = rf"(?<![\w/.<%)\]]){_ROOT}(?![\s/])(?:[^:;\n'\"`]{{0,400}}[/\\])?"
_LAST_PART = r"(?:[^\s'\"`]*[^\s'\"`.,:;)])?"
_FILE_NAME = r"(?:(?:[^\s.,:;'\"`]+ ){1,6}(?=[^\s'\"`]+\.[a-z]{2,8}\b))?"
_ADDRESS = r"(?:https?|file|redis|postgres(?:ql)?)://"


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
    elif private and table in _STRATA:
        hidden = " OR ".join(_hidden_slices(one, _STRATA[table]) for one in private)
        if rows(connection, f"{query} WHERE {hidden} LIMIT 1"):
            query += f" WHERE ({hidden}) IS NOT TRUE"
            notices.append(f"Left out as private: the strata of {names} that `strata` does not name. {_REMEDY}")
    if any(one.beside_private for one in benchmarks):
        messages = _MESSAGES.get(table, {}).items()
        if columns := {column: safe for column, safe in messages if _is_filled(connection, query, column, safe)}:
            emptied = ", ".join(f'if({safe}, "{column}", NULL) AS "{column}"' for column, safe in columns.items())
            query = f"SELECT * REPLACE ({emptied}) FROM ({query})"
            notices.append(f"Left empty, since it may quote a private benchmark: {', '.join(columns)}. {_REMEDY}")
    return query, notices


def _hidden_slices(benchmark: Published, column: str) -> str:
    """A condition for the rows of strata that the report would not show either."""
    if benchmark.named_strata is None:
        return "false"
    shown = ", ".join(map(literal, ["all", *benchmark.named_strata]))
    return f"({where(benchmark=benchmark.name)} AND {column} NOT IN ({shown}))"


def _is_filled(connection: Connection, query: str, column: str, safe: str) -> bool:
    return bool(rows(connection, f'SELECT 1 FROM ({query}) WHERE len("{column}") > 0 AND NOT ({safe}) LIMIT 1'))


class Places:
    """Those that the study is known to use, and whatever else looks like one."""

    def __init__(self, connection: Connection, settings: Iterable[Any]) -> None:
        sources = [row["source"] for row in rows(connection, "SELECT source FROM benchmarks")]
        models = [json.loads(row["settings"]) for row in rows(connection, "SELECT DISTINCT settings FROM models")]
        paths = {PurePath(text) for text in _texts([sources, models, list(settings)]) if re.match(_ROOT + r"\S", text)}
        # Messages name a data file without its folder.
        known = {*map(str, paths), *(path.name for path in paths if path.suffix)}
        longest_first = [rf"(?<!\w){re.escape(text)}(?!\w)" for text in sorted(known, key=len, reverse=True)]
        self._known = re.compile("|".join(longest_first) or "(?!)")

    def without(self, message: str) -> str:
        message = re.sub(_ADDRESS + _LAST_PART, "[an address]", message)
        return re.sub(_PATH + _FILE_NAME + _LAST_PART, "[a local path]", self._known.sub("/path", message))


def is_path(text: str) -> bool:
    return re.match(_ROOT, text) is not None


def model_names(connection: Connection) -> dict[str, str]:
    """What each model is called. One that the command line named by its folder keeps only the folder's last part."""
    names: dict[str, str] = {}
    for model, shown in sorted(display_names(connection, "model").items()):
        name = re.sub(rf"(^|:){_ROOT}(?:.*[/\\](?=.))?", r"\1", shown)
        names[model] = f"{name} ({len(names) + 1})" if name in names.values() else name
    return names


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
