"""Means, quantiles, shares and correlations of all imputations at once, with their variances.

Values are (m, n), or (1, n) where the imputations agree. A variance is that of the mean of the
rows' influences, which needs no model of their distribution and lets rows belong to clusters.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from sublod.stats.arrays import Floats, Ints
from sublod.stats.errors import ModelError
from sublod.stats.groups import Groups
from sublod.stats.pooling.rubin import Pooled, t_inference
from sublod.stats.ranks import mid_ranks, unit_length

IntervalScale = Literal["identity", "log", "fisher_z", "wilson"]

_FEWEST_BEYOND = 3  # rows expected beyond a quantile, without which no row can bound it


@dataclass(frozen=True)
class Estimated:
    """On the `scale` of the interval. There are no variances where the rows are too few."""

    scale: IntervalScale
    estimates: Floats  # (m,)
    variances: Floats | None


class Sample:
    """Rows in at most two kinds of cluster, such as plates and subjects."""

    def __init__(self, n: int, clusters: Sequence[Ints]) -> None:
        kinds = [groups for codes in clusters if len(groups := Groups.of(codes)) > 1]
        self.n, self.df = n, min([n, *map(len, kinds)]) - 1
        self._parts = [(1, groups) for groups in kinds]
        if len(kinds) == 2:  # Cameron, Gelbach and Miller (2011)
            self._parts.append((-1, Groups.of(kinds[0].codes * n + kinds[1].codes)))

    def variance(self, influences: Floats) -> Floats | None:
        """Of the mean of `influences`. Clusters never make it smaller."""
        if self.n < 2:
            return None
        centred = influences - influences.mean(axis=1, keepdims=True)
        clustered = sum(
            sign * (groups.sums(centred) ** 2).sum(axis=1) * len(groups) / (len(groups) - 1)
            for sign, groups in self._parts
        )
        variance: Floats = np.maximum(centred.var(axis=1, ddof=1) / self.n, clustered / self.n**2)
        return variance


def mean(x: Floats, sample: Sample, logged: bool) -> Estimated:
    means = x.mean(axis=1)
    if logged:
        return Estimated("log", np.log(means), sample.variance(x / means[:, None]))
    return Estimated("identity", means, sample.variance(x))


def geometric_mean(x: Floats, sample: Sample) -> Estimated:
    if (x <= 0).any():
        raise ModelError("A geometric mean needs positive values.")
    logs = np.log(x)
    return Estimated("log", logs.mean(axis=1), sample.variance(logs))


def ratio_of_means(x: Floats, y: Floats, sample: Sample) -> Estimated:
    above, below = x.mean(axis=1, keepdims=True), y.mean(axis=1, keepdims=True)
    if min(above.min(), below.min()) <= 0:
        raise ModelError("A ratio of means needs two positive means.")
    return Estimated("log", np.log(above / below)[:, 0], sample.variance(x / above - y / below))


def quantile(x: Floats, p: float, sample: Sample, logged: bool) -> Estimated:
    """R's default quantile. Its variance is Woodruff's (1952): that of the share under it, times
    the squared slope of the quantile function across that share's interval."""
    scale: IntervalScale = "log" if logged else "identity"
    on_scale, estimates = np.log if logged else np.positive, np.quantile(x, p, axis=1)
    shares = sample.variance((x <= estimates[:, None]).astype(np.float64))
    if shares is None or sample.n * min(p, 1 - p) < _FEWEST_BEYOND:
        return Estimated(scale, on_scale(estimates), None)
    variance = max(shares.mean(), p * (1 - p) / sample.n)
    ends = (p + np.array([-1.96, 1.96]) * variance**0.5).clip(0, 1)
    slopes = np.diff(on_scale(np.quantile(x, ends, axis=1)), axis=0)[0] / np.diff(ends)
    return Estimated(scale, on_scale(estimates), slopes**2 * variance)


def exceedance(x: Floats, threshold: float, sample: Sample) -> Estimated:
    above = (x > threshold).astype(np.float64)
    variances = sample.variance(above)
    binomial = None if variances is None else variances * (1 - 1 / sample.n)
    return Estimated("wilson", above.mean(axis=1), binomial)


def correlation(x: Floats, y: Floats, sample: Sample, ranked: bool) -> Estimated:
    """In few rows the influences understate the variance, so it is at least that of normal data.

    For ranks that is Bonett and Wright's (2000).
    """
    if not (np.ptp(x, axis=1).all() and np.ptp(y, axis=1).all()):
        raise ModelError("A correlation needs values that vary.")
    x, y = (unit_length(mid_ranks(each) if ranked else each) for each in (x, y))
    r = (x * y).sum(axis=1, keepdims=True).clip(-1 + 1e-15, 1 - 1e-15)
    variances = sample.variance(sample.n * (x * y - r * (x**2 + y**2) / 2) / (1 - r**2))
    if variances is None or sample.n < 4:
        return Estimated("fisher_z", np.arctanh(r[:, 0]), None)
    normal = (1 + ranked * r[:, 0] ** 2 / 2) / (sample.n - 3)
    return Estimated("fisher_z", np.arctanh(r[:, 0]), np.maximum(variances, normal))


def to_own_units(scale: IntervalScale, value: float) -> tuple[float, float]:
    """A value from the scale of an interval, and the slope of that way back."""
    if scale == "log":
        return (own := float(np.exp(min(value, 700.0)))), own
    return (r := float(np.tanh(value)), 1 - r**2) if scale == "fisher_z" else (value, 1.0)


def interval(
    scale: IntervalScale, pooled: Pooled, sample: Sample, confidence: float
) -> tuple[float, float]:
    """In the statistic's own units. A share has Wilson's interval, for as many independent rows
    as would give its pooled variance (Korn and Graubard 1998)."""
    if scale != "wilson":
        low, high, _ = t_inference(pooled.estimate, pooled.std_error, pooled.df, confidence)
        return to_own_units(scale, low.item())[0], to_own_units(scale, high.item())[0]
    p, t = pooled.estimate.item(), stdtrit(pooled.df.item(), (1 + confidence) / 2)
    pull = t**2 * (pooled.std_error.item() ** 2 / (p * (1 - p)) if 0 < p < 1 else 1 / sample.n)
    margin = (pull * p * (1 - p) + pull**2 / 4) ** 0.5
    low, high = ((p + pull / 2 + side * margin) / (1 + pull) for side in (-1, 1))
    return float(np.clip(low, 0, p)), float(np.clip(high, p, 1))
