"""A dataset as it was understood. Every measurement is an interval."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sublod.errors import InputError
from sublod.schemas.common import Notice
from sublod.schemas.datasets import ColumnSummary, DatasetOptions, Role, ScaleChoice
from sublod.stats.arrays import Bools, Floats, Ints

STATUSES = ("detected", "interval", "nondetect", "over_range", "missing")


@dataclass(frozen=True)
class Habits:
    """How a lab writes a column, which decides how each of its cells is read."""

    marks_low: bool = False  # it marks nondetects, so a bare number is a detect
    marks_high: bool = False
    tells_lod_from_loq: bool = False  # so "<LOQ" written as a number means "detected"


@dataclass(frozen=True)
class NumberColumn:
    """Detected: equal ends. Nondetect: (-inf, LOD]. Over range: [ULOQ, inf). Missing: all reals."""

    name: str
    role: Role
    lower: Floats
    upper: Floats
    unit: str | None = None
    scale: ScaleChoice = "auto"
    undeclared_flag: str | None = None  # a column that looks as if it marks this one's nondetects
    habits: Habits = Habits()

    @cached_property
    def unknown(self) -> Bools:
        return self.lower < self.upper

    @property
    def missing(self) -> Bools:
        return np.isinf(self.lower) & np.isinf(self.upper)

    @property
    def censored(self) -> Bools:
        return self.unknown & ~self.missing

    @property
    def pinned(self) -> Bools:
        """Detected, or between two limits."""
        return np.isfinite(self.lower) & np.isfinite(self.upper)

    @cached_property
    def is_censored(self) -> bool:
        return self.lower is not self.upper and bool(self.censored.any())

    @property
    def detected(self) -> Floats:
        return self.lower[~self.unknown]

    @property
    def is_binary(self) -> bool:
        """A covariate with two values, such as 0 and 1, must be filled with those."""
        return self.role == "covariate" and len(np.unique(self.detected)) == 2


@dataclass(frozen=True)
class TextColumn:
    name: str
    role: Role
    codes: Ints  # into `levels`, which are in order of first appearance; -1 for a gap
    levels: list[str]

    @property
    def unknown(self) -> Bools:
        return self.codes < 0

    @property
    def missing(self) -> Bools:
        return self.unknown


Column = NumberColumn | TextColumn


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    notices: list[Notice]
    reading: DatasetOptions = field(default_factory=DatasetOptions)  # as far as it fits new rows

    @property
    def n_rows(self) -> int:
        return len(self.columns[0].unknown)

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}


@dataclass(frozen=True)
class TrainedColumns:
    """What a stored model asks of new rows."""

    reading: DatasetOptions
    response: str
    units: dict[str, str | None]  # of each numeric covariate
    habits: dict[str, Habits]  # of each numeric covariate
    levels: dict[str, list[str]]  # of each factor
    calibrated_on: int  # held-out rows


def width_of(columns: Iterable[Column]) -> int:
    """In a model, where each level of a factor takes a column."""
    return sum(len(each.levels) if isinstance(each, TextColumn) else 1 for each in columns)


def match_name(name: str, names: Collection[str]) -> str | None:
    """The column that `name` stands for: itself, or the only one that differs in case alone."""
    if name in names:
        return name
    alike = [other for other in names if other.casefold() == name.strip().casefold()]
    return alike[0] if len(alike) == 1 else None


def resolve_name(name: str, names: Collection[str], field: str) -> str:
    if match := match_name(name, names):
        return match
    message = f"There is no column {name!r}. The columns are {name_list(names)}."
    raise InputError("unknown_column", message, field=field, column=name)


def resolve_names(names: str | list[str] | None, table: Table, field: str) -> list[str]:
    """The columns that a field names, each once."""
    listed = [names] if isinstance(names, str) else names or []
    return list(dict.fromkeys(resolve_name(name, table.by_name, field) for name in listed))


def name_list(names: Collection[str], most: int = 12) -> str:
    shown = ", ".join(repr(name) for name in list(names)[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def status_codes(lower: Floats, upper: Floats) -> Ints:
    """Each cell's place in STATUSES."""
    return np.asarray((lower < upper).astype(np.int64) + np.isinf(lower) + 2 * np.isinf(upper))


def summarise(column: Column) -> ColumnSummary:
    open_below = open_above = column.unknown
    if isinstance(column, NumberColumn):
        open_below, open_above = np.isinf(column.lower), np.isinf(column.upper)
    return ColumnSummary(
        name=column.name,
        role=column.role,
        unit=column.unit if isinstance(column, NumberColumn) else None,
        n_detected=int((~column.unknown).sum()),
        n_left=int((open_below & ~open_above).sum()),
        n_interval=int((column.unknown & ~open_below & ~open_above).sum()),
        n_right=int((~open_below & open_above).sum()),
        n_missing=int((open_below & open_above).sum()),
    )
