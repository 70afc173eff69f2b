"""Regression by normal mixtures of covariates and response, averaged over random starts.

Where rows that look alike have quite different responses, as rows with one detect can, this
weighs the possibilities. Trees and kernels would follow whichever row happens to be nearest.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from sublod.stats.arrays import Floats

_STARTS = 20
_STEPS = 8
_MOST_ROWS = 3000  # for one start
_PRIOR_ROWS = 2.0  # the weight of the pooled variance in a component's own
_LEAST_VARIANCE = 4e-4  # in working units
_TEMPERATURE = 2.0  # independent columns count shared evidence more than once


@dataclass(frozen=True)
class Mixture:
    """Columns are independent within a component."""

    log_weights: Floats  # (components,)
    means: Floats  # (components, features)
    variances: Floats  # (components, features)
    responses: Floats  # (components, d)

    def predict(self, x: Floats) -> Floats:
        # Not BLAS, whose rounding depends on how many rows there are.
        fit = np.einsum("nf,cf->nc", _powers(x), _coefficients(self.means, self.variances))
        shares = softmax(self.log_weights + fit / _TEMPERATURE, axis=1)
        predicted: Floats = np.einsum("nc,dc->nd", shares, np.ascontiguousarray(self.responses.T))
        return predicted


@dataclass(frozen=True)
class Mixtures:
    starts: list[Mixture]

    def predict(self, x: Floats) -> Floats:
        return np.asarray(sum(each.predict(x) for each in self.starts) / len(self.starts))


def fit_mixtures(x: Floats, y: Floats, rng: np.random.Generator) -> Mixtures:
    samples = (rng.permutation(len(x))[:_MOST_ROWS] for _ in range(_STARTS))
    return Mixtures([_fit_mixture(x[rows], y[rows]) for rows in samples])


def _fit_mixture(x: Floats, y: Floats) -> Mixture:
    """A few steps of EM, with the first rows as centres."""
    rows, features = np.hstack([x, y]), x.shape[1]
    distances = cdist(rows, rows[: round(min(2.5 * len(x) ** 0.5, len(x) / 4))])
    shares, powers = softmax(-1e6 * distances, axis=1), _powers(rows)
    for _ in range(_STEPS):
        counts = shares.sum(axis=0)[:, None] + 1e-9
        means = shares.T @ rows / counts
        squares = (shares.T @ rows**2 - counts * means**2).clip(min=0)
        pooled = _PRIOR_ROWS * squares.sum(axis=0) / len(x)
        variances = (squares + pooled) / (counts + _PRIOR_ROWS) + _LEAST_VARIANCE
        shares = softmax(np.log(counts.T) + powers @ _coefficients(means, variances).T, axis=1)
    own = np.s_[:, :features]
    return Mixture(np.log(counts[:, 0]), means[own], variances[own], means[:, features:])


def _powers(x: Floats) -> Floats:
    return np.hstack([np.ones((len(x), 1)), x, x**2])


def _coefficients(means: Floats, variances: Floats) -> Floats:
    """Of each component's log density, as a polynomial in `_powers`."""
    constant = -0.5 * (np.log(variances) + means**2 / variances).sum(axis=1, keepdims=True)
    return np.hstack([constant, means / variances, -0.5 / variances])
