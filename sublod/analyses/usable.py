"""Whether a column can be analysed at all, for every kind of job."""

import numpy as np

from sublod.errors import InputError
from sublod.stats.formula.syntax import names_in
from sublod.stats.formula.terms import MOST_TERMS, Formula
from sublod.tables.table import Column, NumberColumn, Table, TextColumn


def varying(formula: Formula, table: Table) -> list[str]:
    """A formula's columns, less those that may be constant and are: follow-up, or survival."""
    excused = names_in(*formula.offsets, *[formula.response] * formula.is_survival)
    return [
        name
        for name in formula.variables
        if name not in excused
        or table.by_name[name].unknown.any()
        or not obstacle(table.by_name[name])
    ]


def require_usable(formula: Formula, table: Table, field: str) -> None:
    for name in varying(formula, table):
        column = table.by_name[name]
        if reason := obstacle(column):
            message = f"{name} cannot be analysed: {reason}."
            raise InputError("not_estimable", message, field=field, column=name)
        require_declared(column, field)


def require_declared(column: Column, field: str) -> None:
    if isinstance(column, NumberColumn) and column.undeclared_flag:
        raise InputError(
            "undeclared_flag",
            f"{column.undeclared_flag!r} seems to mark the nondetects of {column.name!r}. Upload "
            "the table with it as that analyte's flag or, if it is none, with a role under roles.",
            field=field,
            column=column.name,
        )


def obstacle(column: Column) -> str | None:
    """Why no distribution can be fitted to a column, if none can."""
    if column.unknown.all() and not (isinstance(column, NumberColumn) and column.is_censored):
        return "it has no values"
    if isinstance(column, TextColumn):
        if len(column.levels) > MOST_TERMS:
            return f"it has more than {MOST_TERMS} levels"
        return "all its values are the same" if len(column.levels) == 1 else None
    if not column.pinned.any():
        return "it has no detected value"
    ends = np.array([column.lower.max(), column.upper.min()])
    if ends[0] - ends[1] <= 1e-12 * np.abs(ends).max():
        return "one value would fit all its cells, so nothing shows how it varies"
    return None
