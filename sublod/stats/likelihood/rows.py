"""The likelihood of rows with unknown cells, when d variables are jointly normal given covariates.

With z = (covariates, variables), the model is theta z = e, for standard normal e and a theta
(d, size) that is lower triangular in the variables. A row's likelihood is then a normal density of
its known cells, times the probability that the unknown ones lie in their intervals. For two
variables these are the four cases of the literature: density x density, density x CDF twice over,
and a bivariate CDF. A missing cell has the probability 1, and costs nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from sublod.stats.arrays import Floats, Ints
from sublod.stats.kernel import kernel
from sublod.stats.likelihood.box import many_cells, one_cell, two_cells
from sublod.stats.linalg import add_weighted_gram, cholesky, combine, solve_lower, solve_upper

_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


class Rows(NamedTuple):
    """r different rows, sorted into patterns that have the same cells censored and missing."""

    values: Floats  # (size, r) with 0 for unknown cells
    lower: Floats  # (d, r)
    upper: Floats  # (d, r)
    repeats: Floats  # (r,) rows with the same values and limits share one evaluation
    patterns: Ints  # (p, 4) first row, end row, number of censored cells, number of unknown cells
    unknown: Ints  # (p, d) each pattern's unknown variables, the censored ones first


@kernel
def _conditional(theta: Floats, columns: Ints) -> tuple[Floats, Floats, float]:
    """Of the cells `columns` given the rest: the map to their mean, covariance, log |cov| / 2."""
    k, (d, size) = len(columns), theta.shape
    cross, precision = np.zeros((k, size)), np.empty((k, k))
    for a in range(k):
        for j in range(d):
            for c in range(size):
                cross[a, c] += theta[j, columns[a]] * theta[j, c]
        for b in range(k):
            precision[a, b] = cross[a, columns[b]]
    root, covariance, to_mean = cholesky(precision), np.empty((k, k)), np.zeros((k, size))
    half_log_det = 0.0
    for a in range(k):
        unit = np.zeros(k)
        unit[a] = 1.0
        half_log_det -= math.log(root[a, a])
        for b, entry in enumerate(solve_upper(root, solve_lower(root, unit))):
            covariance[a, b] = entry
            for c in range(size):
                to_mean[a, c] -= entry * cross[b, c]
    return to_mean, covariance, half_log_det


@kernel
def _pattern(
    theta: Floats, rows: Rows, p: int, points: Floats, shifts: Floats, gram: Floats
) -> float:
    first, end, s, k = rows.patterns[p]
    d, size = theta.shape
    variables, columns, count = rows.unknown[p], np.empty(k, np.int64), rows.repeats[first:end]
    for u in range(k):
        columns[u] = size - d + variables[u]
    to_mean, covariance, half_log_det = _conditional(theta, columns)

    # The rows with each unknown cell at its conditional mean, where the density is evaluated.
    z, means = np.empty((size, end - first)), np.empty((k, end - first))
    for c in range(size):
        for i in range(end - first):
            z[c, i] = rows.values[c, first + i]
    for u in range(k):
        for i, mean in enumerate(combine(z, to_mean[u])):
            means[u, i] = mean
    for u in range(k):
        for i in range(end - first):
            z[columns[u], i] = means[u, i]
    total = 0.0
    for j in range(d):
        for i, residual in enumerate(combine(z, theta[j])):
            total -= 0.5 * count[i] * residual * residual

    sd, correlation = np.empty(s), np.empty((s, s))
    for u in range(s):
        sd[u] = math.sqrt(covariance[u, u])
        for v in range(u + 1):
            correlation[u, v] = covariance[u, v] / (sd[u] * sd[v])
    a, b, gradient, hessian = np.empty(s), np.empty(s), np.empty(s), np.empty((s, s))
    curvature, n = np.zeros((s, s)), 0.0
    for i in range(end - first):
        for u in range(s):
            a[u] = (rows.lower[variables[u], first + i] - means[u, i]) / sd[u]
            b[u] = (rows.upper[variables[u], first + i] - means[u, i]) / sd[u]
        value = 0.0
        if s == 1:
            value, gradient[0], hessian[0, 0] = one_cell(a[0], b[0])
        elif s == 2:
            value = two_cells(a, b, correlation[1, 0], gradient, hessian)
        elif s > 2:
            value = many_cells(a, b, correlation, points, shifts[first + i], gradient, hessian)
        total, n = total + count[i] * value, n + count[i]
        for u in range(s):
            for v in range(k):
                z[columns[v], i] += covariance[v, u] * gradient[u] / sd[u]
            for v in range(s):
                curvature[u, v] += count[i] * hessian[u, v] / (sd[u] * sd[v])

    # E[z z'] is the product of the expectations, plus the covariance C + C H C inside the box.
    add_weighted_gram(gram, z, count, size)
    for x in range(k):
        for y in range(k):
            if columns[x] >= columns[y]:
                gram[columns[x], columns[y]] += n * covariance[x, y]
                for u in range(s):
                    for v in range(s):
                        inner = covariance[x, u] * curvature[u, v] * covariance[v, y]
                        gram[columns[x], columns[y]] += inner
    return float(total + n * (half_log_det + k * _HALF_LOG_TWO_PI))


@kernel
def joint_likelihood(
    theta: Floats, known_gram: Floats, n: int, rows: Rows, points: Floats, shifts: Floats
) -> tuple[float, Floats, Floats]:
    """The log-likelihood of all `n` rows, its gradient in theta, and the expected Gram matrix.

    Complete rows enter only through `known_gram`. By Fisher's identity, the gradient is that of
    complete data with the expected Gram matrix.
    """
    d, size = theta.shape
    gram, gradient, total = known_gram.copy(), np.zeros((d, size)), 0.0
    for p in range(len(rows.patterns)):
        total += _pattern(theta, rows, p, points, shifts, gram)
    for a in range(size):
        for b in range(a):
            gram[b, a] = gram[a, b]
    for j in range(d):
        total += n * (math.log(theta[j, size - d + j]) - _HALF_LOG_TWO_PI)
        gradient[j, size - d + j] = n / theta[j, size - d + j]
        for a in range(size):
            for b in range(size):
                total -= 0.5 * theta[j, a] * known_gram[a, b] * theta[j, b]
                gradient[j, a] -= gram[a, b] * theta[j, b]
    return total, gradient, gram
