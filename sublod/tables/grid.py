"""A table as text, with one sample in each row: the form that every layout is brought into."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from sublod import limits
from sublod.errors import InputError
from sublod.schemas.common import Notice
from sublod.schemas.datasets import Role
from sublod.stats.arrays import Ints

LIMITS = ("lod", "loq", "uloq")
ANY_LIMITS = (*LIMITS, "limit")
SIDES = (
    "flag",
    "detected",
    "unit",
    *ANY_LIMITS,
    "limit_unit",
)  # what a file may say beside a result


@dataclass(frozen=True)
class Field:
    """A column, and what the file says about its cells.

    `beside` may hold `flag`, `unit`, each of ANY_LIMITS, and their units as in `lod_unit`.
    Each has a cell for every row, or one for them all.
    """

    name: str
    text: pl.Series  # a blank is ""; null where the file has no cell at all
    rows: Ints | None = None  # of the file, counted from 0 under its header
    role: Role | None = None  # as far as the layout tells; `analyte` holds if it has numbers
    beside: dict[str, pl.Series] = field(default_factory=dict)
    references: dict[str, str] = field(default_factory=dict)  # those that are columns too


@dataclass(frozen=True)
class Grid:
    fields: list[Field]
    notices: list[Notice] = field(default_factory=list)
    typed: bool = False

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.fields]

    @property
    def n_rows(self) -> int:
        return len(self.fields[0].text) if self.fields else 0

    def require_sound(self) -> None:
        if not self.n_rows:
            raise InputError("empty_table", "The table has no rows of data.")
        require_size(self.n_rows, len(self.fields))
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            message = f"{count} columns are named {name!r}. Set tell_apart, or rename them."
            raise InputError("duplicate_column", message, column=name)
        for name in {"", ".imp", ".id"} & set(self.names):
            message = f"A column cannot be named {name!r}. Rename it."
            raise InputError("reserved_name", message, column=name)


def require_size(rows: int, columns: int, most_columns: int = limits.COLUMNS) -> None:
    if columns > most_columns or rows * max(columns, 1) > limits.CELLS:
        raise InputError(
            "table_too_large",
            f"The table has {rows:,} rows and {columns:,} columns. "
            f"The limits are {most_columns:,} columns and {limits.CELLS:,} cells.",
        )
