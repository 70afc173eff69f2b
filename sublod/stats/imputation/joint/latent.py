"""What is unseen in each row: how noisy it is, and its scores on the common factors."""

import math

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.kernel import kernel
from sublod.stats.linalg import combine

_HEAVIEST, _USUAL = 1 / 2.5, 0.04  # of 1 / degrees of freedom: its bound, and its prior mean
_LEAST_WEIGHT = 0.03  # or one wild value would throw its row's fills far from their limits
_PRIOR_DF, _PRIOR_VARIANCE = 4.0, 0.5  # of a component of a factor's distribution


def draw_weights(
    distances: Floats, columns: int, heaviness: Floats, rng: np.random.Generator
) -> Floats:
    """The row weights that make the residuals Student's t. `heaviness` (1,) is 1 / its df.

    That takes a Metropolis step first, with the weights integrated out.
    """

    def log_density(inverse: float) -> float:
        df, n = 1 / inverse, len(distances)
        each = math.lgamma((df + columns) / 2) - math.lgamma(df / 2) - columns / 2 * math.log(df)
        spread = float(np.log1p(distances * inverse).sum())
        return n * each - (df + columns) / 2 * spread - inverse / _USUAL

    now, step = float(heaviness[0]), 2 * rng.random() * (len(distances) * columns**0.5) ** -0.5
    proposal = 1e-5 + abs(now - 1e-5 + step * rng.standard_normal())
    if proposal < _HEAVIEST and log_density(proposal) - log_density(now) > -rng.exponential():
        heaviness[0] = proposal
    df = 1 / heaviness[0]
    weights: Floats = 2 * rng.standard_gamma((df + columns) / 2, len(distances)) / (df + distances)
    return weights.clip(min=_LEAST_WEIGHT)


@kernel
def draw_scores(
    scores: Floats,
    pulls: Floats,
    information: Floats,
    weights: Floats,
    mixtures: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Redraw `scores` (k, n) a factor at a time, and return their changes.

    A change d adds `weights[i]` (d' pulls[:, i] - d' information d / 2) to row i's log likelihood.
    Each factor is a mixture of normals: `mixtures` (k, components, 3) has shares, means and
    variances, and is redrawn too. One component stays standard normal.
    """
    changes, size = np.zeros(scores.shape), mixtures.shape[1]
    odds = np.empty(size)
    for f, mixture in enumerate(mixtures):
        others, sums = combine(changes, information[f]), np.zeros((size, 3))
        own, tightness = scores[f], information[f, f] + 1e-12
        for i in range(len(own)):
            seen, blur = (
                own[i] + (pulls[f, i] - others[i]) / tightness,
                1 / (weights[i] * tightness),
            )
            c = 0
            if size > 1:
                total = 0.0
                for k in range(size):
                    inverse = 1 / (mixture[k, 2] + blur)
                    density = math.exp(-0.5 * inverse * (seen - mixture[k, 1]) ** 2) + 1e-300
                    total += mixture[k, 0] * math.sqrt(inverse) * density
                    odds[k] = total
                total *= rng.random()
                for k in range(size - 1):
                    c += odds[k] < total
            trust = mixture[c, 2] / (mixture[c, 2] + blur)
            new = mixture[c, 1] + trust * (seen - mixture[c, 1])
            new += math.sqrt(trust * blur) * rng.standard_normal()
            changes[f, i], own[i] = new - own[i], new
            sums[c, 0], sums[c, 1], sums[c, 2] = (
                sums[c, 0] + 1,
                sums[c, 1] + new,
                sums[c, 2] + new**2,
            )
        for c in range(size if size > 1 else 0):
            count, mean = sums[c, 0] + 1, sums[c, 1] / (sums[c, 0] + 1)  # a prior row at zero
            squares = sums[c, 2] - count * mean**2 + _PRIOR_DF * _PRIOR_VARIANCE
            variance = squares / (2 * rng.standard_gamma((_PRIOR_DF + count - 1) / 2))
            mixture[c, 0], mixture[c, 2] = rng.standard_gamma(count), variance
            mixture[c, 1] = mean + math.sqrt(variance / count) * rng.standard_normal()
    return changes
