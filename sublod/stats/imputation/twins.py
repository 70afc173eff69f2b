"""Pairs of measurements that nearly determine each other."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from sublod.stats.imputation.variables import Measured
from sublod.stats.imputation.working import Block, WorkingTable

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


def twin_groups(twins: Sequence[Twins], among: Collection[int]) -> Iterator[list[int]]:
    """Each group that forms as pairs of twins are joined, the closest first."""
    groups = DisjointSet(among)
    for pair in twins:
        if pair.first in groups and pair.second in groups and groups.merge(pair.first, pair.second):
            yield sorted(groups.subset(pair.first))


def shared_cells(blocks: Sequence[Block]) -> list[int]:
    """Each variable's cells in the rows where all are unknown."""
    rows = reduce(np.intersect1d, (block.rows for block in blocks))
    cells = [block.cells.start + np.searchsorted(block.rows, rows) for block in blocks]
    return list(np.concatenate(cells))
