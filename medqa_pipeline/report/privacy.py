"""What a report or an export may show of each benchmark, and keeping local paths and addresses out of it."""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from medqa_pipeline.benchmarks import benchmark_for
from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.core.sharing import shared_error
from medqa_pipeline.core.text import strings_in
from medqa_pipeline.results.queries import display_names, literal, where
from medqa_pipeline.storage.database import Connection, Row, rows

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


def grouped(found: Iterable[Row], column: str) -> dict[Any, list[Row]]:
    groups: dict[Any, list[Row]] = {}
    for row in found:
        groups.setdefault(row[column], []).append(row)
    return groups


@dataclass(frozen=True)
class Published:
    """`about` is its row of `benchmarks`. `withheld` is true where nothing that quotes it may be shown.

    `named_strata` is None where a built-in benchmark's format chooses every stratum. `beside_private` says that the
    study has a private benchmark, and `unabridged` that messages are shown whole, as `--include-private` asks.
    """

    connection: Connection
    about: Row
    private: bool
    withheld: bool
    named_strata: Collection[str] | None
    beside_private: bool
    unabridged: bool

    @property
    def name(self) -> str:
        return str(self.about["benchmark"])

    def rows(self, query: str, **columns: Any) -> list[Row]:
        """Run a query in which `{own}` stands for this benchmark's rows that have these values."""
        return rows(self.connection, query.replace("{own}", where(benchmark=self.name, **columns)))

    def error(self, message: str) -> str:
        """Return as much of a server's or a model's error as the report may hold."""
        return message if self.unabridged else shared_error(message)

    def shows(self, stratum: str) -> bool:
        """Return whether a stratum may be shown. A spare column of a private table may hold a patient's name."""
        return not self.withheld or self.named_strata is None or stratum in self.named_strata


def private_names(connection: Connection, configured: Mapping[str, BenchmarkSettings]) -> list[str]:
    """Return the benchmarks that are private in the tables or in today's configuration, run or not."""
    # One that has never passed its checks is stored as private, for want of its settings.
    stated = (about for about in rows(connection, "FROM benchmarks") if about.get("private") is not False)
    stored = {about["benchmark"] for about in stated if about["items"] or about["benchmark"] not in configured}
    return sorted(stored | {name for name, settings in configured.items() if benchmark_for(name, settings).private})


def published(
    connection: Connection, configured: Mapping[str, BenchmarkSettings], include_private: bool
) -> list[Published]:
    """Return every benchmark. It is private if the tables say so, or if today's configuration does."""
    found, beside_private = [], bool(private_names(connection, configured))
    for about in rows(connection, "FROM benchmarks ORDER BY benchmark"):
        private, named = about["private"] is not False, about.get("named_strata", ())
        if (name := about["benchmark"]) in configured:
            today = benchmark_for(name, configured[name])
            private, named = private or today.private, named if today.named_strata is None else today.named_strata
        withheld = private and not include_private
        found.append(Published(connection, about, private, withheld, named, beside_private, include_private))
    return found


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
    """Return a condition for the rows of strata that the report would not show either."""
    if benchmark.named_strata is None:
        return "false"
    shown = ", ".join(map(literal, ["all", *benchmark.named_strata]))
    return f"({where(benchmark=benchmark.name)} AND {column} NOT IN ({shown}))"


def _is_filled(connection: Connection, query: str, column: str, safe: str) -> bool:
    return bool(rows(connection, f'SELECT 1 FROM ({query}) WHERE len("{column}") > 0 AND NOT ({safe}) LIMIT 1'))


class PathRedactor:
    """Removes from messages the paths that the study is known to use, and whatever else looks like a path or address."""

    def __init__(self, connection: Connection, settings: Iterable[Any]) -> None:
        sources = [row["source"] for row in rows(connection, "SELECT source FROM benchmarks")]
        models = [json.loads(row["settings"]) for row in rows(connection, "SELECT DISTINCT settings FROM models")]
        paths = {
            PurePath(text) for text in strings_in([sources, models, list(settings)]) if re.match(_ROOT + r"\S", text)
        }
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
    """Return what each model is called.

    One that the command line named by its folder keeps only the folder's last part.
    """
    names: dict[str, str] = {}
    for model, shown in sorted(display_names(connection, "model").items()):
        name = re.sub(rf"(^|:){_ROOT}(?:.*[/\\](?=.))?", r"\1", shown)
        names[model] = f"{name} ({len(names) + 1})" if name in names.values() else name
    return names
