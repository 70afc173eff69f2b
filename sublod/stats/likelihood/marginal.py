"""One variable on its own: its censored normal fit, and the scale that suits it."""

from dataclasses import dataclass, replace

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.likelihood.tobit import Tobit, find_mode, log_posterior

NARROWEST = 1e-5  # in SDs: a narrower interval is widened, as its probability would lose its digits


@dataclass(frozen=True)
class Marginal:
    """A fit, with the standardised problem that it solves."""

    tobit: Tobit
    theta: Floats
    centre: float
    spread: float
    log_likelihood: float

    def mean_and_sd(self, theta: Floats) -> Floats:
        return np.stack([self.centre - self.spread * theta[0] / theta[1], self.spread / theta[1]])

    @property
    def mean(self) -> float:
        return float(self.mean_and_sd(self.theta)[0])

    @property
    def sd(self) -> float:
        return float(self.spread / self.theta[1])


def fit_marginal(lower: Floats, upper: Floats) -> Marginal:
    """The maximum likelihood normal for values in [lower, upper], each (n,).

    At least two of the finite bounds must differ.
    """
    informative = np.isfinite(lower) | np.isfinite(upper)
    lower, upper = lower[informative], upper[informative]
    ends = np.concatenate([lower[np.isfinite(lower)], upper[np.isfinite(upper)]])
    centre, spread = ends.mean(), ends.std()
    lower, upper = (lower - centre) / spread, (upper - centre) / spread

    detected = lower == upper
    count = int(detected.sum())
    values = np.stack([np.ones(len(lower)), np.where(detected, lower, 0.0)])
    lower, upper = lower[~detected], upper[~detected]
    tobit = Tobit(
        gram=values @ values.T + 1e-9 * np.eye(2),
        censored=np.ascontiguousarray(values[:, ~detected]),
        lower=lower,
        upper=np.maximum(upper, lower + NARROWEST),
        power=float(count),
    )
    theta, _ = find_mode(tobit, np.array([0.0, 1.0]), 1e-10)
    value = log_posterior(tobit, theta) - count * np.log(spread * np.sqrt(2 * np.pi))
    return Marginal(tobit, theta, centre, spread, value)


def fit_lognormal(lower: Floats, upper: Floats) -> Marginal:
    """The fit to the logs, with the likelihood of the values, so that it compares with others."""
    fit = fit_marginal(log_bounds(lower), log_bounds(upper))
    return replace(fit, log_likelihood=fit.log_likelihood - np.log(lower[lower == upper]).sum())


def log_bounds(bounds: Floats) -> Floats:
    """The logs of interval ends. An end at or below zero is no bound on the log scale."""
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(bounds, 0.0))


def evidence_against_log(lower: Floats, upper: Floats) -> float:
    """For positive data: how much higher the censored log-likelihood is without logs."""
    plain = fit_marginal(np.maximum(lower, 0.0), upper)
    return plain.log_likelihood - fit_lognormal(lower, upper).log_likelihood
