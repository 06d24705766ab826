"""A benchmark's items as arrays, grouped into slices by language and stratum, and the DuckDB that groups them."""

import math
import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from medqa_pipeline.analysis.statistics import Array
from medqa_pipeline.storage import database

NONE = -1
ALL = "all"
ITEM_COLUMNS = (
    *("language", "options", "answer", "pair_id", "cluster_id"),
    *("image_required", "strata", "rubric", "labels"),
)
_NUMBER = re.compile(r"-?\d{1,12}([.,]\d+)?")
_BAND = re.compile(r"(-?[\d.]+) to under (-?[\d.]+)")
_ITEMS = """
SELECT dense_rank() OVER (ORDER BY cluster_id) - 1 AS cluster, len(options) AS option_count, image_required,
       rubric IS NOT NULL AS has_rubric, rubric IS NOT NULL OR labels IS NOT NULL AS is_graded,
       CASE WHEN len(options) > 0 AND length(answer) = 1 THEN ascii(answer) - ascii('A') END AS key,
       max(item) FILTER (language = 'en') OVER (PARTITION BY pair_id) AS english
FROM items ORDER BY item
"""
_STRATA = "(SELECT item, language, unnest(map_keys(strata)) AS name, unnest(map_values(strata)) AS value FROM items)"
_VALUES = f"""
SELECT name, list(DISTINCT value) AS values, count(*) AS items FROM {_STRATA}
WHERE value IS NOT NULL AND name <> 'all' GROUP BY name
"""
_SLICES = f"""
SELECT coalesce(language, 'all'), name, band, list(item ORDER BY item)
FROM (SELECT item, language, name, band FROM {_STRATA} JOIN bands USING (name, value)
      UNION ALL SELECT item, language, 'all', 'all' FROM items)
GROUP BY name, band, ROLLUP (language) ORDER BY language NULLS FIRST, name <> 'all', name, band
"""
_LABELS = """
SELECT item, dense_rank() OVER (ORDER BY physician) - 1 AS physician, met
FROM (SELECT item, unnest(labels, recursive := true) FROM items) ORDER BY ALL
"""
# To connect takes as long as several queries, so a process connects once.
_connection = cache(database.in_memory)


def query(sql: str, **tables: pa.Table) -> dict[str, Array]:
    """Run SQL on Arrow tables, and return its columns. NULL becomes NaN, NONE, False or None, by the column's type."""
    with _connection().cursor() as cursor:
        for name, table in tables.items():
            # Every column that DuckDB is shown adds to a query's fixed cost.
            cursor.register(name, table.select([column for column in table.column_names if column in sql]))
        return {name: _filled(column) for name, column in cursor.execute(sql).fetchnumpy().items()}


def _filled(column: object) -> Array:
    if not isinstance(column, np.ma.MaskedArray):
        return np.asarray(column)
    return np.where(column.mask, np.array({"f": np.nan, "i": NONE, "b": False}.get(column.dtype.kind)), column.data)


class Slice(NamedTuple):
    """`items` are the places of the items in `language` whose stratum `name` has `value`. Each may be ALL."""

    language: str
    name: str
    value: str
    items: Array


class Labels(NamedTuple):
    """Physicians' labels, as parallel arrays."""

    item: Array
    physician: Array
    met: Array


class Items:
    """What the figures need of a benchmark's items. Each array is by the item's place.

    `key` is the one right option's place, and `english` the place of the English translation; either may be NONE.
    `is_graded` marks the items whose replies are not just right or wrong.
    """

    def __init__(self, table: pa.Table, most_values: int) -> None:
        self.count = table.num_rows
        table = table.append_column("item", pa.array(np.arange(self.count)))
        columns = query(_ITEMS, items=table)
        self.cluster, self.option_count, self.key = columns["cluster"], columns["option_count"], columns["key"]
        self.has_image, self.english = columns["image_required"], columns["english"]
        self.has_rubric, self.is_graded = columns["has_rubric"], columns["is_graded"]
        self.labels = Labels(**query(_LABELS, items=table)) if table["labels"].null_count < self.count else None
        self.table = table.append_column("cluster", pa.array(self.cluster))
        self.slices = list(map(Slice, *query(_SLICES, items=table, bands=_bands(table, most_values)).values()))
        self.languages = {own.language: own.items for own in self.slices if own.name == ALL != own.language}
        self.strata: dict[str, list[Slice]] = {}
        for own in self.slices:
            if own.language == ALL != own.name:
                self.strata.setdefault(own.name, []).append(own)


def _bands(items: pa.Table, most_values: int) -> pa.Table:
    """Return the slice that each value of a stratum falls in. A stratum with too many slices is left out."""
    rows = []
    for name, values, count in zip(*query(_VALUES, items=items).values(), strict=True):
        if len(set((bands := in_bands(values, count)).values())) <= most_values:
            rows += [{"name": name, "value": value, "band": band} for value, band in bands.items()]
    return pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(("name", "value", "band"), pa.string())))


def in_bands(values: Sequence[str], rows: int) -> dict[str, str]:
    """Map the distinct values of a column of measurements to at most ten bands of a round width.

    Numbers that are few, or that repeat as grades and exam years do, are categories and map to themselves. So do words.
    """
    same = {value: value for value in values}
    numbers = {value: float(value.replace(",", ".")) for value in values if _NUMBER.fullmatch(value)}
    count = len(set(numbers.values()))
    if count <= 5 or (count <= 12 and rows >= 3 * count) or len(numbers) < 0.7 * len(values):
        return same
    low, high = min(numbers.values()), max(numbers.values())
    if count == rows == high - low + 1 > 100:  # They number the rows.
        return {}
    power = math.floor(math.log10((high - low) / 10))
    width = next(w for step in (1, 2, 5, 10, 20) if high // (w := step * 10.0**power) - low // w < 10)
    starts = {value: math.floor(round(number / width, 9)) * width for value, number in numbers.items()}
    digits = max(0, -math.floor(math.log10(width)))
    return same | {value: f"{start:.{digits}f} to under {start + width:.{digits}f}" for value, start in starts.items()}


def bounds_of(band: str) -> tuple[float, float] | None:
    """Return a band's inclusive lower and exclusive upper bound, or None for any other value of a stratum."""
    return (float(match[1]), float(match[2])) if (match := _BAND.fullmatch(band)) else None
