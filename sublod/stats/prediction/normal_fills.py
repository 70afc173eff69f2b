"""Model-based fills: each unknown cell's mean under a multivariate normal, given its row."""

from dataclasses import dataclass

import numpy as np
from sklearn.covariance import ledoit_wolf_shrinkage

from sublod.stats.arrays import Floats
from sublod.stats.normal import truncated_moments
from sublod.stats.samples import Covariates

_STEPS = 12
_PASSES = 8
_LEAST_SHRINKAGE = 0.02


@dataclass(frozen=True)
class NormalFills:
    mean: Floats  # (q,)
    precision: Floats  # (q, q)

    def fill(self, x: Covariates) -> Floats:
        values = x.at_limit.copy()
        for _ in range(_PASSES):
            self.improve(x, values)
        return values

    def improve(self, x: Covariates, values: Floats) -> Floats:
        """Move each fill to its mean given the others. Returns each column's summed variance."""
        variances = np.zeros(len(self.mean))
        for j in np.flatnonzero(x.unknown.any(axis=0)):
            rows, sd = np.flatnonzero(x.unknown[:, j]), self.precision[j, j] ** -0.5
            pull = ((values[rows] - self.mean) * self.precision[j]).sum(axis=1)
            centre = values[rows, j] - pull * sd**2
            ends = ((end[rows, j] - centre) / sd for end in (x.lower, x.upper))
            mean, variance = truncated_moments(*ends)
            values[rows, j], variances[j] = centre + sd * mean, sd**2 * variance.sum()
        return variances


def fit_normal_fills(x: Covariates) -> NormalFills:
    """Mean-field EM, with the correlations shrunk by Ledoit and Wolf's rule."""
    values, variances = x.at_limit.copy(), 0.3 * x.unknown.sum(axis=0)
    shrinkage = max(_LEAST_SHRINKAGE, ledoit_wolf_shrinkage(values / (values.std(axis=0) + 1e-6)))
    for _ in range(_STEPS):
        covariance = np.atleast_2d(np.cov(values.T))
        diagonal = shrinkage * covariance.diagonal() + variances / len(values) + 1e-6
        precision = np.linalg.inv((1 - shrinkage) * covariance + np.diag(diagonal))
        model = NormalFills(values.mean(axis=0), precision)
        variances = model.improve(x, values)
    return model
