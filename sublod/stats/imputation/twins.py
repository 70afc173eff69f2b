"""Pairs of measurements that nearly determine each other."""

from dataclasses import dataclass

import numpy as np

from sublod.stats.imputation.variables import Measured
from sublod.stats.imputation.working import WorkingTable

_FEWEST_ROWS = 5


@dataclass(frozen=True)
class Twins:
    first: int
    second: int
    correlation: float


def find_twins(table: WorkingTable, threshold: float) -> list[Twins]:
    """Pairs of variables, closest first, that correlate beyond `threshold` where both are known."""
    measured = [i for i, block in enumerate(table.blocks) if isinstance(block.variable, Measured)]
    if len(measured) < 2:
        return []
    known = 1.0 * np.stack([~table.blocks[i].variable.unknown for i in measured])
    values = known * table.values[[table.blocks[i].columns[0] for i in measured]]
    count, total = known @ known.T, values @ known.T
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = values**2 @ known.T - total**2 / count
        correlation = (values @ values.T - total * total.T / count) / np.sqrt(variance * variance.T)
    varies = np.minimum(variance, variance.T) > 1e-9 * count
    close = np.triu((np.abs(correlation) > threshold) & (count >= _FEWEST_ROWS) & varies, 1)
    pairs = [
        Twins(measured[a], measured[b], float(np.clip(correlation[a, b], -1, 1)))
        for a, b in np.argwhere(close)
    ]
    return sorted(pairs, key=lambda pair: -round(abs(pair.correlation), 9))
