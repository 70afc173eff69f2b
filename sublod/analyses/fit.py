"""The `fit` job: a linear model by maximum likelihood, with any of its variables censored."""

from collections.abc import Iterator

import numpy as np

from sublod.analyses.normality import not_normal
from sublod.analyses.provenance import provenance
from sublod.analyses.selection import select_fit
from sublod.analyses.shortcuts import compare
from sublod.analyses.stages import Done, Runner
from sublod.errors import InputError
from sublod.schemas.common import Notice
from sublod.schemas.jobs import FitOptions
from sublod.schemas.likelihood import FitResult, FitRow, PredictorModel
from sublod.stats.likelihood.calibration import Calibration
from sublod.stats.likelihood.linear import Equation, LinearFit
from sublod.stats.pooling.rubin import t_inference
from sublod.tables.table import Table

_FEW_DETECTS = 100  # under this many, the likelihood is too skewed for Wald intervals


class Fit(Runner):
    def __init__(self, options: FitOptions, table: Table) -> None:
        self.options, self.table = options, table
        self.formula, self.model = select_fit(options, table)
        self.terms = [*self.model.covariates.names, *self.model.names]

    def start(self) -> Done:
        options, model = self.options, self.model
        rng = np.random.default_rng(options.seed)
        fit = LinearFit(
            model.covariates.values, model.lower, model.upper, rng, model.through_origin
        )
        if fit.best.covariance is None:
            raise InputError("not_identified", self._flat(fit), field="formula")
        intervals = options.intervals
        if intervals == "auto":
            detects = (model.lower == model.upper).sum(axis=1).min()
            intervals = "profile" if detects < _FEW_DETECTS and fit.best.converged else "wald"
        rows = {row.term: row for row in self._rows(fit.response)}
        names = model.coefficients
        if intervals == "profile":
            for name in names:
                self._profile(rows[name], fit)

        values = [replicate.value for replicate in fit.best.replicates]
        result = FitResult(
            formula=options.formula,
            n=self.table.n_rows,
            levels=model.covariates.levels,
            coefficients=[rows[name] for name in names],
            sigma=fit.response.sigma,
            intervals=intervals,
            predictor_model=list(self._predictors(fit)),
            log_likelihood=fit.log_likelihood,
            log_likelihood_error=float(np.std(values, ddof=1)) if values else 0.0,
            aic=2 * fit.n_parameters - 2 * fit.log_likelihood,
            converged=fit.best.converged,
            likelihood="quasi_monte_carlo" if fit.likelihood.simulated else "exact",
            comparison=compare(self.formula, self.table, options.confidence),
            notices=[*self.table.notices, *self._notices(fit)],
            provenance=provenance(
                options, self.table, intervals=intervals, points=len(fit.likelihood.points)
            ),
        )
        return Done.of(result)

    def _calibration(self, width: int) -> Calibration:
        """For the equation with `width` terms. A row in which its variable is missing is no row."""
        model = self.model
        variable = width - len(model.covariates.names)
        present = np.isfinite(model.lower[variable]) | np.isfinite(model.upper[variable])
        is_response = variable == len(model.names) - 1
        return Calibration(int(present.sum()), width - (is_response and model.through_origin))

    def _rows(self, equation: Equation) -> list[FitRow]:
        estimates, errors = equation.coefficients, equation.std_errors.clip(min=1e-300)
        small = self._calibration(len(estimates))
        inference = t_inference(
            estimates, errors * small.widening, small.df, self.options.confidence
        )
        table = np.stack([estimates, errors, *inference, equation.numerical_errors], axis=1)
        return [
            FitRow.model_validate(dict(zip(FitRow.model_fields, [term, *row], strict=True)))
            for term, row in zip(self.terms, table.tolist(), strict=False)
        ]

    def _profile(self, row: FitRow, fit: LinearFit) -> None:
        """The interval and the p-value both come from the likelihood ratio, so they agree."""
        k, small = self.terms.index(row.term), self._calibration(len(self.terms) - 1)
        row.ci_low, row.ci_high = fit.profile_interval(
            k, small.critical_root(self.options.confidence)
        )
        row.p_value = small.p_value(fit.signed_root(k, 0.0))

    def _predictors(self, fit: LinearFit) -> Iterator[PredictorModel]:
        for index, name in enumerate(self.model.names[:-1]):
            own = fit.equation(index)
            yield PredictorModel(predictor=name, coefficients=self._rows(own), sigma=own.sigma)

    def _flat(self, fit: LinearFit) -> str:
        variable, column = fit.flattest()
        name, term = self.model.names[variable], self.terms[column]
        what = f"the spread of {name}" if term == name else f"how {name} depends on {term}"
        return (
            f"{self.options.formula}: the data do not identify {what}. Two terms may be copies, "
            "fit each other exactly, or never be known in the same rows."
        )

    def _notices(self, fit: LinearFit) -> Iterator[Notice]:
        model = self.model
        bounds = zip(model.names, model.lower, model.upper, strict=True)
        yield from not_normal(model.covariates.values, bounds)
        if not fit.best.converged:
            message = "The search ended short of a maximum. Do not report these estimates."
            yield Notice(code="not_converged", message=message)
