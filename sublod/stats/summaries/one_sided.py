"""A sample that is censored on one side only, as Kaplan-Meier and ROS need it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sublod.stats.arrays import Bools, Floats

RESAMPLES = 1000
_CELLS_AT_ONCE = 500_000


@dataclass(frozen=True)
class OneSided:
    """Distinct results in rising order, a nondetect before the detect at its limit.

    Right-censored data are mirrored: `sign` is then -1, and `values` are their negatives.
    """

    values: Floats  # (k,)
    detected: Bools  # (k,)
    counts: Floats  # (k,)
    sign: float

    def resamples(self, rng: np.random.Generator) -> Iterator[Floats]:
        """Bootstrap counts, in batches (b, k)."""
        n, k = int(self.counts.sum()), len(self.counts)
        owner, batch = np.repeat(np.arange(k), self.counts.astype(int)), max(1, _CELLS_AT_ONCE // n)
        for done in range(0, RESAMPLES, batch):
            size = min(batch, RESAMPLES - done)
            picks = owner[rng.integers(n, size=(size, n))] + k * np.arange(size)[:, None]
            yield np.bincount(picks.ravel(), minlength=size * k).reshape(size, k).astype(np.float64)


def one_sided(lower: Floats, upper: Floats) -> OneSided | None:
    """None if both sides are censored, or if bounded intervals overlap the detects.

    An interval that lies under every detect, as from LOD to LOQ, counts as a nondetect.
    """
    sign, detected = 1.0, lower == upper
    if np.isinf(upper).any():
        sign, lower, upper = -1.0, -upper, -lower
    bounded = ~detected & np.isfinite(lower)
    if np.isinf(upper).any() or (upper[bounded] > upper[detected].min(initial=np.inf)).any():
        return None
    pairs, counts = np.unique(upper + 1j * detected, return_counts=True)
    return OneSided(pairs.real.copy(), pairs.imag > 0, counts.astype(np.float64), sign)


def percentile_intervals(replicates: Floats, confidence: float) -> Floats:
    """(figures, 2) from (resamples, figures). NaN where over a tenth of the resamples had none."""
    usable = np.isfinite(replicates).mean(axis=0) >= 0.9
    ends = np.full((replicates.shape[1], 2), np.nan)
    if usable.any():
        tails = [(1 - confidence) / 2, (1 + confidence) / 2]
        ends[usable] = np.nanquantile(replicates[:, usable], tails, axis=0).T
    return ends
