"""One benchmark's part of the published tables."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from medqa_pipeline.storage.database import Connection, Row, rows


def grouped(found: Iterable[Row], column: str) -> dict[Any, list[Row]]:
    groups: dict[Any, list[Row]] = {}
    for row in found:
        groups.setdefault(row[column], []).append(row)
    return groups


@dataclass(frozen=True)
class Published:
    """`withheld` is true where nothing that quotes the benchmark may enter the report."""

    connection: Connection
    name: str
    withheld: bool

    def rows(self, query: str, **parameters: Any) -> list[Row]:
        """The query names this benchmark as `$benchmark`."""
        return rows(self.connection, query, benchmark=self.name, **parameters)
