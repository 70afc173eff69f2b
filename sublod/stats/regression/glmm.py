"""Logistic and Poisson regression with a random intercept, by adaptive Gauss-Hermite quadrature.

Laplace's approximation, which is one node, understates the variance where groups are small.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import logsumexp

from sublod.stats.arrays import Floats
from sublod.stats.errors import ModelError
from sublod.stats.formula.design import Design
from sublod.stats.groups import Groups
from sublod.stats.regression.fits import (
    Family,
    Fits,
    fits_in_basis,
    require_estimable,
    response_values,
)
from sublod.stats.regression.glm import mean_and_variance, reweight

_NODES, _WEIGHTS = (part[:, None] for part in hermegauss(25))
_MAX_STEPS = 60
_LARGEST_SD = 15.0


@dataclass
class _Likelihood:
    """Of one imputation. The parameters are the coefficients, then the intercepts' SD."""

    q: Floats  # (k, n)
    y: Floats
    offset: Floats
    groups: Groups
    family: Family
    modes: Floats  # (groups,) of the standardised intercepts; each search starts at the last

    def _nodes(self, fixed: Floats, sd: float) -> tuple[Floats, Floats]:
        """Standardised intercepts (nodes, groups) around their modes, and their log weights."""
        for _ in range(_MAX_STEPS):
            mean, weight = mean_and_variance(
                fixed + sd * self.modes[self.groups.codes], self.family
            )
            curvature = 1 + sd**2 * self.groups.sums(weight)
            step = (sd * self.groups.sums(self.y - mean) - self.modes) / curvature
            self.modes += step / np.abs(sd * step).clip(min=1)
            if np.abs(step).max() < 1e-6:
                break
        nodes = self.modes + _NODES / np.sqrt(curvature)
        return nodes, np.log(_WEIGHTS) + (_NODES**2 - nodes**2 - np.log(curvature)) / 2

    def expand(self, parameters: Floats) -> tuple[float, Floats, Floats]:
        """The log likelihood, its gradient, and its information by Louis's formula."""
        fixed, codes, sums = (
            parameters[:-1] @ self.q + self.offset,
            self.groups.codes,
            self.groups.sums,
        )
        nodes, logs = self._nodes(fixed, parameters[-1])
        predictor = (fixed + parameters[-1] * nodes[:, codes]).clip(max=200)
        mean, weight = mean_and_variance(predictor, self.family)
        cumulant = np.logaddexp(0, predictor) if self.family == "binomial" else mean
        logs += sums(self.y * predictor - cumulant)
        totals = logsumexp(logs, axis=0)
        shares, residuals = np.exp(logs - totals), self.y - mean

        scores = np.stack([*(sums(residuals * x) for x in self.q), sums(residuals) * nodes])
        expected = (scores * shares).sum(axis=1, keepdims=True)
        spread = ((scores - expected) * np.sqrt(shares)).reshape(len(scores), -1)
        weight *= shares[:, codes]
        across = (self.q @ (weight * nodes[:, codes]).sum(axis=0))[:, None]
        own = (sums(weight) * nodes**2).sum(keepdims=True)
        complete = np.block([[(self.q * weight.sum(axis=0)) @ self.q.T, across], [across.T, own]])
        return float(totals.sum()), expected.sum(axis=(1, 2)), complete - spread @ spread.T


def fit_glmm(design: Design, family: Family) -> Fits:
    y, back = response_values(design, family), require_estimable(design)
    q, groups = back.mT @ design.x, Groups(design.groups[0])
    starts = reweight(design, q.mT, back, y, family)[0][..., 0]
    m, (_, k, n) = len(starts), q.shape
    at, modes, fits = np.append(starts[0], 0.7), np.zeros(len(groups)), []
    for index in range(m):
        x, counts, offset = (part[index % len(part)] for part in (q, y, design.offset))
        at[:-1] += starts[index] - starts[max(index - 1, 0)]
        fits.append(_maximise(_Likelihood(x, counts, offset, groups, family, modes), at))
        at = np.append(fits[-1][0][:-1], max(abs(fits[-1][0][-1]), 0.2))
    parameters, covariances = (np.stack(part) for part in zip(*fits, strict=True))
    # A term that is constant within the groups has only the groups to go by.
    between = groups.within_share(design.x[0]) < 1e-12
    df = np.where(between, max(len(groups) - between.sum(), 1), n - k)
    variances = parameters[:, -1:] ** 2
    return fits_in_basis(back, parameters[:, :-1, None], covariances[:, :-1, :-1], df, variances)


def _maximise(likelihood: _Likelihood, at: Floats) -> tuple[Floats, Floats]:
    best, step = -np.inf, np.zeros(len(at))
    for _ in range(_MAX_STEPS):
        value, gradient, information = likelihood.expand(at + step)
        if value < best - 1e-3:  # the nodes move with the parameters, and the value a little too
            step /= 2
            continue
        unit = np.abs(information.diagonal()).clip(min=1e-300) ** -0.5
        scales, axes = np.linalg.eigh(information * unit * unit[:, None])
        covariance = (axes / np.abs(scales).clip(min=1e-12)) @ axes.T * unit * unit[:, None]
        at, step, best = at + step, covariance @ gradient, value
        if step @ gradient < 1e-10:
            return at + step, covariance
        step /= max(1, abs(step[-1]) / 0.5, np.abs(step[:-1] @ likelihood.q).max() / 3)
        if abs(at[-1]) > _LARGEST_SD:
            break
    raise ModelError(
        "The random intercepts' variance has no finite estimate: the outcome hardly varies within "
        "a group. Analyse one row for each group."
    )
