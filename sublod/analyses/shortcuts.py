"""What complete cases and LOD/2 would have said, to stand beside a likelihood fit."""

from dataclasses import replace

import numpy as np

from sublod.analyses.estimates import fitted_rows
from sublod.analyses.formulas import formula_data
from sublod.schemas.likelihood import Comparison, Shortcut
from sublod.stats.arrays import Bools, Floats
from sublod.stats.errors import ModelError
from sublod.stats.formula.design import Design, build_design
from sublod.stats.formula.terms import Formula
from sublod.stats.regression import fit_regression, response_values
from sublod.tables.table import NumberColumn, Table


def compare(formula: Formula, table: Table, confidence: float) -> tuple[list[str], Comparison]:
    """The names of the formula's coefficients, in R's order, and the two shortcuts."""
    columns = [table.by_name[name] for name in formula.variables]
    incomplete = [c for c in columns if isinstance(c, NumberColumn) and c.unknown.any()]
    draws = {column.name: _substitutes(column)[None] for column in incomplete}
    design = build_design(formula, formula_data(formula, table, draws))
    detected, present = np.ones((2, table.n_rows), dtype=bool)
    for column in incomplete:
        detected, present = detected & ~column.unknown, present & ~column.missing
    return design.names, Comparison(
        complete_cases=_least_squares(design, detected, confidence),
        half_lod=_least_squares(design, present, confidence),
    )


def _substitutes(column: NumberColumn) -> Floats:
    """Half a positive limit, any other limit itself, an interval's middle. Gaps are dropped."""
    lower, upper = column.lower[column.unknown], column.upper[column.unknown]
    lower = np.where(np.isinf(lower), np.minimum(upper, 0.0), lower)
    values = np.where(np.isinf(upper), lower, (lower + upper) / 2)
    placeholder = np.append(column.detected, values[column.censored[column.unknown]])[0]
    return np.where(column.missing[column.unknown], placeholder, values)


def _least_squares(design: Design, rows: Bools, confidence: float) -> Shortcut:
    y, n = response_values(design, "gaussian"), int(rows.sum())
    if not rows.all():
        x, offset = design.x.compress(rows, axis=2), design.offset[:, rows]
        design = replace(design, response=y[:, rows], x=x, offset=offset)
    try:
        fits = fit_regression(design, "gaussian")
    except ModelError as error:
        return Shortcut(n=n, error=str(error))
    return Shortcut(n=n, coefficients=fitted_rows(design.names, fits, fits.df, confidence)[0])
