"""Kaplan-Meier summaries, which assume no distribution.

Nondetects under the lowest detect are not placed by the data. For the moments they count as that
detect, as is the custom, but the intervals cover every place where they may lie. A quantile among
them is no number: it is -inf here, to be reported as "under the limit".
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri, stdtrit

from sublod.stats.arrays import Floats
from sublod.stats.summaries.influence import errors_and_skews, sd_limits, steps, through_cdf
from sublod.stats.summaries.one_sided import OneSided
from sublod.stats.summaries.summary import Summary


def _cdf(sample: OneSided) -> tuple[Floats, Floats, Floats]:
    """At each detect: P(X <= x), the rows at or under it, and the rows at it."""
    at_risk, events = sample.counts.cumsum()[sample.detected], sample.counts[sample.detected]
    cdf = np.ones(len(events))
    cdf[:-1] = (1 - events / at_risk)[:0:-1].cumprod()[::-1]
    return cdf, at_risk, events


def _mean_and_sd(x: Floats, cdf: Floats) -> tuple[float, float]:
    mass = np.diff(cdf, prepend=0.0)
    mean = float(mass @ x)
    return mean, math.sqrt(mass @ (x - mean) ** 2)


def _influence(sample: OneSided, terms: Floats, cdf: Floats) -> Floats:
    """On the mean of `terms`, which has one for each detect."""
    slopes = np.zeros(len(sample.values))
    slopes[sample.detected] = -cdf * np.diff(terms, append=terms[-1])
    return through_cdf(slopes, sample.detected, sample.counts)


def _mean_error(x: Floats, cdf: Floats, at_risk: Floats, events: Floats) -> float:
    """Greenwood's formula for the area under the curve, with Kaplan and Meier's m / (m - 1)."""
    area, m = (np.diff(x) * cdf[:-1]).cumsum(), events.sum()
    variance = area**2 @ (events[1:] / (at_risk[1:] * (at_risk[1:] - events[1:])))
    return math.sqrt(variance * m / (m - 1))


def unplaced_limit(sample: OneSided) -> float:
    """The limit beyond which the unplaced nondetects lie, in the input's units."""
    lowest = int(sample.detected.argmax()) if sample.detected.any() else len(sample.values)
    return float(sample.sign * sample.values[max(lowest - 1, 0)])


def _quantiles(sample: OneSided, levels: Floats, confidence: float) -> Floats:
    """With Brookmeyer and Crowley's intervals, from Greenwood's variance on the log-log scale."""
    # Steps: under the lowest detect, then at each detect.
    x = np.append(-np.inf, sample.values[sample.detected])
    cdf, at_risk, events = _cdf(sample)
    cdf = np.append(cdf[:1] * (1 - events[:1] / at_risk[:1]), cdf) if len(cdf) else np.ones(1)
    if cdf[0] == 0:  # no nondetect lies there, so the sample's minimum is the bound
        x[0] = np.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = np.append((events / (at_risk * (at_risk - events)))[::-1].cumsum()[::-1], 0)
        widen = np.exp(ndtri((1 + confidence) / 2) * np.sqrt(variance) / -np.log(cdf))
        high, low = cdf ** (1 / widen), cdf**widen
    high[0] = high[0] if cdf[0] else 1 - ((1 - confidence) / 2) ** (1 / sample.counts.sum())
    low[0] = low[0] if cdf[0] else 0.0
    low[-1] = ((1 - confidence) / 2) ** (1 / sample.counts.sum())  # all n rows lie at or under it
    high[-1] = 1.0

    mirrored = sample.sign < 0
    wanted = (1 - levels + 1e-12 if mirrored else levels - 1e-12)[:, None]
    columns = []
    for curve in (cdf, low, high) if mirrored else (cdf, high, low):
        reached = curve >= wanted
        columns.append(np.where(reached.any(axis=1), x[reached.argmax(axis=1)], np.nan))
    return np.asarray(sample.sign * np.stack(columns, axis=1))


def _moments(sample: OneSided, tails: list[float]) -> tuple[Floats, float]:
    """The mean and the SD, as rows of a `Summary`, and the mean's standard error."""
    x, curve = sample.values[sample.detected], _cdf(sample)
    (mean, sd), error = _mean_and_sd(x, curve[0]), _mean_error(x, *curve)
    z, df = (x - mean) / sd, curve[2].sum() - 1
    _, skew = errors_and_skews(sample.sign * _influence(sample, z, curve[0])[None], sample.counts)
    means = sample.sign * mean + error * np.append(0, steps(skew, df, tails))
    sds = sd, *sd_limits(sd, _influence(sample, z * z, curve[0]), sample.counts, df, tails)
    return np.array([means, sds]), error


def kaplan_meier_summary(
    sample: OneSided, floor: float, levels: Floats, confidence: float
) -> Summary:
    """No value lies under `floor`."""
    quantiles, moments = _quantiles(sample, levels, confidence), np.full((3, 3), np.nan)
    if sample.detected.sum() < 2:
        return Summary(moments, quantiles, math.nan, math.nan, math.nan)

    tails, sdlog = [(1 - confidence) / 2, (1 + confidence) / 2], math.nan
    moments[:2], error = _moments(sample, tails)
    ucl = moments[0, 0] + stdtrit(sample.counts.sum() - 1, 0.95) * error
    if (sample.sign * sample.values > 0).all():
        logs = replace(sample, values=sample.sign * np.log(sample.sign * sample.values))
        of_logs, _ = _moments(logs, tails)
        moments[2], sdlog = np.exp(of_logs[0]).clip(max=moments[0, 2]), of_logs[1, 0]

    if not sample.detected[0]:
        customary = moments.copy()
        moments[[0, 2], 1 if sample.sign > 0 else 2] = moments[1, 2] = math.nan
        if sample.sign < 0:
            ucl = math.nan
        elif floor > -math.inf:
            lowest, _ = _moments(_unplaced_at(sample, floor), tails)
            moments[0, 1] = min(lowest[0, 1], customary[0, 1])
            moments[1, 2] = np.maximum(lowest[1, 2], customary[1, 2])
    moments[0, 1] = np.maximum(moments[0, 1], floor)
    return Summary(moments, quantiles, ucl, error, sdlog)


def _unplaced_at(sample: OneSided, value: float) -> OneSided:
    first = int(sample.detected.argmax())
    return replace(
        sample,
        values=np.append(value, sample.values[first:]),
        detected=np.append(True, sample.detected[first:]),
        counts=np.append(sample.counts[:first].sum(), sample.counts[first:]),
    )
