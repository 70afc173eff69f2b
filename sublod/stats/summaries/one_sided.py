"""A sample that is censored on one side only, as Kaplan-Meier and ROS need it."""

from dataclasses import dataclass

import numpy as np

from sublod.stats.arrays import Bools, Floats


@dataclass(frozen=True)
class OneSided:
    """Distinct results in rising order, a nondetect before the detect at its limit.

    Right-censored data are mirrored: `sign` is then -1, and `values` are their negatives.
    """

    values: Floats  # (k,)
    detected: Bools  # (k,)
    counts: Floats  # (k,)
    sign: float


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
