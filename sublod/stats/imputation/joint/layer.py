"""A layer: a multivariate regression of some columns' scores on what comes before them."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from sublod.stats.arrays import Bools, Floats, Ints
from sublod.stats.imputation.joint import covariance
from sublod.stats.imputation.joint.cells import Columns

_WEAK_SD = 2.5  # of a coefficient, in residual SDs per SD of the predictor
_PRIOR_DF = 4.0  # of the Student t prior of each predictor's coefficients


class Layer:
    """`predictors` (k, n) starts with the intercept. It and `columns.z` are views that change.

    Coefficients of the `free` predictors have a weak prior, and those of the others a scale that is
    learned. The covariance's prior is weak too, unless the layer `shrinks`.
    """

    band: Floats  # of the precision matrix
    whitening: Floats
    pulls: Floats  # (k, p) the coefficients times the precision matrix
    coefficients: Floats  # (k, p)
    residuals: Floats  # (p, n)

    def __init__(
        self, predictors: Floats, free: Bools, columns: Columns, ends: Ints, shrinks: bool
    ) -> None:
        self.predictors, self.free, self.columns = predictors, free, columns
        self.ends, self.shrinks = ends, shrinks
        self._width = int(np.diff(ends, prepend=0).max())
        self._rows = max(predictors.shape[1] - float(free.sum()), predictors.shape[1] / 2)
        self.prior = np.array([5.0, 1.0] if shrinks else [1.0, 1e-3])
        self.ridge = np.where(free, _WEAK_SD**-2, 1.0)
        self.state = [self.prior, self.ridge]

    def draw(self, weights: Floats, rng: np.random.Generator) -> None:
        """The parameters, from their conjugate posterior."""
        x, z, ends = self.predictors, self.columns.z, self.ends
        weighted = x * weights
        gram = weighted @ x.T
        self.ridge[0] = 1e-4
        gram.flat[:: len(x) + 1] += self.ridge + 1e-9 * len(weights)
        inverse_root = dtrtri(dpotrf(gram, lower=True)[0], lower=True)[0]
        explained = z @ weighted.T @ inverse_root.T

        scatter = covariance.scatter_band(z, weights, explained, ends, self._width)
        if self.shrinks:
            covariance.draw_prior(self.prior, scatter, ends, self._rows, rng)
        self.band, self.whitening, noise = covariance.draw_covariance(
            scatter, ends, self._rows, self.prior, len(x), rng
        )
        self.coefficients = inverse_root.T @ (explained.T + noise)
        self.pulls = covariance.times_band(self.coefficients, self.band, ends)
        self.residuals = self.coefficients.T @ x
        np.subtract(z, self.residuals, out=self.residuals)
        if len(x) > 1:
            self._draw_ridge(rng)

    def _draw_ridge(self, rng: np.random.Generator) -> None:
        shrunk, half = self.ridge[~self.free], _PRIOR_DF / 2
        variance = rng.standard_gamma(1 + half * len(shrunk)) / (1 + half * shrunk.sum())
        rates = half * np.where(self.free, _WEAK_SD**2, variance)
        rates += (self.pulls * self.coefficients).sum(axis=1) / 2
        self.ridge[:] = rng.standard_gamma(half + len(self.band) / 2, len(rates)) / rates

    def evidence_for(self, predictors: slice) -> tuple[Floats, Floats]:
        """The gradient (k, n) and the curvature of a row's log likelihood in some predictors."""
        pulls = self.pulls[predictors]
        return pulls @ self.residuals, pulls @ self.coefficients[predictors].T
