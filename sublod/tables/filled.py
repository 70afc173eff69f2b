"""The imputed cells of a table, which are all that an imputation stores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sublod.stats.arrays import Floats
from sublod.tables.table import Column, NumberColumn


@dataclass(frozen=True)
class Fills:
    """Values for one column's unknown cells, in row order. For text they are level codes."""

    name: str
    draws: Floats  # (m, cells)
    best: Floats  # (cells,) each cell's best single estimate


@dataclass(frozen=True)
class Imputations:
    m: int
    columns: list[Fills]

    @cached_property
    def by_name(self) -> dict[str, Fills]:
        return {fills.name: fills for fills in self.columns}


def complete(column: Column, fills: Floats | None) -> Floats:
    """The column's values or level codes (m, n), with `fills` (m, cells) in its unknown cells."""
    known = column.lower if isinstance(column, NumberColumn) else column.codes.astype(np.float64)
    if fills is None:
        return known[None]
    values = np.tile(known, (len(fills), 1))
    values[:, column.unknown] = fills
    return values
