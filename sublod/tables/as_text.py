"""Cells and columns as a file would hold them, in the text that an upload reads back."""

import numpy as np
import polars as pl

from sublod.schemas.cells import Cell, Interval
from sublod.stats.arrays import Floats, Ints
from sublod.tables.table import Column, TextColumn


def cell_text(cell: Cell | None, point: str = ".") -> str:
    """A cell as it would stand in a file, so that one parser reads both."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", point)
    if isinstance(cell, int):  # TRUE and FALSE too
        return str(cell).upper()
    if isinstance(cell, Interval):
        return f"[{cell_text(cell.lower, point)}; {cell_text(cell.upper, point)}]"
    return "" if cell is None else cell.strip()


def level_texts(column: TextColumn, codes: Ints | Floats) -> pl.Series:
    """Null for a gap."""
    return pl.Series([None, *column.levels], dtype=pl.String).gather(codes.astype(np.int64) + 1)


def number_texts(numbers: pl.Series) -> pl.Series:
    return numbers.cast(pl.String).str.strip_suffix(".0")


def as_read(column: Column, rows: slice = slice(None)) -> pl.Series:
    """A column as it came, in marks that an upload reads back."""
    if isinstance(column, TextColumn):
        return level_texts(column, column.codes[rows])
    lower, upper = column.lower[rows], column.upper[rows]
    texts, places = number_texts(pl.Series(lower)), np.flatnonzero(lower < upper)
    if not len(places):
        return texts
    ends = pl.DataFrame(
        {"low": texts.gather(places), "high": number_texts(pl.Series(upper[places]))}
    )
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
    return texts.scatter(places, ends.select(marks).to_series())
