"""An analysis of all imputations: the fits, their pooling, and the rows of the result."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from sublod.analyses.formulas import formula_data
from sublod.analyses.models import Model
from sublod.schemas.common import Notice
from sublod.schemas.pooling import Estimates, PooledEstimates
from sublod.schemas.results import (
    AnalysisResult,
    BareRow,
    FactorTest,
    MeanRow,
    PooledRow,
    RandomIntercept,
    Row,
)
from sublod.stats.arrays import Floats
from sublod.stats.errors import ModelError
from sublod.stats.formula.design import Design, build_design
from sublod.stats.pooling.rubin import pool, t_inference
from sublod.stats.pooling.wald import d1_test
from sublod.stats.regression.fits import Family, Fits
from sublod.stats.regression.models import cells_of, fit_regression
from sublod.tables.filled import Imputations
from sublod.tables.table import Table

CELLS_AT_ONCE = 2_000_000


def analyse(
    model: Model, table: Table, imputations: Imputations, proper: bool = True
) -> AnalysisResult:
    """An analysis that cannot be fitted gives its reason, and so leaves the others alone."""
    analysis, formula = model.analysis, model.formula
    result = AnalysisResult(**analysis.model_dump(exclude={"columns"}))
    result.knots = {str(spline): knots.tolist() for spline, knots in formula.knots.items()}
    try:
        design, fits = _fit(model, table, imputations)
    except ModelError as error:
        return result.model_copy(update={"error": str(error)})
    result.levels = design.levels
    if not proper:
        return result.model_copy(update=_without_inference(design.names, fits.estimates))
    variances, df = fits.covariances.diagonal(0, 1, 2), fits.df.mean(axis=0)
    result.pooled = pooled_rows(design.names, fits.estimates, variances, df, analysis.confidence)
    for term in design.tested:
        span = design.spans[term]
        test = d1_test(fits.estimates[:, span], fits.covariances[:, span, span], df[span].min())
        result.tests.append(FactorTest(term=":".join(map(str, term)), **vars(test)))
    sds = np.sqrt(fits.variances.mean(axis=0))
    result.sigma = float(sds[-1]) if analysis.family == "gaussian" else None
    result.random = [
        RandomIntercept(group=":".join(grouping), n_groups=codes.max() + 1, sd=sd)
        for grouping, codes, sd in zip(formula.groupings, design.groups, sds, strict=False)
    ]
    if model.analyte is None:
        result.per_imputation = fitted_rows(
            design.names, fits, analysis.family, analysis.confidence
        )
    return result


def _without_inference(terms: Sequence[str], estimates: Floats) -> dict[str, object]:
    """The estimates and their mean, which is equation 2 of Svahn and Sysoev."""
    pooled = [
        MeanRow(term=term, estimate=own.mean(), spread=own.std(ddof=1) if len(own) > 1 else None)
        for term, own in zip(terms, estimates.T, strict=True)
    ]
    each = [
        [BareRow(term=term, estimate=estimate) for term, estimate in zip(terms, row, strict=True)]
        for row in estimates
    ]
    return {"pooled": pooled, "per_imputation": each}


def fitted_rows(
    terms: Sequence[str], fits: Fits, family: Family, confidence: float
) -> list[list[Row]]:
    errors = np.sqrt(fits.covariances.diagonal(0, 1, 2))
    df = fits.df if family == "gaussian" else math.inf
    inference = t_inference(fits.estimates, errors, df, confidence)
    return [
        [
            Row(term=term, estimate=estimate, std_error=se, ci_low=low, ci_high=high, p_value=p)
            for term, (estimate, se, low, high, p) in zip(terms, rows, strict=True)
        ]
        for rows in np.stack([fits.estimates, errors, *inference], axis=2).tolist()
    ]


def _fit(model: Model, table: Table, imputations: Imputations) -> tuple[Design, Fits]:
    varies = any(map(imputations.changes, model.variables))
    m, done, batch, parts = imputations.m, 0, 1, []
    while done < m:  # the first batch, of one, shows how many fit in memory together
        count = min(batch, m - done) if varies else m
        data = formula_data(model.formula, table, imputations, slice(done, done + count))
        design = build_design(model.formula, data)
        arrays = vars(fit_regression(design, model.analysis.family)).values()
        parts.append([np.broadcast_to(array, (count, *array.shape[1:])) for array in arrays])
        done, batch = done + count, max(1, CELLS_AT_ONCE // cells_of(design))
    return design, Fits(*map(np.concatenate, zip(*parts, strict=True)))


def failures(results: Sequence[AnalysisResult]) -> Iterator[Notice]:
    for result in results:
        if result.error:
            yield Notice(code="analysis_failed", message=f"{result.formula}: {result.error}")


def pooled_rows(
    terms: Sequence[str],
    estimates: Floats,
    variances: Floats,
    df: Floats | float,
    confidence: float,
) -> list[PooledRow]:
    pooled = pool(estimates, variances, df)
    low, high, p = t_inference(pooled.estimate, pooled.std_error, pooled.df, confidence)
    fields = vars(pooled) | {"ci_low": low, "ci_high": high, "p_value": p}
    return [
        PooledRow.model_validate({"term": term} | {key: v[index] for key, v in fields.items()})
        for index, term in enumerate(terms)
    ]


def pool_estimates(request: Estimates) -> PooledEstimates:
    m = len(request.estimates)
    estimates, variances = (np.reshape(v, (m, -1)) for v in (request.estimates, request.variances))
    terms = request.terms or [f"term{index + 1}" for index in range(estimates.shape[1])]
    df = request.df_complete or math.inf
    return PooledEstimates(
        m=m, pooled=pooled_rows(terms, estimates, variances, df, request.confidence)
    )
