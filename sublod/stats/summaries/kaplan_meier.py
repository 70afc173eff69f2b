"""Kaplan-Meier summaries, which assume no distribution.

Nondetects under the lowest detect are not placed by the data. For the moments they count as that
detect. A quantile among them is no number: it is -inf here, to be reported as "under the limit".
"""

import math

import numpy as np
from scipy.special import ndtri, stdtrit

from sublod.stats.arrays import Floats
from sublod.stats.summaries.one_sided import OneSided, percentile_intervals
from sublod.stats.summaries.summary import Summary


def _cdf(sample: OneSided, counts: Floats) -> tuple[Floats, Floats, Floats]:
    """At each detect: P(X <= x), the rows at or under it, and the rows at it."""
    at_risk, events = counts.cumsum(axis=-1)[..., sample.detected], counts[..., sample.detected]
    kept = 1 - events / np.maximum(at_risk, 1)
    cdf = np.ones(kept.shape)
    cdf[..., :-1] = kept[..., :0:-1].cumprod(axis=-1)[..., ::-1]
    return cdf, at_risk, events


def _mean_and_sd(x: Floats, cdf: Floats) -> tuple[Floats, Floats]:
    mass = np.diff(cdf, prepend=0.0)
    mean = mass @ x
    return mean, np.sqrt((mass * (x - mean[..., None]) ** 2).sum(axis=-1))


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
    cdf, at_risk, events = _cdf(sample, sample.counts)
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


def kaplan_meier_summary(
    sample: OneSided, levels: Floats, confidence: float, rng: np.random.Generator
) -> Summary:
    quantiles, moments = _quantiles(sample, levels, confidence), np.full((3, 3), np.nan)
    x = sample.values[sample.detected]
    if len(x) < 2:
        return Summary(moments, quantiles, math.nan, math.nan, math.nan)

    curve, df = _cdf(sample, sample.counts), sample.counts.sum() - 1
    sides = stdtrit(df, (1 + confidence) / 2) * np.array([0, -1, 1])
    (mean, sd), error = _mean_and_sd(x, curve[0]), _mean_error(x, *curve)
    moments[0] = sample.sign * mean + sides * error
    resampled = [_mean_and_sd(x, _cdf(sample, counts)[0])[1] for counts in sample.resamples(rng)]
    moments[1] = sd, *percentile_intervals(np.concatenate(resampled)[:, None], confidence)[0]
    sdlog = math.nan
    if (sample.sign * sample.values > 0).all():
        moments[0, 1] = max(moments[0, 1], 0.0)
        x = sample.sign * np.log(sample.sign * x)
        log_mean, log_sd = _mean_and_sd(x, curve[0])
        sdlog = float(log_sd)
        moments[2] = np.exp(sample.sign * log_mean + sides * _mean_error(x, *curve))
    return Summary(moments, quantiles, moments[0, 0] + stdtrit(df, 0.95) * error, error, sdlog)
