"""A table as plain text cells: the form that every reader produces."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from sublod import limits
from sublod.errors import InputError
from sublod.schemas.common import Notice


@dataclass(frozen=True)
class Grid:
    names: list[str]
    cells: pl.Series  # column after column, without surrounding spaces; a blank is ""
    notices: list[Notice] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not len(self.cells):
            raise InputError("empty_table", "The table has no rows of data.")
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise InputError(
                "duplicate_column", f"{count} columns are named {name!r}.", column=name
            )
        for name in {"", ".imp", ".id"} & set(self.names):
            message = f"A column cannot be named {name!r}. Rename it."
            raise InputError("reserved_name", message, column=name)

    @property
    def n_rows(self) -> int:
        return len(self.cells) // len(self.names)

    def column(self, index: int) -> pl.Series:
        return self.cells.slice(index * self.n_rows, self.n_rows)


def require_size(rows: int, columns: int) -> None:
    if columns > limits.COLUMNS or rows * columns > limits.CELLS:
        raise InputError(
            "table_too_large",
            f"The table has {rows:,} rows and {columns:,} columns. "
            f"The limits are {limits.COLUMNS:,} columns and {limits.CELLS:,} cells.",
        )
