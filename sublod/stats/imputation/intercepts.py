"""Draws for a regression with a random intercept."""

import math

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.kernel import kernel
from sublod.stats.linalg import add_weighted_gram, combine, dot, draw_normal

_DF, _SCALE = 2.0, 1.0  # of the half-t prior of the intercepts' SD (Gelman 2006)


@kernel
def draw_both(
    gram: Floats,
    sums: Floats,
    precisions: Floats,
    by_term: Floats,
    by_group: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Coefficients (k,) and intercepts (groups,) together, so that neither holds the other back.

    Their precision matrix has the blocks `gram`, `sums` (k, groups) and a diagonal of `precisions`.
    `by_term` and `by_group` are the gradient of their log density at zero.
    """
    size, rest, pull = len(by_term), gram.copy(), by_term.copy()
    minus, intercepts = np.empty(len(by_group)), np.empty(len(by_group))
    for g in range(len(by_group)):
        minus[g], intercepts[g] = -1 / precisions[g], by_group[g] / precisions[g]
    add_weighted_gram(rest, sums, minus, size)
    for k in range(size):
        pull[k] -= dot(sums[k], intercepts)
    coefficients = draw_normal(rest, pull, rng)
    explained = combine(sums, coefficients)
    for g in range(len(by_group)):
        intercepts[g] += minus[g] * explained[g] + math.sqrt(-minus[g]) * rng.standard_normal()
    return coefficients, intercepts


@kernel
def draw_variance(intercepts: Floats, variance: float, rng: np.random.Generator) -> float:
    """The next after `variance`. The half-t is a mixture of inverse gammas."""
    rate = rng.standard_gamma((_DF + 1) / 2) / (_DF / variance + _SCALE**-2)
    squares = dot(intercepts, intercepts)
    return float((_DF * rate + squares / 2) / rng.standard_gamma((_DF + len(intercepts)) / 2))


@kernel
def draw_stretch(
    variance: float, evidence: float, precision: float, rng: np.random.Generator
) -> float:
    """A factor for all intercepts and their SD, which frees a variance that is stuck near zero.

    The likelihood of a factor c is exp(c evidence - c^2 precision / 2).
    """
    factor = (evidence + math.sqrt(precision) * rng.standard_normal()) / precision
    odds = (_DF * _SCALE**2 + variance) / (_DF * _SCALE**2 + variance * factor**2)
    return factor if rng.random() < odds ** ((_DF + 1) / 2) else 1.0
