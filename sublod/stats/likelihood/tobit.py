"""Tobit regression with per-cell bounds, in Olsen's (1978) parametrisation.

For y = x'beta + sigma e the parameters are theta = (-beta / sigma, 1 / sigma), so that
e = theta . (x, y). The log-likelihood is concave in theta, and close to a quadratic.
"""

import math
from typing import NamedTuple

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.kernel import kernel, scalar_kernel
from sublod.stats.linalg import (
    add_weighted_gram,
    cholesky,
    combine,
    dot,
    moved,
    solve_lower,
    solve_upper,
    symmetric_times,
)
from sublod.stats.normal import density_over_mass, log_mass

_MAX_STEPS = 60


class Tobit(NamedTuple):
    """A regression of the last of k variables on the others, with c censored rows.

    Detected rows enter only through `gram`. It sums over all rows, with any stand-in for the
    censored values, because a sampler has that at hand; the stand-ins cancel out.
    """

    gram: Floats  # (k, k) cross-products, plus the prior precisions on the diagonal
    censored: Floats  # (k, c) the censored rows, stand-ins included
    lower: Floats  # (c,)
    upper: Floats  # (c,)
    power: float  # of 1 / sigma: the number of detected rows, plus the prior's share


@kernel
def log_posterior(tobit: Tobit, theta: Floats) -> float:
    """The log-likelihood plus the log-prior, without the factors of 2 pi."""
    tau = theta[-1]
    if not tau > 0:
        return -math.inf
    shift, stand_ins = combine(tobit.censored, theta[:-1]), tobit.censored[-1]
    total = tobit.power * math.log(tau) - 0.5 * dot(theta, symmetric_times(tobit.gram, theta))
    for i in range(len(shift)):
        mass = log_mass(tau * tobit.lower[i] + shift[i], tau * tobit.upper[i] + shift[i])
        total += mass + 0.5 * (tau * stand_ins[i] + shift[i]) ** 2
    return total


@scalar_kernel
def _cell_terms(
    lower: float, upper: float, tau: float, shift: float
) -> tuple[float, float, float, float, float, float]:
    """One cell's log-probability, its slopes in (shift, tau), and minus its three curvatures."""
    a, b = tau * lower + shift, tau * upper + shift
    value = log_mass(a, b)
    at_a = at_b = 0.0
    if math.isinf(a):
        a = lower = 0.0
    else:
        at_a = density_over_mass(a, value)
    if math.isinf(b):
        b = upper = 0.0
    else:
        at_b = density_over_mass(b, value)
    by_shift, by_tau = at_b - at_a, upper * at_b - lower * at_a
    return (
        value,
        by_shift,
        by_tau,
        by_shift * by_shift + b * at_b - a * at_a,
        by_shift * by_tau + b * at_b * upper - a * at_a * lower,
        by_tau * by_tau + b * at_b * upper * upper - a * at_a * lower * lower,
    )


@kernel
def expand(tobit: Tobit, theta: Floats) -> tuple[float, Floats, Floats]:
    """`log_posterior` at `theta`, its gradient (k,) and minus its Hessian (k, k)."""
    x, tau, last = tobit.censored, theta[-1], len(theta) - 1
    shift = combine(x, theta[:-1])
    pull = symmetric_times(tobit.gram, theta)
    value = tobit.power * math.log(tau) - 0.5 * dot(theta, pull)
    gradient, information = np.empty(len(theta)), tobit.gram.copy()
    slope, bend = tobit.power / tau - pull[last], tobit.power / (tau * tau)

    # Each censored row trades its share of the Gram matrix for the terms of its interval.
    score, weight, cross = np.empty(len(shift)), np.empty(len(shift)), np.empty(len(shift))
    for i in range(len(shift)):
        terms = _cell_terms(tobit.lower[i], tobit.upper[i], tau, shift[i])
        stand_in = x[last, i]
        residual = tau * stand_in + shift[i]
        value += terms[0] + 0.5 * residual * residual
        score[i] = terms[1] + residual
        slope += terms[2] + residual * stand_in
        weight[i] = terms[3] - 1
        cross[i] = terms[4] - stand_in
        bend += terms[5] - stand_in * stand_in
    gradient[last] = slope
    information[last, last] += bend
    add_weighted_gram(information, x, weight, last)
    for k in range(last):
        gradient[k] = dot(x[k], score) - pull[k]
        information[last, k] += dot(x[k], cross)
    return value, gradient, information


@kernel
def find_mode(tobit: Tobit, start: Floats, tolerance: float) -> tuple[Floats, Floats]:
    """Newton's method: the mode, and the Cholesky factor of the information before the last step.

    It stops after a step whose squared length, in standard errors, is under `tolerance`.
    """
    theta, step, root = start, start, tobit.gram
    best, length = -math.inf, 0.0
    for _ in range(_MAX_STEPS):
        trial = moved(theta, step, length)
        value, gradient, information = expand(tobit, trial)
        if length > 0 and not value >= best:
            length /= 2
            continue
        theta, best, root = trial, value, cholesky(information)
        whitened = solve_lower(root, gradient)
        step = solve_upper(root, whitened)
        length = 1 / max(1.0, -2 * step[-1] / theta[-1])  # sigma at most doubles, so stays positive
        if dot(whitened, whitened) < tolerance:
            return moved(theta, step, length), root
    return theta, root
