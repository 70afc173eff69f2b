"""Whether chains have mixed: split R-hat and bulk effective sample size (Vehtari et al. 2021)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from sublod.stats.arrays import Floats

_FEWEST_SWEEPS = 8


@dataclass(frozen=True)
class Mixing:
    r_hat: Floats  # (variables,) the worst of each variable's statistics
    ess: Floats  # (variables,)
    draws: int  # sweeps judged, over all chains

    @property
    def correlation_time(self) -> float:
        """Sweeps per independent draw, for the slowest variable."""
        return self.draws / float(self.ess.min())


def judge_mixing(traces: Sequence[Floats]) -> Mixing | None:
    """Judge the end of each chain's trace (sweeps, variables, statistics). None if too short."""
    n, shape = min(map(len, traces)) // 2, traces[0].shape[1:]
    if 2 * n < _FEWEST_SWEEPS:
        return None
    halves = np.stack([trace[-2 * n :] for trace in traces]).reshape(2 * len(traces), n, -1)
    scores = _normal_scores(np.moveaxis(halves, 2, 0))  # (statistics, halves, n)

    means = scores.mean(axis=2, keepdims=True)
    spectrum = np.abs(np.fft.rfft(scores - means, 2 * n)) ** 2
    autocovariance = np.fft.irfft(spectrum.mean(axis=1))[:, :n] / n
    within = autocovariance[:, :1] * n / (n - 1) + 1e-12  # a constant counts as mixed
    overall = within * (n - 1) / n + means.var(axis=1, ddof=1)
    correlation = np.where(overall > 1e-9, 1 - (within - autocovariance) / overall, 0.0)
    correlation[:, 0] = 1

    # Geyer's initial monotone sequence: sum pairs of lags while they stay positive.
    pairs = correlation[:, : n - n % 2].reshape(len(scores), -1, 2).sum(axis=2)
    time = 2 * np.minimum.accumulate(pairs, axis=1).clip(min=0).sum(axis=1) - 1
    draws = n * len(halves)
    return Mixing(
        r_hat=np.sqrt(overall / within).reshape(shape).max(axis=1),
        ess=(draws / time.clip(min=1)).reshape(shape).min(axis=1),
        draws=draws,
    )


def _normal_scores(draws: Floats) -> Floats:
    """Normal quantiles of each statistic's ranks, so that heavy tails do no harm."""
    flat = draws.reshape(len(draws), -1)
    ranks = np.empty(flat.shape)
    for rank, values in zip(ranks, flat, strict=True):
        _, place, ties = np.unique(values, return_inverse=True, return_counts=True)
        rank[:] = (ties.cumsum() - (ties - 1) / 2)[place]
    scores: Floats = ndtri((ranks - 0.375) / (flat.shape[1] + 0.25)).reshape(draws.shape)
    return scores
