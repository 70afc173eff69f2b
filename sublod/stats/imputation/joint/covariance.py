"""A covariance matrix that is zero between blocks of columns, with an inverse-Wishart prior.

Row j of a band holds row j of such a matrix within j's block. `ends` has each block's end.
"""

import math

import numpy as np

from sublod.stats.arrays import Floats, Ints
from sublod.stats.kernel import kernel, vector_kernel
from sublod.stats.linalg import add_weighted_gram, assign, cholesky, dot, solve_upper
from sublod.stats.normal import draw_normals

_ROWS_AT_ONCE = 512  # that stay in the processor's cache together
_STRENGTH, _STRENGTH_SD, _SCALE_SD = 10.0, 2.0, 4.0  # of the hyperprior, in logs


@kernel
def scatter_band(z: Floats, weights: Floats, explained: Floats, ends: Ints, width: int) -> Floats:
    """The residual sums of squares and products: z W z' less those of `explained` (p, k)."""
    band, start = np.zeros((len(z), width)), 0
    for end in ends:
        add_weighted_gram(band[start:end], z[start:end], weights, end - start)
        for a in range(start, end):
            for b in range(start, a + 1):
                band[a, b - start] -= dot(explained[a], explained[b])
        start = end
    return band


@kernel
def _root(scatter: Floats, start: int, end: int, scale: float) -> Floats:
    matrix = np.zeros((end - start, end - start))
    for a in range(end - start):
        assign(matrix[a], scatter[start + a, : a + 1])
        matrix[a, a] = max(matrix[a, a], 0.0) + scale
    return cholesky(matrix)


@kernel
def _log_evidence(scatter: Floats, ends: Ints, rows: float, prior: Floats) -> float:
    """Of the prior's strength and scale, with the covariance integrated out."""
    strength, scale, start = prior[0], prior[1], 0
    total = -((math.log(strength / _STRENGTH) / _STRENGTH_SD) ** 2) / 2
    total -= (math.log(scale) / _SCALE_SD) ** 2 / 2
    for end in ends:
        root, df = _root(scatter, start, end, scale), strength + end - start - 1
        for a in range(end - start):
            total += math.lgamma((df + rows - a) / 2) - math.lgamma((df - a) / 2)
            total += df / 2 * math.log(scale) - (df + rows) * math.log(root[a, a])
        start = end
    return total


@kernel
def draw_prior(
    prior: Floats, scatter: Floats, ends: Ints, rows: float, rng: np.random.Generator
) -> None:
    """A Metropolis step on (strength, scale), in place. This is what learns the shrinkage."""
    proposal, step = prior.copy(), len(scatter) ** -0.5 * (0.3 + 2 * rng.random())
    together = math.exp(step * rng.standard_normal())
    proposal[0] *= together
    proposal[1] *= together * math.exp(0.5 * step * rng.standard_normal())
    gain = _log_evidence(scatter, ends, rows, proposal) - _log_evidence(scatter, ends, rows, prior)
    if gain > -rng.standard_exponential():
        assign(prior, proposal)


@kernel
def draw_covariance(
    scatter: Floats, ends: Ints, rows: float, prior: Floats, draws: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Bands of the precision and of its lower-triangular U'U root, and noise (draws, p) under it.

    Each row of U is one regression, on the columns before it, as in Bartlett's decomposition.
    """
    precision, whitening = np.zeros(scatter.shape), np.zeros(scatter.shape)
    noise, start = np.empty((draws, len(scatter))), 0
    for end in ends:
        root, size = _root(scatter, start, end, prior[1]), end - start
        for a in range(size):
            shocks = draw_normals(a + 1, rng)
            shocks[a] = math.sqrt(2 * rng.standard_gamma((prior[0] + rows + a) / 2))
            row = solve_upper(root, shocks)
            assign(whitening[start + a], row)
            for b in range(a + 1):
                for c in range(a + 1):
                    precision[start + b, c] += row[b] * row[c]
            for own in noise:
                before = dot(row[:a], own[start : start + a])
                own[start + a] = (rng.standard_normal() - before) / row[a]
        start = end
    return precision, whitening, noise


@kernel
def times_band(vectors: Floats, band: Floats, ends: Ints) -> Floats:
    """Each of `vectors` (k, p) times the matrix."""
    out, start = np.empty(vectors.shape), 0
    for end in ends:
        for k in range(len(vectors)):
            for j in range(start, end):
                out[k, j] = dot(vectors[k, start:end], band[j])
        start = end
    return out


@vector_kernel
def add_distances(out: Floats, residuals: Floats, whitening: Floats, ends: Ints) -> None:
    """Add each row's squared Mahalanobis distance to `out` (n,)."""
    for first in range(0, len(out), _ROWS_AT_ONCE):
        own, start = out[first : first + _ROWS_AT_ONCE], 0
        shock = np.zeros(len(own))
        for end in ends:
            for j in range(start, end):
                for k in range(start, j + 1):
                    values, weight = residuals[k][first:], whitening[j, k - start]
                    for i in range(len(own)):
                        shock[i] += weight * values[i]
                for i in range(len(own)):
                    own[i] += shock[i] * shock[i]
                    shock[i] = 0.0
            start = end
