"""A rectangle of text cells, as it stands in a file: with its titles, headers and notes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice

import numpy as np
import polars as pl

from sublod import limits
from sublod.schemas.common import Notice
from sublod.stats.arrays import Bools, Ints
from sublod.tables.grid import require_size

HEAD_ROWS = 60
_HEAD_CELLS = 20_000


@dataclass(frozen=True)
class Sheet:
    frame: pl.DataFrame  # text without surrounding spaces; a blank is ""
    name: str = ""
    typed: bool = False  # the file stores numbers as numbers, so their point is a decimal point
    framed: bool = False  # the first row is the header, and no other is a title, a gap or a note
    hidden: bool = False
    widths: Ints | None = None  # of each line of a text file
    preset: str | None = None  # one that the format implies
    fault: str | None = None  # why it cannot be used, which matters only if it is chosen
    notices: list[Notice] = field(default_factory=list)

    @cached_property
    def columns(self) -> list[pl.Series]:
        return self.frame.get_columns()

    @cached_property
    def filled(self) -> Bools:
        """(columns, rows)"""
        if self.frame.is_empty():
            return np.zeros(self.frame.shape[::-1], dtype=bool)
        return (pl.concat(self.columns) != "").to_numpy().reshape(self.frame.width, -1)

    @cached_property
    def counts(self) -> Ints:
        """The filled cells of each row."""
        counts: Ints = self.filled.sum(axis=0, dtype=np.int16)
        return counts

    @cached_property
    def head(self) -> dict[int, Sequence[str]]:
        """The first rows that hold something, by their place."""
        most = min(HEAD_ROWS, max(12, _HEAD_CELLS // (self.frame.width or 1)))
        places = np.flatnonzero(self.counts)[:most].tolist()
        return {place: self.frame.row(place) for place in places}

    @cached_property
    def labels(self) -> pl.Series:
        """Each row's first filled cell."""
        if self.filled[0].all():
            return self.columns[0]
        n = self.frame.height
        return pl.concat(self.columns).gather(self.filled.argmax(axis=0) * n + np.arange(n))


def frame_of(columns: Iterable[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame([column.alias(str(place)) for place, column in enumerate(columns)])


def frame_of_rows(rows: Iterable[Sequence[str]]) -> tuple[pl.DataFrame, Ints]:
    """The rows, filled up to the widest, and how wide each was."""
    remaining, batches, widest = iter(rows), [], 0
    lengths: list[int] = []
    while batch := list(islice(remaining, 200)):
        lengths += map(len, batch)
        widest = max(widest, *map(len, batch))
        require_size(len(lengths) - 1, widest, limits.SHEET_COLUMNS)
        batches.append(pl.Series(list(chain.from_iterable(batch)), dtype=pl.String))
    cells = pl.concat([*batches, pl.Series([""])], rechunk=True).str.strip_chars()
    widths = np.array(lengths, dtype=np.int64)
    starts, blank = np.cumsum(widths) - widths, len(cells) - 1
    columns = (cells.gather(np.where(j < widths, starts + j, blank)) for j in range(widest))
    return frame_of(columns), widths


def under_header(columns: Iterable[tuple[str, pl.Series]]) -> pl.DataFrame:
    return frame_of(pl.Series([name.strip()]).append(cells) for name, cells in columns)
