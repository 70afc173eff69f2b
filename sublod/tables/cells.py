"""All cells of a grid read as tokens at once, with decimal points and commas told apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from sublod.errors import cell_error
from sublod.stats.arrays import Bools, Floats, Ints
from sublod.tables.grid import Grid
from sublod.tables.tokens import Kind, read_token


@dataclass(frozen=True)
class Cells:
    """One column. Each array is (n,)."""

    name: str
    text: pl.Series
    kind: Ints
    value: Floats  # the cell's number, or NaN; the lower end of an interval
    upper: Floats  # the upper end of an interval
    ambiguous: Bools  # such as 1,234, where nothing says what the comma is

    def of(self, *kinds: Kind) -> Bools:
        chosen = np.zeros(len(Kind), dtype=bool)
        chosen[list(kinds)] = True
        return chosen[self.kind]

    def refuse(self, where: Bools, code: str, problem: str) -> None:
        """Raise for the first cell at `where`, if any. `{}` in `problem` stands for its text."""
        if where.any():
            row = int(where.argmax())
            raise cell_error(code, self.name, row, problem.replace("{}", repr(self.text[row][:60])))

    def require_numbers(self, advice: str = "") -> None:
        self.refuse(
            self.of(Kind.TEXT), "unreadable_cell", f"{{}} is no number or lab mark.{advice}"
        )
        self.refuse(
            self.ambiguous,
            "ambiguous_number",
            '{} can be read in two ways. Set the option decimal to "." or ",".',
        )

    def matching(self, codes: Sequence[str]) -> Bools:
        """Cells that equal a code, as text in any letter case or as a number."""
        if not codes:
            return np.zeros(len(self.kind), dtype=bool)
        tokens = [read_token(code) for code in codes]
        numbers = [token.by_point for token in tokens if token.kind == Kind.NUMBER]
        by_text = self.text.str.to_lowercase().is_in([code.lower() for code in codes]).to_numpy()
        matched: Bools = by_text | (self.of(Kind.NUMBER) & np.isin(self.value, numbers))
        return matched


def read_cells(grid: Grid, decimal: str | None) -> dict[str, Cells]:
    shape = (len(grid.names), grid.n_rows)
    by_point = grid.cells.cast(pl.Float64, strict=False).to_numpy(writable=True)
    kind, upper = np.zeros(len(by_point), dtype=np.int64), np.full(len(by_point), np.nan)
    by_comma = by_point.copy()

    # Plain numbers are done. Of the rest, each different text is read once.
    rest = np.flatnonzero(~np.isfinite(by_point))
    codes, texts = encode(grid.cells.gather(rest))
    tokens = np.array([read_token(text) for text in texts]).reshape(-1, 4)[codes]
    kind[rest], by_point[rest], by_comma[rest], upper[rest] = tokens.T

    has_comma = np.array(["," in text for text in texts], dtype=bool)[codes]
    ambiguous = np.zeros(shape, dtype=bool)
    if decimal == "," or (has_comma & (tokens[:, 0] < Kind.INTERVAL)).any():
        plain = np.ones(len(kind), dtype=bool)
        plain[rest] = False
        dotted = plain & grid.cells.str.contains(".", literal=True).to_numpy()
        grouped = grid.cells.str.contains(r"^[-+]?[1-9]\d{0,2}\.\d{3}$").to_numpy()
        by_comma[dotted] = np.where(grouped, np.round(1000 * by_point), np.nan)[dotted]
        by_point, ambiguous = _settle(by_point.reshape(shape), by_comma.reshape(shape), decimal)
    else:
        kind[np.isnan(by_point) & (kind < Kind.INTERVAL)] = Kind.TEXT  # as 1.234.567 may be
    arrays = (array.reshape(shape) for array in (kind, by_point, upper, ambiguous))
    return {
        name: Cells(name, grid.column(index), *column)
        for index, (name, *column) in enumerate(zip(grid.names, *arrays, strict=True))
    }


def encode(text: pl.Series) -> tuple[Ints, list[str]]:
    """Codes into the different texts, which are in order of first appearance."""
    levels = text.unique(maintain_order=True)
    return text.cast(pl.Enum(levels)).to_physical().to_numpy().astype(np.int64), levels.to_list()


def _settle(by_point: Floats, by_comma: Floats, decimal: str | None) -> tuple[Floats, Bools]:
    """Choose between the two readings (columns, n), and mark the cells that stay ambiguous.

    A column's other cells decide, or else the table's. A point is never taken for a thousands
    separator unless the user says so.
    """
    only_point = ~np.isnan(by_point) & np.isnan(by_comma)
    only_comma = np.isnan(by_point) & ~np.isnan(by_comma)
    either = ~np.isnan(by_point + by_comma) & (by_point != by_comma)
    points, commas = only_point.any(axis=1, keepdims=True), only_comma.any(axis=1, keepdims=True)
    silent = ~points & ~commas
    points, commas = points | (silent & points.any()), commas | (silent & commas.any())
    if decimal is not None:
        use_comma, doubtful = either & (decimal == ","), np.zeros_like(either)
    else:
        has_comma = np.abs(by_comma) < np.abs(by_point)
        use_comma = either & has_comma & commas
        doubtful = either & np.where(has_comma, points == commas, commas)
    return np.where(only_comma | use_comma, by_comma, by_point), doubtful
