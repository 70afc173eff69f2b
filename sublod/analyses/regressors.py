"""A formula as the likelihood needs it: complete covariates, and an interval for the rest.

The API runs this before it accepts a job, so it must stay free of compiled kernels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sublod.analyses.formulas import formula_data
from sublod.stats.arrays import Floats
from sublod.stats.errors import ModelError
from sublod.stats.formula.bounds import transform_bounds
from sublod.stats.formula.design import build_design
from sublod.stats.formula.evaluate import Factor, evaluate
from sublod.stats.formula.syntax import Node, Number, names_in
from sublod.stats.formula.terms import Formula, Term
from sublod.stats.likelihood.identify import require_identified
from sublod.stats.regression.fits import require_estimable
from sublod.tables.table import NumberColumn, Table

MOST_INCOMPLETE = 10
_USE_IMPUTE = "Use an impute job."


@dataclass(frozen=True)
class Covariates:
    values: Floats  # (q, n)
    names: list[str]
    spans: dict[Term, slice]
    levels: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Regressors:
    covariates: Covariates
    names: list[str]  # the incomplete predictors, then the response
    lower: Floats  # (d, n)
    upper: Floats
    through_origin: bool  # the first covariate is an intercept for the predictors' model alone
    coefficients: list[str]  # of the response, in the formula's order


def is_complete(term: Term, table: Table) -> bool:
    return not any(table.by_name[name].unknown.any() for name in names_in(*term))


def covariates_of(formula: Formula, table: Table) -> Covariates:
    """The design of a formula in which every term is complete."""
    terms = replace(formula, response=Number(0), offsets=[])
    design = build_design(terms, formula_data(terms, table), table.n_rows)
    require_estimable(design)
    return Covariates(design.x[0], design.names, design.spans, design.levels)


def bounds_of(node: Node, formula: Formula, table: Table) -> tuple[Floats, Floats]:
    """The interval of each row's value of `node`."""
    alone = formula.only(response=node)
    data = formula_data(alone, table)
    unknown = [table.by_name[name] for name in alone.variables if table.by_name[name].unknown.any()]
    if not unknown:
        values = evaluate(node, data)
        if isinstance(values, Factor):
            raise ModelError(f"{node} holds categories, where numbers are needed. {_USE_IMPUTE}")
        return values[0], values[0]
    column = unknown[0]
    if len(unknown) > 1:
        raise ModelError(f"{node} combines incomplete columns. {_USE_IMPUTE}")
    if not isinstance(column, NumberColumn) or column.is_binary:
        raise ModelError(f"{column.name} is a category with gaps. {_USE_IMPUTE}")
    return transform_bounds(node, column.name, column.lower, column.upper, data)


def read_regressors(formula: Formula, table: Table) -> Regressors:
    if formula.groupings or formula.strata or formula.is_survival:
        raise ModelError(
            f"The likelihood takes no random intercept or survival time. {_USE_IMPUTE}"
        )
    incomplete = [term for term in formula.terms if not is_complete(term, table)]
    for term in incomplete:
        if len(term) > 1:
            name = ":".join(map(str, term))
            raise ModelError(f"{name} is an interaction with an incomplete column. {_USE_IMPUTE}")
    nodes = [*(term[0] for term in incomplete), formula.response]
    _require_distinct(nodes, formula, table)
    lower, upper = np.stack([bounds_of(node, formula, table) for node in nodes], axis=1)
    for offset in formula.offsets:
        shift = bounds_of(offset, formula, table)[0]
        lower[-1], upper[-1] = lower[-1] - shift, upper[-1] - shift

    complete = replace(formula, terms=[term for term in formula.terms if term not in incomplete])
    covariates, through_origin = _spanning_a_constant(complete, table)
    names = list(map(str, nodes))
    for index, name in enumerate(names):
        require_identified(
            name, lower[index], upper[index], covariates.values, covariates.names, index
        )
    own = covariates.names[through_origin:]
    coefficients = own[: formula.intercept] + [
        name
        for term in formula.terms
        for name in ([str(term[0])] if term in incomplete else own[covariates.spans[term]])
    ]
    return Regressors(covariates, names, lower, upper, through_origin, coefficients)


def _spanning_a_constant(formula: Formula, table: Table) -> tuple[Covariates, bool]:
    """A predictor's mean is not zero, so its model needs a constant where the formula has none."""
    ones = np.ones((1, table.n_rows))
    given = Covariates(ones[:0], [], {})
    if formula.intercept or formula.terms:
        given = covariates_of(formula, table)
        if formula.intercept or np.allclose(
            np.linalg.lstsq(given.values.T, ones[0])[0] @ given.values, 1, atol=1e-7
        ):
            return given, False
    return Covariates(
        np.vstack([ones, given.values]), ["(Intercept)", *given.names], given.spans, given.levels
    ), True


def _require_distinct(nodes: Sequence[Node], formula: Formula, table: Table) -> None:
    used = [name for node in nodes for name in names_in(node) if table.by_name[name].unknown.any()]
    if len(used) > MOST_INCOMPLETE:
        raise ModelError(
            f"It has {len(used)} censored or incomplete variables, and the likelihood takes "
            f"{MOST_INCOMPLETE}. {_USE_IMPUTE}"
        )
    if repeated := [name for name in used if used.count(name) > 1]:
        raise ModelError(f"{repeated[0]} is incomplete and stands in two terms. {_USE_IMPUTE}")
    if not is_complete(tuple(formula.offsets), table):
        raise ModelError(f"The offset has an incomplete column. {_USE_IMPUTE}")
