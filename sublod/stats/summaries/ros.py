"""Robust regression on order statistics (Helsel and Cohn 1988), with bootstrap intervals.

A line through the detects' normal quantile plot gives stand-ins for the nondetects, and the
figures are those of the detects and stand-ins together.
"""

import math

import numpy as np

from sublod.stats.arrays import Bools, Floats
from sublod.stats.kernel import kernel
from sublod.stats.normal import ndtri
from sublod.stats.summaries.one_sided import OneSided, percentile_intervals
from sublod.stats.summaries.summary import Summary


@kernel
def _normal_scores(detected: Bools, counts: Floats, constant: float, scores: Floats) -> None:
    """Hirsch and Stedinger's plotting positions, as normal quantiles, for the sorted rows.

    From the top down, each run of detects takes its share of the probability that is left, and the
    nondetects of the limit under it spread over the rest.
    """
    end, left, k = len(scores), 1.0, len(counts) - 1
    while k >= 0:
        run = 0
        while k >= 0 and (detected[k] or counts[k] == 0):
            run, k = run + int(counts[k]), k - 1
        under = left * (1 - run / end)
        tied = int(counts[k]) if k >= 0 else 0
        for size, low, high in ((run, under, left), (tied, 0.0, under)):
            end -= size
            for rank in range(size):
                place = (rank + 1 - constant) / (size + 1 - 2 * constant)
                scores[end + rank] = ndtri(low + (high - low) * place)
        left, k = under, k - 1
        if end == 0:
            break


@kernel
def _complete(values: Floats, detected: Bools, samples: Floats, n: int, constant: float) -> Floats:
    """Each sample of counts (b, k) as its n values, stand-ins included. NaN with no line."""
    out, scores, known = np.empty((len(samples), n)), np.empty(n), np.empty(n, np.bool_)
    for sample, counts in enumerate(samples):
        _normal_scores(detected, counts, constant, scores)
        row = kinds = 0
        m = sx = sy = sxx = sxy = 0.0
        for k in range(len(counts)):
            kinds += detected[k] and counts[k] > 0
            for _ in range(int(counts[k])):
                out[sample, row], known[row] = values[k], detected[k]
                if detected[k]:
                    m, sx, sy = m + 1, sx + scores[row], sy + values[k]
                    sxx, sxy = sxx + scores[row] ** 2, sxy + scores[row] * values[k]
                row += 1
        slope = (sxy - sx * sy / m) / (sxx - sx * sx / m) if kinds > 1 else math.nan
        for row in range(n):
            if not known[row]:
                out[sample, row] = sy / m + slope * (scores[row] - sx / m)
    return out


def ros_summary(
    sample: OneSided,
    logged: bool,
    constant: float,
    floor: float,
    levels: Floats,
    confidence: float,
    rng: np.random.Generator,
) -> Summary:
    """The line is fitted to the logs if `logged`. The sample needs two different detects.

    The i-th of n values is plotted at (i - `constant`) / (n + 1 - 2 `constant`). No stand-in is
    under `floor`.
    """
    sign, n = sample.sign, int(sample.counts.sum())
    values = sign * np.log(sign * sample.values) if logged else sample.values

    def figures(counts: Floats) -> Floats:
        filled = sign * _complete(values, sample.detected, counts, n, constant)
        filled.sort(axis=1)
        x, logs = (
            (np.exp(filled), filled) if logged else (filled.clip(min=floor), filled[:, :2] * np.nan)
        )
        place = levels * (n - 1)
        low, share = place.astype(int), place % 1
        quantiles = x[:, low] * (1 - share) + x[:, np.minimum(low + 1, n - 1)] * share
        quantiles[np.isnan(x[:, -1])] = np.nan  # with no line, the stand-ins sort last
        moments = x.mean(axis=1), x.std(axis=1, ddof=1), np.exp(logs.mean(axis=1))
        return np.column_stack([*moments, quantiles, logs.std(axis=1, ddof=1)])

    own = figures(sample.counts[None])[0]
    resampled = np.concatenate([figures(counts) for counts in sample.resamples(rng)])
    table = np.column_stack([own, percentile_intervals(resampled, confidence)])
    ucl = percentile_intervals(resampled[:, :1], 0.9)[0, 1]
    error = math.nan if math.isnan(ucl) else float(np.nanstd(resampled[:, 0], ddof=1))
    return Summary(table[:3], table[3:-1], ucl, error, own[-1])
