"""Intervals from each row's influence on a figure: the infinitesimal jackknife.

It gives what a bootstrap would at the cost of one sample, and needs no random numbers.
"""

import numpy as np
from scipy.special import ndtri, stdtrit

from sublod.stats.arrays import Bools, Floats

_FEWEST_FOR_SD = 5  # detects, to give it an interval


def through_cdf(slopes: Floats, detected: Bools, counts: Floats) -> Floats:
    """The influence that a row at each sorted value has by way of the product-limit curve.

    `slopes` (..., k) are a figure's derivatives in the curve's log at those values. That log is
    the sum, over the detects above, of log(rows under one) - log(rows at or under it).
    """
    at_or_under = counts.cumsum()
    reach = (slopes.cumsum(axis=-1) - slopes) * detected
    under = reach / np.maximum(at_or_under - counts, 1)
    both: Floats = (under - reach / at_or_under)[..., ::-1].cumsum(axis=-1)[..., ::-1] - under
    return both


def errors_and_skews(influence: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Each figure's standard error, and its skewness."""
    n, squares = counts.sum(), influence * influence
    variances = squares @ counts
    skews = (squares * influence) @ counts / np.maximum(variances**1.5, 1e-300)
    return np.sqrt(variances * n / (n - 1)), skews


def steps(skews: Floats, df: float, levels: list[float]) -> Floats:
    """How many standard errors from each estimate its limits lie: (figures, levels).

    A sample that lacks its share of a long tail has both too low a mean and too small an error.
    This is Hall's (1992) correction for that, as a series in the normal quantile, which always
    rises. In Student's it would run away where there are few detects.
    """
    a = skews[:, None] / 3
    z = ndtri(levels) + a / 2
    far: Floats = stdtrit(df, levels) + a / 2 + a * z**2 + 5 / 3 * a**2 * z**3
    return far


def sd_limits(
    sd: float, influence: Floats, counts: Floats, df: float, levels: list[float]
) -> Floats:
    """From the `influence` on the log of the variance. Its error is at least a normal sample's."""
    if df + 1 < _FEWEST_FOR_SD:
        return np.full(len(levels), np.nan)
    error, skew = errors_and_skews(influence[None], counts)
    error = error.clip(min=(2 / (counts.sum() - 1)) ** 0.5)
    limits: Floats = sd * np.exp(error * steps(skew, df, levels)[0] / 2)
    return limits
