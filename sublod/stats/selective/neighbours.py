"""Algorithm 3: which unknown cells to impute, and from which starting values."""

import math

import numpy as np

from sublod.stats.arrays import Bools, Floats, Ints
from sublod.stats.kernel import kernel


def neighbour_means(rows: Floats, pool: Floats, k: int, o_min: float) -> Floats:
    """For each chosen cell of `rows` (n, q), its mean over the k nearest rows of `pool`.

    NaN marks the unknown cells of both, and in the result the cells that are not chosen. A row
    takes part if more than `o_min` of it is known. A neighbour must be known wherever the row is,
    and in the cell's own column (equations 6 and 7); distance is over the row's known cells
    (equation 8). Of equally near rows, the earlier counts.
    """
    known, pool_known = ~np.isnan(rows), ~np.isnan(pool)
    means = np.full(rows.shape, np.nan)
    share = known.sum(axis=1) / max(1, rows.shape[1])
    pool, pool_bits = np.ascontiguousarray(pool), _bits(pool_known)
    for i in np.flatnonzero((o_min < share) & (share < 1)) if k <= len(pool) else ():
        seen, unseen = np.flatnonzero(known[i]), np.flatnonzero(~known[i])
        covering = np.unpackbits(np.bitwise_and.reduce(pool_bits[seen]), count=len(pool))
        candidates = np.flatnonzero(covering.view(np.bool_))
        means[i, unseen] = _nearest_means(rows[i, seen], seen, unseen, pool, candidates, k)
    return means


def _bits(known: Bools) -> np.ndarray:
    """For each column, a bit for each row, so that one AND tests eight rows."""
    return np.ascontiguousarray(np.packbits(known.T, axis=1))


@kernel
def _nearest_means(
    values: Floats, seen: Ints, unseen: Ints, pool: Floats, candidates: Ints, k: int
) -> Floats:
    distances, donated = np.full((len(unseen), k), math.inf), np.full((len(unseen), k), math.nan)
    reach = math.inf  # no farther row is of use to any cell
    for s in candidates:
        distance = 0.0
        for p in range(len(seen)):
            distance += (values[p] - pool[s, seen[p]]) ** 2
        if distance >= reach:
            continue
        reach = 0.0
        for cell in range(len(unseen)):
            near, given, value = distances[cell], donated[cell], pool[s, unseen[cell]]
            if distance < near[-1] and not math.isnan(value):
                place = k - 1
                while place and near[place - 1] > distance:
                    near[place], given[place] = near[place - 1], given[place - 1]
                    place -= 1
                near[place], given[place] = distance, value
            reach = max(reach, near[-1])
    means = np.zeros(len(unseen))
    for cell in range(len(unseen)):
        for value in donated[cell]:  # with fewer than k neighbours, a NaN is left
            means[cell] += value / k
    return means
