"""Filled tables, piece by piece, so that no download has to fit in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from sublod.stats.arrays import Floats
from sublod.tables.as_text import as_read, level_texts
from sublod.tables.filled import Imputations
from sublod.tables.table import STATUSES, Column, NumberColumn, Table, TextColumn, status_codes

Style = Callable[[pl.Series], pl.Series]  # what a format makes of a column's cells

_CELLS_AT_ONCE = 500_000
_LONG = ("analyte", "value", "unit", "status", "limit", "lower", "upper", "ci_low", "ci_high")


@dataclass(frozen=True)
class Download:
    """`pieces` gives at least one frame, and all have the same columns."""

    rows: int
    pieces: Callable[[Style], Iterator[pl.DataFrame]]


def stacked(table: Table, imputations: Imputations, long: bool, original: bool) -> Download:
    """All imputations, one under another, as mice lays them out. The original is `.imp` 0."""

    def pieces(style: Style) -> Iterator[pl.DataFrame]:
        filled = _Filled(table, imputations, style)
        step = max(1, _CELLS_AT_ONCE // (table.n_rows * len(table.columns)))
        if original:
            yield filled.original()
        for first in range(0, imputations.m, step):
            which = slice(first, min(first + step, imputations.m))
            yield from filled.long(which, True) if long else [filled.wide(which, True)]

    width = len(measured(table)) if long else 1
    return Download((imputations.m + original) * table.n_rows * width, pieces)


def completed(table: Table, imputations: Imputations, long: bool, level: float | None) -> Download:
    """The best single estimates. `level` is that of the cells' intervals, if they can have any."""

    def pieces(style: Style) -> Iterator[pl.DataFrame]:
        filled = _Filled(table, imputations.best(), style)
        if long:
            ends = [_interval(column, imputations, level) for column in measured(table)]
            yield from filled.long(slice(0, 1), False, np.stack(ends, axis=2))
        else:
            yield filled.wide(slice(0, 1), False)

    return Download(table.n_rows * (len(measured(table)) if long else 1), pieces)


def measured(table: Table) -> list[NumberColumn]:
    """The columns that a long table lists. The others describe its samples."""
    numbers = [column for column in table.columns if isinstance(column, NumberColumn)]
    return [each for each in numbers if each.role == "analyte" or each.unknown.any()] or numbers


def _interval(column: NumberColumn, imputations: Imputations, level: float | None) -> Floats:
    """(2, n), and NaN for a cell that was not imputed."""
    ends, fills = np.full((2, len(column.lower)), np.nan), imputations.by_name.get(column.name)
    if fills and level and imputations.m > 1:
        corrected = column.name in imputations.corrected
        draws = imputations.values(column)[:, column.unknown] if corrected else fills.draws
        tails = [(1 - level) / 2, (1 + level) / 2]
        ends[:, column.unknown] = np.quantile(draws, tails, axis=0, method="weibull")
    return ends


class _Filled:
    def __init__(self, table: Table, imputations: Imputations, style: Style) -> None:
        self.table, self.imputations, self.style = table, imputations, style

    @cached_property
    def known(self) -> dict[str, pl.Series]:
        """Each column with gaps where it is to be filled. One that is not stays as it came."""
        known = {}
        for column in self.table.columns:
            if isinstance(column, TextColumn):
                cells = _cells(column, column.codes)
            elif column.name in self.imputations.by_name or not column.is_censored:
                cells = _cells(column, np.where(column.unknown, np.nan, column.lower))
            else:
                cells = as_read(column)
            known[column.name] = self.style(cells)
        return known

    def original(self) -> pl.DataFrame:
        """R reads an empty text cell of a CSV as a level, so there a gap is NA."""
        cells = dict(self.known)
        for column in self.table.columns:
            if column.name in self.imputations.corrected:
                cells[column.name] = cells[column.name].clear(self.table.n_rows)
            elif isinstance(column, TextColumn) and self.imputations.changes(column.name):
                is_text = self.style(pl.Series([0.5])).dtype == pl.String
                cells[column.name] = (
                    cells[column.name].fill_null("NA") if is_text else cells[column.name]
                )
        return pl.DataFrame(self._index(slice(-1, 0), True) | cells)

    def wide(self, which: slice, numbered: bool) -> pl.DataFrame:
        """A copy of the table for each of some imputations."""
        cells = {column.name: self._column(column, which) for column in self.table.columns}
        return pl.DataFrame((self._index(which, True) if numbered else {}) | cells)

    def long(
        self, which: slice, numbered: bool, ends: Floats | None = None
    ) -> Iterator[pl.DataFrame]:
        """A row for each result. `ends` is (2, n, analytes)."""
        analytes, n, copies = measured(self.table), self.table.n_rows, which.stop - which.start
        listed = {column.name for column in analytes}
        samples = pl.DataFrame(
            self._index(which, numbered)
            | {
                f"{each.name} (input)" if each.name in _LONG else each.name: self._column(
                    each, which
                )
                for each in self.table.columns
                if each.name not in listed and each.role not in ("flag", "limit")
            }
        )
        values = np.stack([self._values(each, which, copies) for each in analytes], axis=1)
        labels = pl.DataFrame(
            {
                key: self.style(
                    pl.Series([getattr(each, own) for each in analytes], dtype=pl.String)
                )
                for key, own in (("analyte", "name"), ("unit", "unit"))
            }
        )
        step = max(1, _CELLS_AT_ONCE // (len(analytes) * (samples.width + len(_LONG))))
        for start in range(0, n * copies, step):
            rows = np.arange(start, min(start + step, n * copies))
            named = labels[np.tile(np.arange(len(analytes)), len(rows))]
            lower, upper = (each[rows % n].ravel() for each in self._bounds)
            cells = {"analyte": named["analyte"], "value": self._numbers(values[rows].ravel())}
            cells |= {"unit": named["unit"]} | self._as_reported(lower, upper)
            if ends is not None:
                cells |= {
                    key: self._numbers(own[rows].ravel())
                    for key, own in zip(_LONG[-2:], ends, strict=True)
                }
            yield samples[rows.repeat(len(analytes))].with_columns(**cells)

    @cached_property
    def _bounds(self) -> list[Floats]:
        analytes = measured(self.table)
        return [
            np.stack([getattr(each, end) for each in analytes], axis=1)
            for end in ("lower", "upper")
        ]

    def _as_reported(self, lower: Floats, upper: Floats) -> dict[str, pl.Series]:
        above, unknown = np.isinf(upper), lower < upper
        return {
            "status": pl.Series(STATUSES).gather(status_codes(lower, upper)),
            "limit": self._numbers(np.where(above, lower, np.where(unknown, upper, np.nan))),
            "lower": self._numbers(lower),
            "upper": self._numbers(upper),
        }

    def _numbers(self, values: Floats) -> pl.Series:
        return self.style(pl.Series(np.where(np.isinf(values), np.nan, values), nan_to_null=True))

    def _values(self, column: NumberColumn, which: slice, copies: int) -> Floats:
        values = self.imputations.values(column, which)
        if column.name not in self.imputations.by_name:
            values = np.where(column.unknown, np.nan, values)
        return np.broadcast_to(values, (copies, self.table.n_rows)).ravel()

    def _index(self, which: slice, numbered: bool) -> dict[str, pl.Series]:
        n, numbers = self.table.n_rows, np.arange(which.start, which.stop) + 1
        ids = {".id": pl.Series(np.tile(np.arange(n) + 1, len(numbers)))}
        return {".imp": pl.Series(numbers.repeat(n))} | ids if numbered else ids

    def _column(self, column: Column, which: slice) -> pl.Series:
        if column.name in self.imputations.corrected:
            return self.style(_cells(column, self.imputations.values(column, which).ravel()))
        n, cells = self.table.n_rows, self.known[column.name]
        source = np.tile(np.arange(n), (which.stop - which.start, 1))
        if fills := self.imputations.by_name.get(column.name):
            values = fills.draws[which]
            source[:, column.unknown] = n + np.arange(values.size).reshape(values.shape)
            cells = pl.concat([cells, self.style(_cells(column, values.ravel()))])
        return cells.gather(source.ravel())


def _cells(column: Column, values: np.ndarray) -> pl.Series:
    if isinstance(column, NumberColumn):
        return pl.Series(values, dtype=pl.Float64, nan_to_null=True)
    return level_texts(column, values)
