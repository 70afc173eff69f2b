"""An analysis of all imputations: the fits, their pooling, and the rows of the result."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from sublod.analyses.formulas import formula_data
from sublod.schemas.common import Notice
from sublod.schemas.jobs import Analysis
from sublod.schemas.pooling import Estimates, PooledEstimates
from sublod.schemas.results import AnalysisResult, BareRow, FactorTest, MeanRow, PooledRow, Row
from sublod.stats.arrays import Floats
from sublod.stats.errors import ModelError
from sublod.stats.formula.design import Design, build_design
from sublod.stats.formula.terms import Formula
from sublod.stats.pooling.rubin import pool, t_inference
from sublod.stats.pooling.wald import d1_test
from sublod.stats.regression import Fits, fit_regression
from sublod.tables.filled import Imputations
from sublod.tables.table import Table

_CELLS_AT_ONCE = 2_000_000


def analyse(
    analyses: Sequence[Analysis],
    formulas: Sequence[Formula],
    table: Table,
    imputations: Imputations,
    proper: bool = True,
) -> list[AnalysisResult]:
    """An analysis that cannot be fitted gives its reason, and leaves the others alone."""
    pairs = zip(analyses, formulas, strict=True)
    return [_analyse(*pair, table, imputations, proper) for pair in pairs]


def _analyse(
    analysis: Analysis, formula: Formula, table: Table, imputations: Imputations, proper: bool
) -> AnalysisResult:
    result = AnalysisResult(**analysis.model_dump())
    try:
        design, fits = _fit(analysis, formula, table, imputations)
    except ModelError as error:
        return result.model_copy(update={"error": str(error)})
    if not proper:
        return result.model_copy(update=_without_inference(design.names, fits.estimates))
    variances = fits.covariances.diagonal(0, 1, 2)
    result.pooled = pooled_rows(
        design.names, fits.estimates, variances, fits.df, analysis.confidence
    )
    for term in design.factor_terms:
        span = design.spans[term]
        test = d1_test(fits.estimates[:, span], fits.covariances[:, span, span], fits.df)
        result.tests.append(FactorTest(term=":".join(map(str, term)), **vars(test)))

    df = fits.df if analysis.family == "gaussian" else math.inf
    result.per_imputation = fitted_rows(design.names, fits, df, analysis.confidence)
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


def fitted_rows(terms: Sequence[str], fits: Fits, df: float, confidence: float) -> list[list[Row]]:
    errors = np.sqrt(fits.covariances.diagonal(0, 1, 2))
    inference = t_inference(fits.estimates, errors, df, confidence)
    return [
        [
            Row(term=term, estimate=estimate, std_error=se, ci_low=low, ci_high=high, p_value=p)
            for term, (estimate, se, low, high, p) in zip(terms, rows, strict=True)
        ]
        for rows in np.stack([fits.estimates, errors, *inference], axis=2).tolist()
    ]


def _fit(
    analysis: Analysis, formula: Formula, table: Table, imputations: Imputations
) -> tuple[Design, Fits]:
    imputed = [fills for fills in imputations.columns if fills.name in formula.variables]
    m, done, batch, estimates, covariances = imputations.m, 0, 1, [], []
    while done < m:  # the first batch, of one, shows how many fit in memory together
        count = min(batch, m - done) if imputed else m
        draws = {fills.name: fills.draws[done : done + count] for fills in imputed}
        design = build_design(formula, formula_data(formula, table, draws))
        fits, k = fit_regression(design, analysis.family), len(design.names)
        estimates.append(np.broadcast_to(fits.estimates, (count, k)))
        covariances.append(np.broadcast_to(fits.covariances, (count, k, k)))
        done, batch = done + count, max(1, _CELLS_AT_ONCE // (k * table.n_rows))
    return design, Fits(np.concatenate(estimates), np.concatenate(covariances), fits.df)


def failures(results: Sequence[AnalysisResult]) -> Iterator[Notice]:
    for result in results:
        if result.error:
            yield Notice(code="analysis_failed", message=f"{result.formula}: {result.error}")


def pooled_rows(
    terms: Sequence[str], estimates: Floats, variances: Floats, df: float, confidence: float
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
