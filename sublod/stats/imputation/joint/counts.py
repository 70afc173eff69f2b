"""The model of an outcome that is binary, a count or an event time.

All three have the log likelihood y eta - trials log(1 + kappa exp(eta)) in a row's predictor eta:

| outcome | trials | kappa |
| binary | 1 | 1 |
| count | y + 1 / kappa | drawn: a negative binomial, lest overdispersion bend the fills |
| event | the cumulative baseline hazard / kappa | next to nothing, which leaves Cox's likelihood |
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln

from sublod.stats.arrays import Bools, Floats, Ints
from sublod.stats.imputation.intercepts import draw_variance
from sublod.stats.imputation.joint.layer import draw_ridge, first_ridge
from sublod.stats.imputation.setting import Outcome
from sublod.stats.kernel import kernel, scalar_kernel
from sublod.stats.linalg import (
    add_weighted_gram,
    assign,
    cholesky,
    combine,
    dot,
    draw_normal,
    log_proposal,
    moved,
    solve_lower,
    solve_upper,
)
from sublod.stats.normal import draw_normals
from sublod.stats.regression.cox import RiskSets

_FIRST_STEPS = 25
_ROWS_OF_STEPS, _MOST_STEPS = 600, 8
_KAPPA_RANGE = 1e-3, 20.0  # the lower end is over the mean count: a Poisson in all but name


class Likelihood(NamedTuple):
    y: Floats  # (n,), or empty where the outcome is gaussian
    trials: Floats
    kappa: float
    predictor: Floats


@scalar_kernel
def log_likelihood(y: float, trials: float, kappa: float, predictor: float) -> float:
    return y * predictor - trials * math.log1p(kappa * math.exp(min(predictor, 600.0)))


@kernel
def expand_rows(rows: Likelihood, predictor: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row's log likelihood, its slope, and minus its curvature."""
    values, slopes, weights = np.empty(len(predictor)), np.empty(len(predictor)), predictor.copy()
    for i in range(len(predictor)):
        odds = rows.kappa * math.exp(min(predictor[i], 600.0))
        mean = rows.trials[i] * odds / (1 + odds)
        values[i] = rows.y[i] * predictor[i] - rows.trials[i] * math.log1p(odds)
        slopes[i], weights[i] = rows.y[i] - mean, mean / (1 + odds)
    return values, slopes, weights


@kernel
def _expand(
    x: Floats, beta: Floats, ridge: Floats, rows: Likelihood, predictor: Floats
) -> tuple[float, Floats, Floats]:
    """The log posterior, Newton's step, and the root of the information."""
    values, slopes, weights = expand_rows(rows, predictor)
    information, gradient, total = np.zeros((len(beta), len(beta))), np.empty(len(beta)), 0.0
    add_weighted_gram(information, x, weights, len(beta))
    for k in range(len(beta)):
        information[k, k] += ridge[k]
        gradient[k] = dot(x[k], slopes) - ridge[k] * beta[k]
        total -= ridge[k] * beta[k] ** 2 / 2
    for value in values:
        total += value
    root = cholesky(information)
    return total, solve_upper(root, solve_lower(root, gradient)), root


@kernel
def _step(
    x: Floats,
    beta: Floats,
    ridge: Floats,
    rows: Likelihood,
    settled: bool,
    rng: np.random.Generator,
) -> None:
    """A Metropolis-Hastings step along Newton's, in place. A third of them go only part of the way.

    Until the chain has `settled`, any step uphill is taken.
    """
    pull = min(3 * rng.random(), 1.0) ** 2
    spread = math.sqrt(1 - (1 - pull) ** 2) + 1e-9
    here, step, root = _expand(x, beta, ridge, rows, rows.predictor)
    centre = moved(beta, step, pull)
    proposal = moved(centre, solve_upper(root, draw_normals(len(beta), rng)), spread)
    predictor = moved(rows.predictor, combine(x, moved(proposal, beta, -1.0)), 1.0)
    there, step, its_root = _expand(x, proposal, ridge, rows, predictor)
    odds = log_proposal(beta, moved(proposal, step, pull), its_root, spread)
    odds -= log_proposal(proposal, centre, root, spread)
    if there - here + odds > -rng.standard_exponential() or (there > here and not settled):
        assign(beta, proposal)
        assign(rows.predictor, predictor)


@kernel
def _draw_coefficients(
    x: Floats,
    beta: Floats,
    ridge: Floats,
    free: Bools,
    rows: Likelihood,
    settled: bool,
    rng: np.random.Generator,
) -> None:
    """With their priors. Few rows give a skewed posterior, which takes more steps."""
    squares = np.empty(len(beta))
    for _ in range(min(1 + _ROWS_OF_STEPS // x.shape[1], _MOST_STEPS)):
        _step(x, beta, ridge, rows, settled, rng)
        for k in range(len(beta)):
            squares[k] = beta[k] ** 2
        draw_ridge(ridge, free, squares, 1, rng)


class CountModel:
    """`x` (k, n) starts with the intercept, and is a view that changes."""

    def __init__(self, outcome: Outcome, x: Floats, free: Bools, fixed: Ints) -> None:
        """`fixed` are the rows of `x` that never change."""
        self._outcome, self._x, self._free = outcome, x, free
        self.y, self.beta, self._ridge = outcome.counts.copy(), np.zeros(len(x)), first_ridge(free)
        self._kappa = np.array(
            [{"binomial": 1, "poisson": 0.1, "cox": 1e-30}[outcome.family]], float
        )
        self._risk = outcome.follow_up and RiskSets(outcome.follow_up, self.y)
        self._trials, self._predictor = np.ones(len(self.y)), np.zeros(len(self.y))
        self._intercepts = [np.zeros(len(groups)) for groups in outcome.groups]
        self._variances = np.full(len(outcome.groups), 0.3)
        self._between = [fixed[g.within_share(x[fixed]) < 1e-12] for g in outcome.groups]
        self.state = [
            self.y,
            self.beta,
            self._ridge,
            self._kappa,
            self._variances,
            *self._intercepts,
        ]

    @property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.y, self._trials, float(self._kappa[0]), self._predictor)

    def update(self) -> None:
        """After `x` has changed."""
        self._predictor = self.beta @ self._x
        for groups, intercepts in zip(self._outcome.groups, self._intercepts, strict=True):
            self._predictor += intercepts[groups.codes]

    def start(self, rng: np.random.Generator) -> None:
        self.beta[0] = np.log(self.y.mean() + 1e-3)
        for _ in range(_FIRST_STEPS):
            self.draw(False, rng)

    def draw(self, settled: bool, rng: np.random.Generator) -> None:
        self.update()
        if self._risk:  # a gamma process with no prior weight; its scale and the intercept are one
            self.beta[0] -= (level := self._predictor.mean())
            self._predictor -= level
            totals = self._risk.sums(np.exp(self._predictor.clip(max=300))).clip(min=1e-300)
            hazards = rng.standard_exponential((1, len(totals))) / totals
            self._trials = self._risk.exposure(hazards)[0] / self._kappa
        elif self._outcome.family == "poisson":
            self._draw_kappa(rng)
        _draw_coefficients(
            self._x, self.beta, self._ridge, self._free, self.likelihood, settled, rng
        )
        for index in range(len(self._intercepts)):
            self._draw_intercepts(index, rng)

    def _draw_kappa(self, rng: np.random.Generator) -> None:
        """A Metropolis step, under a prior that is flat in the log."""
        now = float(self._kappa[0])
        proposal = now * math.exp(rng.standard_normal() * 3 * 0.03 ** rng.random())
        if _KAPPA_RANGE[0] / (1 + self.y.mean()) < proposal < _KAPPA_RANGE[1]:
            size, mean = 1 / np.array([[now], [proposal]]), np.exp(self._predictor.clip(max=600))
            each = gammaln(self.y + size) - gammaln(size) - self.y * np.log(size)
            here, there = (each - (self.y + size) * np.log1p(mean / size)).sum(axis=1)
            self._kappa[0] = proposal if there - here > -rng.standard_exponential() else now
        self._trials = self.y + 1 / self._kappa

    def _draw_intercepts(self, index: int, rng: np.random.Generator) -> None:
        """Newton's proposal for each group. Then all shift against the terms that they resemble."""
        groups, now, variance = (
            self._outcome.groups[index],
            self._intercepts[index],
            self._variances[index],
        )

        def expand(at: Floats) -> tuple[Floats, Floats, Floats]:
            predictor = self._predictor + (at - now)[groups.codes]
            value, slope, weight = groups.sums(np.array(expand_rows(self.likelihood, predictor)))
            precision = weight + 1 / variance
            step = (slope - at / variance) / precision
            return (
                value - at**2 / variance / 2,
                at + pull * step.clip(-1, 1),
                precision / (pull * (2 - pull)),
            )

        pull = rng.uniform(0.1, 2, len(now)).clip(max=1)
        here, centre, precision = expand(now)
        proposal = centre + (noise := rng.standard_normal(len(now))) / np.sqrt(precision)
        there, back, its_precision = expand(proposal)
        odds = np.log(its_precision / precision) - its_precision * (now - back) ** 2 + noise**2
        np.copyto(
            now, proposal, where=there - here + odds / 2 > -rng.standard_exponential(len(now))
        )

        terms = self._between[index]
        x, ridge = groups.sums(self._x[terms]) / groups.sizes, self._ridge[terms]
        gradient = x @ now / variance - ridge * self.beta[terms]
        shift = draw_normal(x @ x.T / variance + np.diag(ridge), gradient, rng)
        self.beta[terms] += shift
        now -= shift @ x
        self._variances[index] = draw_variance(now, variance, rng)
        self.update()

    def simulate(self, rows: Ints, rng: np.random.Generator) -> Floats:
        """New binary outcomes or counts."""
        predictor, kappa = self._predictor[rows].clip(max=30), self._kappa[0]
        if self._outcome.family == "binomial":
            return rng.binomial(1, expit(predictor), len(rows)).astype(np.float64)
        mean = np.exp(predictor) * kappa * rng.standard_gamma(1 / kappa, len(rows))
        return rng.poisson(mean, len(rows)).astype(np.float64)

    def set(self, rows: Ints, y: Floats) -> None:
        if self._outcome.family == "poisson":
            self._trials[rows] += y - self.y[rows]
        self.y[rows] = y
