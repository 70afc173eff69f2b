"""All cells of a table read as tokens at once, with decimal points and commas told apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sublod.errors import cell_error
from sublod.stats.arrays import Bools, Floats, Ints
from sublod.tables.grid import Field
from sublod.tables.tokens import Kind, read_token

_GROUPED = r"^<?[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_IN_PARALLEL_FROM = 200_000


@dataclass(frozen=True)
class Cells:
    """One column. Each array is (n,)."""

    name: str
    text: pl.Series
    rows: Ints | None  # in the file
    kind: NDArray[np.int8]
    value: Floats  # the cell's number, or NaN; the lower end of an interval
    upper: Floats  # the upper end of an interval
    ambiguous: Bools  # such as 1,234, where nothing says what the comma is

    @cached_property
    def marked(self) -> Ints:
        """The places of the cells that are no plain number."""
        return np.flatnonzero(self.kind != 0)

    @cached_property
    def _counts(self) -> list[int]:
        counts: list[int] = np.bincount(self.kind[self.marked], minlength=len(Kind)).tolist()
        return [len(self.kind) - len(self.marked), *counts[1:]]

    def has(self, *kinds: Kind) -> bool:
        return any(self._counts[kind] for kind in kinds)

    def of(self, *kinds: Kind) -> Bools:
        chosen: Bools = self.kind == int(kinds[0])
        for kind in kinds[1:]:
            chosen |= self.kind == int(kind)
        return chosen

    def mark(self, where: Bools, kind: Kind, keep_number: bool = False) -> "Cells":
        if not where.any():
            return self
        value = self.value if keep_number else np.where(where, np.nan, self.value)
        return replace(self, kind=np.where(where, np.int8(kind), self.kind), value=value)

    def refuse(self, where: Bools, code: str, problem: str) -> None:
        """Raise for the first cell at `where`, if any. `{}` in `problem` stands for its text."""
        if where.any():
            place = int(where.argmax())
            row = place if self.rows is None else self.rows[place]
            text = repr((self.text[place] or "")[:60])
            raise cell_error(code, self.name, row, problem.replace("{}", text, 1))

    def require_numbers(self, advice: str = "") -> None:
        if self.has(Kind.TEXT):
            problem = f"{{}} is no number or lab mark.{advice}"
            self.refuse(self.of(Kind.TEXT), "unreadable_cell", problem)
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
        by_text = self.text.str.to_lowercase().is_in([code.lower() for code in codes])
        matched: Bools = self.of(Kind.NUMBER) & np.isin(self.value, numbers)
        matched |= by_text.fill_null(False).to_numpy()
        return matched


def read_cells(fields: Sequence[Field], decimal: str | None, typed: bool) -> list[Cells]:
    """The columns may differ in length. With `typed`, a plain number's point is a decimal point."""
    text = pl.concat([each.text for each in fields])
    ends = np.cumsum([0, *(len(each.text) for each in fields)])
    value, kind = _numbers(text), np.zeros(len(text), dtype=np.int8)
    upper, ambiguous = np.zeros(len(text)), np.zeros(len(text), dtype=bool)

    # Plain numbers are done. Next are those with `<` or a decimal comma.
    unread = ~np.isfinite(value)
    rest, others = np.flatnonzero(unread), text.filter(pl.Series(unread))
    bare = others.str.strip_prefix("<")
    commas = bare.str.contains(",", literal=True).fill_null(False).to_numpy()
    simple = _numbers(bare.str.replace(",", ".", literal=True) if commas.any() else bare)
    value[rest], kind[rest] = simple, others.str.starts_with("<").fill_null(False).to_numpy()

    # Of the remainder, each different text is read once.
    hard = ~np.isfinite(simple)
    codes, texts = encode(others.filter(pl.Series(hard)).fill_null("NA"))
    tokens = np.array([read_token(each) for each in texts]).reshape(-1, 4)
    places = rest[hard]
    for array, read in ((kind, tokens[:, 0]), (value, tokens[:, 1]), (upper, tokens[:, 3])):
        array[places] = read[codes]

    by_comma = tokens[:, 2][codes]
    if decimal == "," or (commas & ~np.isin(kind[rest], (Kind.INTERVAL, Kind.TEXT))).any():
        by_point, by_comma = _both_readings(text, value, places, by_comma, unread | (not typed))
        value, ambiguous = _settle(by_point, by_comma, ends, decimal)
    else:
        kind[places[np.isnan(value[places]) & ~np.isnan(by_comma)]] = Kind.TEXT  # as 1.234.567
    return [
        Cells(each.name, each.text, each.rows, kind[a:b], value[a:b], upper[a:b], ambiguous[a:b])
        for each, a, b in zip(fields, ends[:-1], ends[1:], strict=True)
    ]


def encode(text: pl.Series) -> tuple[Ints, list[str]]:
    """Codes into the different texts, which are in order of first appearance."""
    levels = text.unique(maintain_order=True)
    if len(levels) == len(text):
        return np.arange(len(text)), levels.to_list()
    return text.cast(pl.Enum(levels)).to_physical().to_numpy().astype(np.int64), levels.to_list()


def _numbers(text: pl.Series) -> Floats:
    if len(text) < _IN_PARALLEL_FROM:
        return text.cast(pl.Float64, strict=False).to_numpy(writable=True)
    numbers = pl.LazyFrame({"text": text}).cast(pl.Float64, strict=False)
    return numbers.collect(engine="streaming").to_series().to_numpy(writable=True)


def _both_readings(
    text: pl.Series, value: Floats, places: Ints, by_comma_there: Floats, written: Bools
) -> tuple[Floats, Floats]:
    """Each cell with a decimal point and with a decimal comma. NaN: it cannot be read so."""
    marks = pl.DataFrame({"text": text}).select(
        point=pl.first().str.contains(".", literal=True),
        comma=pl.first().str.contains(",", literal=True),
        grouped=pl.first().str.contains(_GROUPED),
    )
    point, comma, grouped = (each.fill_null(False).to_numpy() for each in marks)
    as_thousands = np.full(len(value), np.nan)
    as_thousands[grouped] = np.round(1000 * value[grouped])
    by_point = np.where(comma, as_thousands, value)
    by_comma = np.where(point & written, as_thousands, value)
    by_point[places], by_comma[places] = value[places], by_comma_there
    return by_point, by_comma


def _settle(
    by_point: Floats, by_comma: Floats, ends: Ints, decimal: str | None
) -> tuple[Floats, Bools]:
    """Choose between the two readings, and mark the cells that stay ambiguous.

    A column's other cells decide, or else the table's. A point is never taken for a thousands
    separator unless the user says so.
    """
    no_point, no_comma = np.isnan(by_point), np.isnan(by_comma)
    only_point, only_comma = ~no_point & no_comma, no_point & ~no_comma
    either = ~no_point & ~no_comma & (by_point != by_comma)
    points, commas = (np.logical_or.reduceat(each, ends[:-1]) for each in (only_point, only_comma))
    silent = ~points & ~commas
    points, commas = (
        np.repeat(own | (silent & own.any()), np.diff(ends)) for own in (points, commas)
    )
    if decimal is not None:
        use_comma, doubtful = either & (decimal == ","), np.zeros_like(either)
    else:
        has_comma = np.abs(by_comma) < np.abs(by_point)
        use_comma = either & has_comma & commas
        doubtful = either & np.where(has_comma, points == commas, commas)
    return np.where(only_comma | use_comma, by_comma, by_point), doubtful
