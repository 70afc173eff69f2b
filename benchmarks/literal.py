"""Svahn and Sysoev's algorithms as they are printed: a row, a cell and a proposal at a time.

This is the slow reference for the tests and the timings. NaN marks a censored cell.
"""

import math

import numpy as np
from scipy.special import ndtr, ndtri
from sklearn.ensemble import RandomForestRegressor

from sublod.stats.arrays import Floats
from sublod.stats.selective.settings import RESPONSE_TREES, Settings


def algorithm_3(x: Floats, k: int, o_min: float) -> Floats:
    """Each chosen cell's starting value, and NaN elsewhere."""
    (n, q), known = x.shape, ~np.isnan(x)
    start = np.full(x.shape, np.nan)
    for i in range(n):
        if not o_min < known[i].sum() / q < 1:
            continue
        seen = [j for j in range(q) if known[i, j]]  # equation 6
        for cell in (j for j in range(q) if j not in seen):
            pool = [s for s in range(n) if known[s, cell] and all(known[s, j] for j in seen)]
            distance = {s: sum((x[i, p] - x[s, p]) ** 2 for p in seen) for s in pool}  # 8, squared
            nearest = sorted(pool, key=distance.__getitem__)[:k]
            if len(nearest) >= k:
                start[i, cell] = sum(x[s, cell] / k for s in nearest)
    return start


def _forest(x: Floats, y: Floats, trees: int) -> tuple[RandomForestRegressor, float]:
    forest = RandomForestRegressor(trees, max_features=1 / 3, min_samples_split=5).fit(x, y)
    return forest, float(np.sqrt(np.mean((y - forest.predict(x)) ** 2)))


def algorithm_4(
    x: Floats, y: Floats, fixed: float, limits: Floats, settings: Settings, iterations: int
) -> Floats:
    """Two things are kinder than the text: only chosen cells are drawn, and the loop is bounded."""
    rng, (n, q) = np.random.default_rng(0), x.shape
    chosen, values = np.isnan(x), np.nan_to_num(x, nan=fixed)
    if settings.variant != "nmi":
        start = algorithm_3(x, settings.k, settings.o_min)
        chosen = ~np.isnan(start)
        values[chosen] = np.minimum(start, limits[:, None])[chosen]
    for _ in range(iterations):
        chain = [_forest(values[:, j + 1 :], values[:, j], settings.trees) for j in range(q - 1)]
        response, sigma = _forest(values, y, RESPONSE_TREES)
        last = values[:, -1].mean(), values[:, -1].std()
        for i in (i for i in range(n) if chosen[i].any()):
            for _ in range(settings.max_proposals):
                for j in np.flatnonzero(chosen[i])[::-1]:
                    mean, sd = last
                    if j < q - 1:
                        mean, sd = chain[j][0].predict(values[[i], j + 1 :])[0], chain[j][1]
                    share = ndtr((limits[i] - mean) / sd) * rng.random()
                    values[i, j] = min(mean + sd * ndtri(max(share, 1e-300)), limits[i])
                residual = (y[i] - response.predict(values[[i]])[0]) / sigma
                if rng.random() < math.exp(-(residual**2) / 2):  # the density over equation 5
                    break
    return values
