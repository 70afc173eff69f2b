"""Control of the false discovery rate (Benjamini and Hochberg 1995)."""

import numpy as np

from sublod.stats.arrays import Floats


def q_values(p: Floats) -> Floats:
    """For each of `p` (k,), the lowest rate at which it is a discovery."""
    falling, q = np.argsort(-p), np.empty(len(p))
    q[falling] = np.minimum.accumulate(p[falling] * len(p) / np.arange(len(p), 0, -1))
    return q
