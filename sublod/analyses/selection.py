"""What `fit`, `correlate` and `describe` will work on, or why they cannot.

The API runs this before it accepts a job, so it must stay free of compiled kernels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sublod import limits
from sublod.analyses.formulas import read_formula_of, refusing
from sublod.analyses.grouping import Group, split_rows
from sublod.analyses.regressors import (
    MOST_INCOMPLETE,
    Covariates,
    Regressors,
    covariates_of,
    read_regressors,
)
from sublod.analyses.usable import obstacle, require_declared, require_usable
from sublod.errors import InputError
from sublod.schemas.datasets import MODELLED
from sublod.schemas.jobs import CorrelateOptions, DescribeOptions, FitOptions
from sublod.stats.errors import ModelError
from sublod.stats.formula.syntax import Name, Number
from sublod.stats.formula.terms import Formula
from sublod.stats.likelihood.identify import require_identified
from sublod.tables.table import NumberColumn, Table, resolve_names


def select_fit(options: FitOptions, table: Table) -> tuple[Formula, Regressors]:
    others = [
        column.name for column in table.columns if column.role in MODELLED and not obstacle(column)
    ]
    formula = read_formula_of(options.formula, table, others, "formula")
    with refusing("bad_analysis", "formula", options.formula):
        return formula, read_regressors(formula, table)


def _numeric(
    names: list[str] | None, table: Table, besides: Sequence[str], fewest: int
) -> list[NumberColumn]:
    """The columns named. By default the analytes or, with too few of those, all measurements."""
    if names is None:
        for roles in (("analyte",), ("analyte", "covariate")):
            names = [c.name for c in table.columns if c.role in roles and c.name not in besides]
            if len(names) >= fewest:
                break
    columns = []
    for name in resolve_names(names, table, "columns"):
        column = table.by_name[name]
        if not isinstance(column, NumberColumn) or name in besides:
            reason = "cannot stand on both sides" if name in besides else "does not hold numbers"
            raise InputError("bad_column", f"{name!r} {reason}.", field="columns", column=name)
        require_declared(column, "columns")
        columns.append(column)
    if len(columns) < fewest:
        message = f"This needs {fewest} or more columns of numbers, and has {len(columns)}."
        raise InputError("too_few_columns", message, field="columns")
    return columns


@dataclass(frozen=True)
class Correlated:
    columns: list[NumberColumn]
    left_out: dict[str, str]  # with the reason
    covariates: Covariates  # the complete columns to adjust for
    adjusters: list[NumberColumn]  # the incomplete ones


def select_correlation(options: CorrelateOptions, table: Table) -> Correlated:
    adjust = resolve_names(options.adjust, table, "adjust")
    columns = _numeric(options.columns, table, adjust, fewest=2)
    if len(columns) > limits.CORRELATED:
        message = f"There are {len(columns)} columns, and the limit is {limits.CORRELATED}."
        raise InputError("job_too_large", message, field="columns")
    covariates, adjusters = _adjustment(adjust, table)
    reasons = {column.name: _unfit(column, covariates, len(adjusters)) for column in columns}
    left_out = {name: reason for name, reason in reasons.items() if reason}
    if len(columns) - len(left_out) < 2:
        name, reason = next(iter(left_out.items()))
        message = f"No pair is left without {name!r}: {reason}"
        raise InputError("not_estimable", message, field="columns", column=name)
    return Correlated(
        [c for c in columns if c.name not in left_out], left_out, covariates, adjusters
    )


def _adjustment(names: list[str], table: Table) -> tuple[Covariates, list[NumberColumn]]:
    require_usable(Formula(Number(0), [(Name(name),) for name in names], True, []), table, "adjust")
    incomplete = []
    for column in (table.by_name[name] for name in names if table.by_name[name].unknown.any()):
        if not isinstance(column, NumberColumn) or column.is_binary:
            message = f"{column.name!r} is a category with gaps. Fill them or use an impute job."
            raise InputError("bad_column", message, field="adjust", column=column.name)
        incomplete.append(column)
    if len(incomplete) > MOST_INCOMPLETE - 2:
        message = f"At most {MOST_INCOMPLETE - 2} columns to adjust for may be incomplete."
        raise InputError("job_too_large", message, field="adjust")
    terms = [(Name(name),) for name in names if not table.by_name[name].unknown.any()]
    with refusing("bad_analysis", "adjust"):
        return covariates_of(Formula(Number(0), [*terms], True, []), table), incomplete


def _unfit(column: NumberColumn, given: Covariates, adjusters: int) -> str | None:
    if reason := obstacle(column):
        return f"{reason}."
    detects = int(column.pinned.sum())
    if detects < (needed := len(given.names) + adjusters + 2):
        return f"it has {detects} detects, and a correlation needs {needed}."
    try:
        require_identified("it", column.lower, column.upper, given.values, given.names, 0)
    except ModelError as error:
        return str(error)
    return None


def select_description(
    options: DescribeOptions, table: Table
) -> tuple[list[NumberColumn], list[Group]]:
    by = resolve_names(options.by, table, "by")
    columns = _numeric(options.columns, table, by, fewest=1)
    return columns, split_rows(by, table, "by", len(columns))
