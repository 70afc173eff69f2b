"""Completed tables as CSV."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from sublod.tables.filled import Imputations
from sublod.tables.table import Column, NumberColumn, Table, TextColumn

_CELLS_AT_ONCE = 500_000
# A spreadsheet runs a cell that starts with one of these. Signs and plain numbers do no harm.
_FORMULA = re.compile(r"(?![-+]+$|[-+][\d.,]+$)[=+\-@\t\r]")


def stacked_csv(table: Table, imputations: Imputations, include_original: bool) -> Iterator[bytes]:
    """All imputations, one under another, as mice lays them out. The original is `.imp` 0."""
    writer, n = _Writer(table, imputations), table.n_rows
    yield writer.header(".imp", ".id")
    if include_original:
        yield writer.original()
    batch = max(1, _CELLS_AT_ONCE // (n * len(table.columns)))
    for first in range(0, imputations.m, batch):
        yield writer.rows(slice(first, min(first + batch, imputations.m)), numbered=True)


def completed_csv(table: Table, imputations: Imputations) -> Iterator[bytes]:
    writer = _Writer(table, imputations.best())
    yield writer.header()
    yield writer.rows(slice(0, 1), numbered=False)


class _Writer:
    def __init__(self, table: Table, imputations: Imputations) -> None:
        self.table, self.imputations = table, imputations
        self.as_read = [as_read(column) for column in table.columns]

    def header(self, *first: str) -> bytes:
        names = [*first, *(_as_text(column.name) for column in self.table.columns)]
        return _csv([pl.Series([name]) for name in names])

    def original(self) -> bytes:
        """Cells that change are empty. R reads an empty text cell as a level, so there it is NA."""
        cells = []
        for column, texts in zip(self.table.columns, self.as_read, strict=True):
            rows = np.flatnonzero(column.unknown | (column.name in self.imputations.corrected))
            changes = self.imputations.changes(column.name)
            cells.append(texts.clone().scatter(rows, _gap(column)) if changes else texts)
        return _csv([*self.index(np.array([0])), *cells])

    def index(self, numbers: np.ndarray) -> list[pl.Series]:
        n = self.table.n_rows
        return [pl.Series(numbers.repeat(n)), pl.Series(np.tile(np.arange(n) + 1, len(numbers)))]

    def rows(self, which: slice, numbered: bool) -> bytes:
        """A copy of the table for each of some imputations."""
        n, numbers = self.table.n_rows, np.arange(which.start, which.stop) + 1
        cells = self.index(numbers) if numbered else []
        for column, cells_read in zip(self.table.columns, self.as_read, strict=True):
            if column.name in self.imputations.corrected:
                cells.append(_texts(column, self.imputations.values(column, which).ravel()))
                continue
            texts, source = cells_read, np.tile(np.arange(n), (len(numbers), 1))
            if fills := self.imputations.by_name.get(column.name):
                values = fills.draws[which]
                source[:, column.unknown] = n + np.arange(values.size).reshape(values.shape)
                texts = pl.concat([texts, _texts(column, values.ravel())])
            cells.append(texts.gather(source.ravel()))
        return _csv(cells)


def _csv(columns: list[pl.Series]) -> bytes:
    frame = pl.DataFrame({str(index): column for index, column in enumerate(columns)})
    return frame.write_csv(include_header=False).encode()


def _gap(column: Column) -> str | None:
    return "NA" if isinstance(column, TextColumn) else None


def _as_text(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def _texts(column: Column, values: np.ndarray) -> pl.Series:
    if isinstance(column, NumberColumn):
        return pl.Series(values).cast(pl.String).str.strip_suffix(".0")
    levels = pl.Series([None, *map(_as_text, column.levels)], dtype=pl.String)
    return levels.gather(values.astype(np.int64) + 1)


def as_read(column: Column) -> pl.Series:
    """A column as it came, in marks that an upload reads back."""
    if isinstance(column, TextColumn):
        return _texts(column, column.codes)
    texts, rows = _texts(column, column.lower), np.flatnonzero(column.unknown)
    if not len(rows):
        return texts
    ends = pl.DataFrame({"low": texts.gather(rows), "high": _texts(column, column.upper[rows])})
    open_below, open_above = pl.col("low") == "-inf", pl.col("high") == "inf"
    marks = (
        pl.when(open_below & open_above)
        .then(None)
        .when(open_below)
        .then(pl.format("<{}", "high"))
        .when(open_above)
        .then(pl.format(">{}", "low"))
        .otherwise(pl.format("[{}; {}]", "low", "high"))
    )
    return texts.scatter(rows, ends.select(marks).to_series())
