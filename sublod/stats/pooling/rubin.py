"""Rubin's rules, with the degrees of freedom of Barnard and Rubin (1999)."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.special import stdtr, stdtrit

from sublod.stats.arrays import Floats

Df = TypeVar("Df", Floats, float)


@dataclass(frozen=True)
class Pooled:
    """Every field is (k,)."""

    estimate: Floats
    std_error: Floats
    df: Floats
    riv: Floats  # relative increase in variance
    fmi: Floats  # fraction of missing information
    mc_error: Floats  # the standard error of `estimate` between seeds


def pool(estimates: Floats, variances: Floats, df_complete: Floats | float) -> Pooled:
    """Pool `estimates` and their positive `variances`, each (m, k) with m of 2 or more."""
    m = len(estimates)
    within = variances.mean(axis=0)
    between = (estimates - estimates[0]).var(axis=0, ddof=1)  # exactly 0 for equal estimates
    added = (1 + 1 / m) * between
    total = within + added
    # Reciprocals stay finite with no variance between imputations, or infinite `df_complete`.
    inverse_df = (added / total) ** 2 / (m - 1) + total / within / adjusted_df(
        np.asarray(df_complete)
    )
    with np.errstate(divide="ignore"):
        df = 1 / inverse_df
    riv = added / within
    return Pooled(
        estimate=estimates.mean(axis=0),
        std_error=np.sqrt(total),
        df=df,
        riv=riv,
        fmi=(riv + 2 / (df + 3)) / (riv + 1),
        mc_error=np.sqrt(between / m),
    )


def adjusted_df(df_complete: Df) -> Df:
    """v (v + 1) / (v + 3)."""
    return df_complete * (1 - 2 / (df_complete + 3))


def t_inference(
    estimate: Floats, std_error: Floats, df: Floats | float, confidence: float
) -> tuple[Floats, Floats, Floats]:
    """The ends of the confidence interval, and the two-sided p-value for zero."""
    margin = stdtrit(df, (1 + confidence) / 2) * std_error
    return estimate - margin, estimate + margin, 2 * stdtr(df, -np.abs(estimate / std_error))
