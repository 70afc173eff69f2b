"""Whether a censored variable is normal given covariates: a smooth test in Neyman's manner."""

import numpy as np
from numpy.polynomial.legendre import leggauss, legvander
from scipy.special import chdtrc, ndtr

from sublod.stats.arrays import Floats
from sublod.stats.likelihood.tobit import Tobit, find_mode
from sublod.stats.normal import truncated_moments, truncated_quantiles

SKEW, TAILS = range(2)  # shown by the polynomials of degree 3 and 4
BEYOND_DOUBT = 0.001  # a p-value
USUAL_MISFIT = 0.02  # a real variable's chi-squared, beyond chance, for each row

_MOST_ROWS, _FEWEST_KNOWN = 3000, 10
_NODES, _WEIGHTS = leggauss(3)  # exact for the polynomials' means over an unknown cell


def tested_rows(n: int) -> slice:
    """Of many, an even sample."""
    return slice(0, n, -(-n // _MOST_ROWS))


def shape_scores(x: Floats, lower: Floats, upper: Floats) -> Floats | None:
    """Polynomials (n, 2) of the residuals' ranks, after a tobit fit on `x` (k, n).

    All should have an SD of about 1. None if too few values are known.
    """
    unknown = lower < upper
    if (~unknown).sum() < _FEWEST_KNOWN + len(x) or not np.ptp(lower[~unknown]):
        return None
    values = np.vstack([x, np.where(unknown, 0.0, lower)])
    gram = values @ values.T + 1e-2 * np.eye(len(values))
    hidden = np.ascontiguousarray(values[:, unknown])
    tobit = Tobit(gram, hidden, lower[unknown], upper[unknown], float((~unknown).sum()))
    theta, _ = find_mode(tobit, np.append(np.zeros(len(x)), 1.0), 1e-6)

    a, b = (theta[:-1] @ x + theta[-1] * end for end in (lower, upper))
    mean, variance = truncated_moments(a, b)
    points = truncated_quantiles(a.repeat(3), b.repeat(3), np.tile((_NODES + 1) / 2, len(a)))[1]
    shape = _WEIGHTS @ legvander(2 * ndtr(points.reshape(-1, 3)) - 1, 4)[..., 3:]

    # What fitting the mean and the variance has used up is taken out of the other two.
    fitted = np.column_stack([(x * mean).T, mean**2 + variance - 1])
    scores: Floats = shape - fitted @ np.linalg.lstsq(fitted, shape)[0]
    return scores


def chi_squared(scores: Floats) -> float:
    total = scores.sum(axis=0)
    return float(total @ np.linalg.pinv(scores.T @ scores) @ total)


def is_far_from_normal(x: Floats, lower: Floats, upper: Floats) -> bool:
    """In any units. Many rows can prove a misfit that is too slight to matter."""
    rows = tested_rows(len(lower))
    x, lower, upper = x[:, rows], lower[rows], upper[rows]
    known = lower[lower == upper]
    if len(known) < _FEWEST_KNOWN + len(x) or not (sd := known.std()):
        return False
    axes = np.linalg.qr(x.T)[0].T * len(lower) ** 0.5
    scores = shape_scores(axes, (lower - known.mean()) / sd, (upper - known.mean()) / sd)
    statistic = 0.0 if scores is None else chi_squared(scores)
    return chdtrc(2, statistic) < BEYOND_DOUBT and statistic > USUAL_MISFIT / 4 * len(lower)
