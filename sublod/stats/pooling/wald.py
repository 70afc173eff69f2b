"""The D1 test that several coefficients are all zero (Li, Raghunathan and Rubin 1991)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from sublod.stats.arrays import Floats
from sublod.stats.pooling.rubin import adjusted_df


@dataclass(frozen=True)
class WaldTest:
    statistic: float
    df1: int
    df2: float
    p_value: float
    riv: float


def d1_test(estimates: Floats, covariances: Floats, df_complete: float) -> WaldTest:
    """Test `estimates` (m, k) with `covariances` (m, k, k). `df_complete` must be finite."""
    m, k = estimates.shape
    mean = estimates.mean(axis=0)
    precision = np.linalg.inv(covariances.mean(axis=0))
    between = (estimates - mean).T @ (estimates - mean) / (m - 1)
    riv = float((1 + 1 / m) * np.trace(between @ precision) / k)
    statistic = float(mean @ precision @ mean / (k * (1 + riv)))
    df2 = _denominator_df(k, m, riv, adjusted_df(df_complete))
    return WaldTest(statistic, k, df2, float(fdtrc(k, df2, statistic)), riv)


def _denominator_df(k: int, m: int, riv: float, v: float) -> float:
    """Reiter's (2007) small-sample degrees of freedom, where they exist."""
    t = k * (m - 1)
    if t > 4:
        a = riv * t / (t - 2)
        two, four = v - 2 * (1 + a), v - 4 * (1 + a)
        if four > 0:
            bracket = (
                two / ((1 + a) ** 2 * four)
                + 8 * two / ((1 + a) * four**2)
                + 4 / ((1 + a) * four)
                + 4 / (four * two)
                + 16 * two / four**3
                + 8 / four**2
            )
            return 4 + 1 / (1 / four + a * a * bracket / (t - 4))
    # Too few rows or imputations for that expansion: combine the large-sample value with the
    # observed-data one as Barnard and Rubin do. With k = 1 this is their formula.
    return 1 / ((riv / (1 + riv)) ** 2 / (t * (1 + 1 / k) / 2) + (1 + riv) / v)
