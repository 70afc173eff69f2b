"""What complete cases and LOD/2 would have said, to stand beside our estimates."""

import numpy as np

from sublod.analyses.estimates import fitted_rows
from sublod.analyses.formulas import formula_data
from sublod.schemas.likelihood import Comparison, Shortcut
from sublod.stats.arrays import Bools, Floats
from sublod.stats.errors import ModelError
from sublod.stats.formula.design import build_design
from sublod.stats.formula.evaluate import take_rows
from sublod.stats.formula.terms import Formula
from sublod.stats.regression.fits import Family
from sublod.stats.regression.models import fit_regression
from sublod.tables.filled import one_imputation
from sublod.tables.table import NumberColumn, Table


def compare(
    formula: Formula, table: Table, confidence: float, family: Family = "gaussian"
) -> Comparison:
    columns = [table.by_name[name] for name in formula.variables]
    incomplete = [c for c in columns if isinstance(c, NumberColumn) and c.unknown.any()]
    data = formula_data(
        formula, table, one_imputation({c.name: substitutes(c) for c in incomplete})
    )

    def fitted(rows: Bools) -> Shortcut:
        kept = {name: take_rows(value, np.flatnonzero(rows)) for name, value in data.items()}
        try:
            design = build_design(formula, kept)
            fits = fit_regression(design, family)
        except ModelError as error:
            return Shortcut(n=int(rows.sum()), error=str(error))
        coefficients = fitted_rows(design.names, fits, family, confidence)[0]
        return Shortcut(n=int(rows.sum()), coefficients=coefficients)

    detected, present = np.ones((2, table.n_rows), dtype=bool)
    for column in columns:
        detected, present = detected & ~column.unknown, present & ~column.missing
    return Comparison(complete_cases=fitted(detected), half_lod=fitted(present))


def substitutes(column: NumberColumn) -> Floats:
    """Half a positive limit, any other limit itself, an interval's middle. Gaps are dropped."""
    lower, upper = column.lower[column.unknown], column.upper[column.unknown]
    lower = np.where(np.isinf(lower), np.minimum(upper, 0.0), lower)
    return np.where(np.isinf(upper), lower, (lower + upper) / 2)
