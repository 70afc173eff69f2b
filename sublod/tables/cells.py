"""All cells of a table read as tokens at once, with decimal points and commas told apart."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sublod.errors import cell_error
from sublod.stats.arrays import Bools, Floats, Ints
from sublod.tables.grid import Field
from sublod.tables.tokens import LABEL, Kind, read_token

_AT_ONCE = 50_000  # cells, which stay in the processor's cache
_GROUPED = r"^<?[-+]?[1-9]\d{0,2}[.,]\d{3}$"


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
    def _kinds(self) -> set[int]:
        low, high = int(self.kind.min()), int(self.kind.max())
        return {low, high, *(kind for kind in range(low + 1, high) if kind in self.kind)}

    def has(self, *kinds: Kind) -> bool:
        return not self._kinds.isdisjoint(kinds)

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
    commas = decimal == "," or _suggests_commas(text)
    kind, value, upper, tokens = _read(text, commas)
    ambiguous = np.zeros(len(text), dtype=bool)
    if commas and decimal != "." and _has_commas_alone(text, kind):
        value[tokens.places] = tokens.by_comma
    elif commas or tokens.has_comma:
        readings = _both_readings(text, value, tokens, written=(kind != 0) | (not typed))
        value, ambiguous = _settle(*readings, ends, decimal)
    else:  # such as 1.234.567
        kind[tokens.places[np.isnan(value[tokens.places]) & ~np.isnan(tokens.by_comma)]] = Kind.TEXT
    return [
        Cells(each.name, each.text, each.rows, kind[a:b], value[a:b], upper[a:b], ambiguous[a:b])
        for each, a, b in zip(fields, ends[:-1], ends[1:], strict=True)
    ]


def encode(text: pl.Series) -> tuple[Ints, list[str]]:
    """Codes into the different texts, which are in order of first appearance."""
    levels = text if _surely_distinct(text) else text.unique(maintain_order=True)
    if len(levels) == len(text):
        return np.arange(len(text)), levels.to_list()
    if len(levels) == 1:
        return np.zeros(len(text), dtype=np.int64), levels.to_list()
    return text.cast(pl.Enum(levels)).to_physical().to_numpy().astype(np.int64), levels.to_list()


def _surely_distinct(text: pl.Series) -> bool:
    """For a long column of ids, sorting hashes is many times quicker than collecting the texts."""
    if len(text) <= _AT_ONCE or not _sample(text).is_unique().all():
        return False
    hashes = np.sort(text.hash().to_numpy())
    return bool((hashes[1:] != hashes[:-1]).all())


class _Tokens(NamedTuple):
    """The cells that are more than a number with or without `<`."""

    places: Ints
    by_comma: Floats
    has_comma: bool


def _read(text: pl.Series, commas: bool) -> tuple[NDArray[np.int8], Floats, Floats, _Tokens]:
    """Kinds, values and upper ends, in three steps, each slower and for fewer cells."""
    value = _numbers(text, commas)
    unread = ~np.isfinite(value)
    kind, upper, places = unread * np.int8(Kind.BELOW), np.zeros(len(text)), np.flatnonzero(unread)

    # A column's nondetects mostly repeat one limit, so each run of equal cells is read once.
    counts, runs = text.filter(unread).fill_null("NA").rle().struct.unnest()
    lengths = counts.to_numpy()
    limits = _numbers(runs.str.strip_prefix("<"), commas)
    value[places] = limits.repeat(lengths)

    hard = ~np.isfinite(limits)
    places, lengths, runs = (
        places[hard.repeat(lengths)],
        lengths[hard],
        runs.filter(hard),
    )
    is_label = runs.str.contains(LABEL).to_numpy()
    kind[places], value[places] = Kind.TEXT, np.nan
    codes, texts = encode(runs.filter(~is_label))
    places, codes = places[~is_label.repeat(lengths)], codes.repeat(lengths[~is_label])
    tokens = np.array([read_token(each) for each in texts]).reshape(-1, 4)
    kind[places], value[places], by_comma, upper[places] = tokens[codes].T
    numbered = compress(texts, ~np.isin(tokens[:, 0], (Kind.INTERVAL, Kind.TEXT)))
    return kind, value, upper, _Tokens(places, by_comma, any("," in each for each in numbered))


def _numbers(text: pl.Series, commas: bool) -> Floats:
    numbers = np.empty(len(text))

    def read(start: int) -> None:
        part = text.slice(start, _AT_ONCE)
        part = part.str.replace(",", ".", literal=True) if commas else part
        cast = part.cast(pl.Float64, strict=False).fill_null(np.nan)
        numbers[start : start + _AT_ONCE] = cast.to_numpy()

    if len(text) <= _AT_ONCE:
        read(0)
    else:
        with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
            list(threads.map(read, range(0, len(text), _AT_ONCE)))
    return numbers


def _suggests_commas(text: pl.Series) -> bool:
    """By a sample, which is enough: it only decides which cells take the quick way."""
    return bool(_sample(text).str.contains(r"^<?-?\d+,\d+$").any())


def _has_commas_alone(text: pl.Series, kind: NDArray[np.int8]) -> bool:
    """No number has a point, and some have a comma that cannot be a thousands separator."""
    if not _sample(text).str.contains(r"^<?-?(?:0,\d+|\d+,(?:\d\d?|\d{4,}))$").any():
        return False
    has_point = text.str.contains(".", literal=True).fill_null(False).to_numpy()
    return bool((kind[has_point] >= Kind.BLANK).all())


def _sample(text: pl.Series) -> pl.Series:
    return text.gather(np.arange(0, len(text), 1 + len(text) // 2000))


def _both_readings(
    text: pl.Series, value: Floats, tokens: _Tokens, written: Bools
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
    by_point[tokens.places], by_comma[tokens.places] = value[tokens.places], tokens.by_comma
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
