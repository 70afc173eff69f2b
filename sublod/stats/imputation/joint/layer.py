"""A layer: a multivariate regression of some columns' scores on what comes before them."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from sublod.stats.arrays import Bools, Floats, Ints
from sublod.stats.imputation.joint import covariance
from sublod.stats.imputation.joint.cells import Columns
from sublod.stats.kernel import kernel

_WEAK_SD = 2.5  # of a coefficient, in residual SDs per SD of the predictor
_FLAT = 1e-4
_PRIOR_DF = 4.0  # of the Student t prior of each predictor's coefficients


def first_ridge(free: Bools) -> Floats:
    """The prior precisions of coefficients, of which the first is an intercept's."""
    return np.append(_FLAT, np.where(free, _WEAK_SD**-2, 1.0)[1:])


@kernel
def draw_ridge(
    ridge: Floats, free: Bools, squares: Floats, count: int, rng: np.random.Generator
) -> None:
    """Each predictor has `count` coefficients, whose squares sum to its entry of `squares`.

    Those of the `free` predictors have a weak prior, and the others a scale that is learned.
    """
    shape, rate, half = 1.0, 1.0, _PRIOR_DF / 2
    for k in range(1, len(ridge)):
        if not free[k]:
            shape, rate = shape + half, rate + half * ridge[k]
    variance = rng.standard_gamma(shape) / rate
    for k in range(1, len(ridge)):
        rate = half * (_WEAK_SD**2 if free[k] else variance) + squares[k] / 2
        ridge[k] = rng.standard_gamma(half + count / 2) / rate


class Regression:
    """Of `z` (p, n) on `predictors` (k, n), which start with the intercept. Both are views that
    change. The covariance's prior is weak, unless the regression `shrinks`."""

    band: Floats  # of the precision matrix
    whitening: Floats
    pulls: Floats  # (k, p) the coefficients times the precision matrix
    coefficients: Floats  # (k, p)
    residuals: Floats  # (p, n)

    def __init__(
        self, predictors: Floats, free: Bools, z: Floats, ends: Ints, shrinks: bool
    ) -> None:
        self.predictors, self.free, self.z = predictors, free, z
        self.ends, self.shrinks = ends, shrinks
        self._width = int(np.diff(ends, prepend=0).max())
        used = float(free.sum()) - (not predictors[0].any())
        self._rows = max(predictors.shape[1] - used, predictors.shape[1] / 2)
        self.prior = np.array([5.0, 1.0] if shrinks else [1.0, 1e-3])
        self.ridge = first_ridge(free)
        self.state = [self.prior, self.ridge]

    def _targets(self) -> Floats:
        return self.z

    def draw(self, weights: Floats, rng: np.random.Generator) -> None:
        """The parameters, from their conjugate posterior."""
        x, z, ends = self.predictors, self._targets(), self.ends
        weighted = x * weights
        gram = weighted @ x.T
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
        self.update()
        if len(x) > 1:
            squares = (self.pulls * self.coefficients).sum(axis=1)
            draw_ridge(self.ridge, self.free, squares, len(z), rng)

    def update(self) -> None:
        """The residuals, after the predictors or the targets have changed."""
        self.residuals = self.coefficients.T @ self.predictors
        np.subtract(self._targets(), self.residuals, out=self.residuals)

    def move_coefficients(self, change: Floats) -> None:
        """Those of the first predictors."""
        self.coefficients[: len(change)] += change
        self.pulls = covariance.times_band(self.coefficients, self.band, self.ends)
        self.residuals -= change.T @ self.predictors[: len(change)]

    def evidence_for(self, predictors: slice | Ints) -> tuple[Floats, Floats]:
        """The gradient (k, n) and the curvature of a row's log likelihood in some predictors."""
        pulls = self.pulls[predictors]
        return pulls @ self.residuals, pulls @ self.coefficients[predictors].T


class Layer(Regression):
    """Of measurements, less their groups' effects."""

    def __init__(
        self,
        predictors: Floats,
        free: Bools,
        columns: Columns,
        ends: Ints,
        shrinks: bool,
        grouped: bool,
    ) -> None:
        super().__init__(predictors, free, columns.z, ends, shrinks)
        self.columns, self.offsets = columns, np.zeros(columns.z.shape if grouped else 0)
        self.state += [columns.thetas, self.offsets]

    def _targets(self) -> Floats:
        return self.z - self.offsets if self.offsets.size else self.z
