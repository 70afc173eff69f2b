"""Ranks, without the half second that importing scipy.stats takes."""

import numpy as np

from sublod.stats.arrays import Floats


def mid_ranks(values: Floats) -> Floats:
    """Ranks from 1 within each row of `values` (k, n). Ties share their mean."""
    ranks = np.empty(values.shape)
    for own, row in zip(ranks, values, strict=True):
        _, place, ties = np.unique(row, return_inverse=True, return_counts=True)
        own[:] = (ties.cumsum() - (ties - 1) / 2)[place]
    return ranks


def unit_length(values: Floats) -> Floats:
    """Each row centred and of length 1, so that products of rows are correlations."""
    centred = values - values.mean(axis=1, keepdims=True)
    unit: Floats = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-300)
    return unit
