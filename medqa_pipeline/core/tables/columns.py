"""How a table is declared, and the columns that several tables share."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    description: str


@dataclass(frozen=True)
class Table:
    name: str
    row: str
    columns: tuple[Column, ...]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]


def table(name: str, row: str, *columns: tuple[str, str, str]) -> Table:
    return Table(name, row, tuple(Column(*column) for column in columns))


BENCHMARK = ("benchmark", "VARCHAR", "The benchmark's name in the configuration.")
MODEL = ("model", "VARCHAR", "The model's name in the configuration.")
CONDITION = ("condition", "VARCHAR", "`with_image` or `without_image`.")
DRAW = ("draw", "VARCHAR", "Which asking: `main`, a night's label, or a repeat such as `main+1`.")
ITEM_ID = ("item_id", "VARCHAR", "Stable, and unique within the benchmark.")
LANGUAGE = ("language", "VARCHAR", "An ISO 639-1 code.")
SLICE = ("slice", "VARCHAR", "A stratum's name, or `all`.")
SLICE_VALUE = ("slice_value", "VARCHAR", "The stratum's value, or `all`.")
CI = (("ci_low", "DOUBLE", "The 95% interval's lower end."), ("ci_high", "DOUBLE", "Its upper end."))
REQUEST = ("request_sha256", "VARCHAR", "The request's hash, under which the archive holds the reply.")
