"""One benchmark's part of the published tables, and how much of it may be shown."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from medqa_pipeline.benchmarks import benchmark_for
from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.core.sharing import shared_error
from medqa_pipeline.results.queries import where
from medqa_pipeline.storage.database import Connection, Row, rows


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
        """`{own}` in the query stands for this benchmark's rows, and of those, the ones that have these values."""
        return rows(self.connection, query.replace("{own}", where(benchmark=self.name, **columns)))

    def error(self, message: str) -> str:
        """As much of a server's or a model's error as the report may hold."""
        return message if self.unabridged else shared_error(message)

    def shows(self, stratum: str) -> bool:
        """A spare column of a private table may hold a patient's name."""
        return not self.withheld or self.named_strata is None or stratum in self.named_strata


def private_names(connection: Connection, configured: Mapping[str, BenchmarkSettings]) -> list[str]:
    """The benchmarks that are private in the tables or in today's configuration, whether or not they have been run."""
    # One that has never passed its checks is stored as private, for want of its settings.
    stated = (about for about in rows(connection, "FROM benchmarks") if about.get("private") is not False)
    stored = {about["benchmark"] for about in stated if about["items"] or about["benchmark"] not in configured}
    return sorted(stored | {name for name, settings in configured.items() if benchmark_for(name, settings).private})


def published(
    connection: Connection, configured: Mapping[str, BenchmarkSettings], include_private: bool
) -> list[Published]:
    """Every benchmark. It is private if the tables say so, or if today's configuration does."""
    found, beside_private = [], bool(private_names(connection, configured))
    for about in rows(connection, "FROM benchmarks ORDER BY benchmark"):
        private, named = about["private"] is not False, about.get("named_strata", ())
        if (name := about["benchmark"]) in configured:
            today = benchmark_for(name, configured[name])
            private, named = private or today.private, named if today.named_strata is None else today.named_strata
        withheld = private and not include_private
        found.append(Published(connection, about, private, withheld, named, beside_private, include_private))
    return found
