"""Formulas applied to a table: their columns, and the checks that need no imputation."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

import numpy as np

from sublod.analyses.grouping import codes_of
from sublod.analyses.usable import require_usable
from sublod.errors import InputError
from sublod.stats.arrays import Floats
from sublod.stats.errors import ModelError
from sublod.stats.formula.design import build_design
from sublod.stats.formula.evaluate import FACTORS, LOGS, Data, Factor, as_numbers, unchecked
from sublod.stats.formula.splines import place_knots, spline_argument
from sublod.stats.formula.syntax import Call, Name, Special, names_in, walk
from sublod.stats.formula.terms import Formula, is_special, read_formula
from sublod.stats.regression.fits import Family
from sublod.stats.regression.models import require_fittable
from sublod.tables.filled import AS_READ, Imputations, one_imputation
from sublod.tables.table import Column, NumberColumn, Table, TextColumn, resolve_name
from sublod.tables.tokens import Kind, read_token

PLACEHOLDER = "analyte"
_MOST_STRATA = 12  # that the imputation takes as a factor


@contextmanager
def refusing(code: str, field: str, about: str = "") -> Iterator[None]:
    """A model that cannot work is a fault of the request."""
    try:
        yield
    except ModelError as error:
        raise InputError(code, f"{about}: {error}" if about else str(error), field=field) from None


def read_formula_of(
    text: str, table: Table, dot: Sequence[str], field: str, analyte: str | None = None
) -> Formula:
    """`dot` lists the columns that `.` stands for. In a panel, `analyte` is the member's name."""

    def resolve(name: str) -> str:
        if analyte is not None and name == PLACEHOLDER:
            return analyte
        return resolve_name(name, table.by_name, field)

    with refusing("bad_formula", field):
        formula = read_formula(text, resolve, dot)
        names = tuple(names_in(*formula.strata))
        if all(isinstance(node, Name) for node in formula.strata) and names:
            is_many = _MOST_STRATA <= codes_of(names, table).max() < table.n_rows - 1
            formula = replace(formula, sets=names) if is_many else formula
        require_usable(formula, table, field)
        splines = (part for part in formula.parts[1:] if is_special(part, "ns"))
        return replace(formula, knots={spline: _knots(spline, table) for spline in splines})


def _knots(spline: Special, table: Table) -> Floats:
    """They come from the known values, as all imputations must share one basis."""
    argument = spline_argument(spline)
    names = names_in(argument)
    unknown = sum((table.by_name[name].unknown for name in names), np.zeros(table.n_rows)) > 0
    with np.errstate(all="ignore"):
        values = as_numbers(argument, unchecked(argument, data_of(names, table)))[0]
    return place_knots(spline, np.where(unknown, np.nan, values)[~unknown & np.isfinite(values)])


def factor_names(formulas: Sequence[Formula]) -> set[str]:
    """The columns that stand inside `factor()`, or form strata."""
    nodes = (node for formula in formulas for part in formula.parts for node in walk(part))
    factors = (node for node in nodes if isinstance(node, Call) and node.function in FACTORS)
    strata = (node for formula in formulas for node in formula.strata if isinstance(node, Name))
    return set(names_in(*factors, *strata))


def formula_data(
    formula: Formula, table: Table, imputations: Imputations = AS_READ, which: slice = slice(None)
) -> Data:
    return data_of([*formula.variables, *chain(*formula.grouped_by)], table, imputations, which)


def data_of(
    names: Iterable[str],
    table: Table,
    imputations: Imputations = AS_READ,
    which: slice = slice(None),
) -> dict[str, Floats | Factor]:
    data: dict[str, Floats | Factor] = {}
    for column in (table.by_name[name] for name in names):
        values = imputations.values(column, which)
        data[column.name] = (
            values if isinstance(column, NumberColumn) else as_factor(column, values)
        )
    return data


def as_factor(column: TextColumn, codes: Floats) -> Factor:
    """Levels in R's order: numbers by value, and text by the alphabet whatever its case."""
    labels = column.levels
    if sorted(label.upper() for label in labels) == ["FALSE", "TRUE"]:
        labels = [label.upper() for label in labels]
    tokens = [read_token(label) for label in labels]
    numeric = all(token.kind == Kind.NUMBER and np.isfinite(token.by_point) for token in tokens)
    keys = [
        (token.by_point if numeric else 0, label.casefold(), label.swapcase())
        for token, label in zip(tokens, labels, strict=True)
    ]
    order = sorted(range(len(labels)), key=keys.__getitem__)
    return Factor(np.argsort(order)[codes.astype(np.int64)], [labels[i] for i in order])


def rehearse(formula: Formula, family: Family, table: Table) -> None:
    """Raise the fault of an analysis that no imputation could make work, by trying stand-ins."""
    columns = [table.by_name[name] for name in formula.variables]
    for name in names_in(formula.response, *formula.strata) if formula.is_survival else ():
        if (unknown := table.by_name[name].unknown).any():
            raise ModelError(
                f"{name} is not known in row {unknown.argmax() + 1}. Times, events and strata are "
                "not imputed: give the last time seen with no event, or take the row out."
            )
    for column in map(table.by_name.get, factor_names([formula])):
        if isinstance(column, NumberColumn) and column.is_censored:
            raise ModelError(f"{column.name} is censored, so it cannot be a factor.")
    for column in columns:
        unbounded = isinstance(column, NumberColumn) and column.scale == "identity"
        if unbounded and column.unknown.any() and _logged(column.name, formula):
            raise ModelError(f"{column.name} has scale 'identity', so a fill may have no log.")
    require_fittable(
        build_design(formula, formula_data(formula, table, stand_ins(columns))), family
    )


def stand_ins(columns: Iterable[Column]) -> Imputations:
    rng = np.random.default_rng(0)
    return one_imputation({c.name: _stand_ins(c, rng) for c in columns if c.unknown.any()})


def _logged(name: str, formula: Formula) -> bool:
    logs = {Call(function, Name(name)) for function in LOGS}
    return any(node in logs for part in formula.parts for node in walk(part))


def _stand_ins(column: Column, rng: np.random.Generator) -> Floats:
    count = int(column.unknown.sum())
    if isinstance(column, TextColumn):
        return rng.choice(column.codes[~column.unknown], count).astype(np.float64)
    lower, upper = column.lower[column.censored], column.upper[column.censored]
    values = column.lower.copy()
    reach = np.abs(np.where(np.isinf(lower), upper, lower)) * rng.uniform(0.01, 0.99, len(lower))
    reach = np.minimum(reach, (upper - lower) / 2)
    values[column.censored] = np.where(np.isinf(upper), lower + reach, upper - reach)
    values[column.missing] = rng.choice(values[~column.missing], int(column.missing.sum()))
    return values[column.unknown]
