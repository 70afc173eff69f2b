"""Whether chains have mixed: split R-hat and bulk effective sample size (Vehtari et al. 2021)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from sublod.stats.arrays import Floats
from sublod.stats.ranks import mid_ranks

_FEWEST_SWEEPS = 8


@dataclass(frozen=True)
class Mixing:
    r_hat: Floats  # (variables,) the worst of each variable's statistics
    ess: Floats  # (variables,)
    draws: int  # sweeps judged, over all chains
    decisive: list[int]  # the variables that must have mixed

    @property
    def worst_r_hat(self) -> float:
        return float(self.r_hat[self.decisive].max())

    @property
    def least_ess(self) -> float:
        return float(self.ess[self.decisive].min())

    @property
    def correlation_time(self) -> float:
        """Sweeps per independent draw, for the slowest variable."""
        return self.draws / self.least_ess


def judge_mixing(
    traces: Sequence[Floats], models: int = 1, decisive: list[int] | None = None
) -> Mixing | None:
    """Judge the end of each chain's trace (sweeps, variables, statistics). None if too short.

    Where the chains take several `models` in turn, only those of one model must agree.
    """
    n = min(map(len, traces)) // 2
    if 2 * n < _FEWEST_SWEEPS:
        return None
    judged = [_r_hat_and_ess(traces[model::models], n) for model in range(models)[: len(traces)]]
    r_hat, ess = np.max(judged, axis=0)[0], np.sum(judged, axis=0)[1]
    return Mixing(r_hat, ess, 2 * n * len(traces), decisive or list(range(len(ess))))


def _r_hat_and_ess(traces: Sequence[Floats], n: int) -> tuple[Floats, Floats]:
    shape = traces[0].shape[1:]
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
    r_hat, ess = np.sqrt(overall / within), n * len(halves) / time.clip(min=1)
    return r_hat.reshape(shape).max(axis=1), ess.reshape(shape).min(axis=1)


def _normal_scores(draws: Floats) -> Floats:
    """Normal quantiles of each statistic's ranks, so that heavy tails do no harm."""
    flat = draws.reshape(len(draws), -1)
    ranks = mid_ranks(flat)
    scores: Floats = ndtri((ranks - 0.375) / (flat.shape[1] + 0.25)).reshape(draws.shape)
    return scores
