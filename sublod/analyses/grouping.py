"""Rows in groups, by the values of some columns."""

from collections.abc import Iterable, Sequence

import numpy as np

from sublod import limits
from sublod.errors import InputError
from sublod.stats.arrays import Ints
from sublod.stats.formula.evaluate import group_codes
from sublod.stats.formula.terms import Grouping
from sublod.tables.filled import complete
from sublod.tables.table import Column, NumberColumn, Table, TextColumn

Group = tuple[dict[str, str | None], Ints]  # its label in each column, and its rows


def codes_of(names: Sequence[str], table: Table) -> Ints:
    """Each row's group, counted from 0. A gap is a value like any other."""
    values = (complete(table.by_name[name], None) for name in names)
    return group_codes([np.zeros((1, table.n_rows)), *values])


def split_rows(names: Sequence[str], table: Table, field: str, each: int = 1) -> list[Group]:
    """The groups in order of first appearance, of which each will get `each` summaries."""
    columns = [table.by_name[name] for name in names]
    for column in columns:
        if isinstance(column, NumberColumn) and column.is_censored:
            message = f"{column.name!r} is censored, so it cannot form groups."
            raise InputError("bad_column", message, field=field, column=column.name)
    sizes = np.bincount(codes := codes_of(names, table))
    if len(sizes) * each > limits.SUMMARIES:
        message = f"{each} columns in {len(sizes)} groups exceed {limits.SUMMARIES:,} summaries."
        raise InputError("job_too_large", message, field=field)
    groups = np.split(np.argsort(codes, kind="stable"), sizes.cumsum()[:-1])
    groups.sort(key=lambda rows: rows[0])
    return [({c.name: label_of(c, rows[0]) for c in columns}, rows) for rows in groups]


def label_of(column: Column, row: int) -> str | None:
    if isinstance(column, TextColumn):
        return column.levels[column.codes[row]] if column.codes[row] >= 0 else None
    return f"{column.lower[row]:.15g}" if np.isfinite(column.lower[row]) else None


def require_random(grouping: Grouping, table: Table, field: str) -> None:
    """Refuse groups that cannot carry a random effect."""
    for name in grouping:
        if (unknown := table.by_name[name].unknown).any():
            row = int(unknown.argmax()) + 1
            message = f"Row {row} of {name!r} has no value, so its group is not known."
            raise InputError("bad_groups", message, field=field, column=name, row=row)
    count = codes_of(grouping, table).max() + 1
    if count in (1, table.n_rows):
        reason = "all rows are in one group" if count == 1 else "no two rows share a group"
        message = f"{':'.join(grouping)} cannot have an effect of its own: {reason}."
        raise InputError("bad_groups", message, field=field, column=grouping[0])


def distinct(groupings: Iterable[Grouping], table: Table) -> list[Grouping]:
    """Of those that group the rows alike, the first."""
    found: dict[bytes, Grouping] = {}
    for grouping in groupings:
        _, first, codes = np.unique(codes_of(grouping, table), True, True)
        found.setdefault(first[codes].tobytes(), grouping)
    return list(found.values())
