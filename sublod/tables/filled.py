"""What an imputation stores: the imputed cells of a table, and any batch effects to take out."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sublod.stats.arrays import Floats, Ints
from sublod.tables.table import Column, NumberColumn


@dataclass(frozen=True)
class Fills:
    """Values for one column's unknown cells, in row order. For text they are level codes."""

    name: str
    draws: Floats  # (m, cells)
    best: Floats  # (cells,) each cell's best single estimate


@dataclass(frozen=True)
class Correction(Fills):
    """A column's effects in all batches, in place of cells."""

    logged: bool  # they shift its natural log


@dataclass(frozen=True)
class Imputations:
    m: int
    columns: list[Fills]
    corrections: list[Correction] = field(default_factory=list)
    batches: list[Ints] = field(default_factory=list)  # each row's places among the effects

    @cached_property
    def by_name(self) -> dict[str, Fills]:
        return {fills.name: fills for fills in self.columns}

    @cached_property
    def corrected(self) -> dict[str, Correction]:
        return {each.name: each for each in self.corrections}

    def changes(self, name: str) -> bool:
        return name in self.by_name or name in self.corrected

    def values(self, column: Column, which: slice = slice(None)) -> Floats:
        """A column (m, n) in some of the imputations, or (1, n) if they all agree."""
        fills, correction = self.by_name.get(column.name), self.corrected.get(column.name)
        values = complete(column, fills.draws[which] if fills else None)
        if correction is None:
            return values
        effects = sum(correction.draws[which][:, places] for places in self.batches)
        return values * np.exp(-effects) if correction.logged else values - effects

    def best(self) -> "Imputations":
        """One table, of the best single estimates."""
        columns = [replace(each, draws=each.best[None]) for each in self.columns]
        corrections = [replace(each, draws=each.best[None]) for each in self.corrections]
        return Imputations(1, columns, corrections, self.batches)


AS_READ = Imputations(1, [])


def one_imputation(fills: dict[str, Floats]) -> Imputations:
    return Imputations(1, [Fills(name, own[None], own) for name, own in fills.items()])


def complete(column: Column, fills: Floats | None) -> Floats:
    """The column's values or level codes (m, n), with `fills` (m, cells) in its unknown cells."""
    known = column.lower if isinstance(column, NumberColumn) else column.codes.astype(np.float64)
    if fills is None:
        return known[None]
    values = np.tile(known, (len(fills), 1))
    values[:, column.unknown] = fills
    return values
