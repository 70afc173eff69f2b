"""The fills that lie beyond what a column's data show."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.imputation.variables import Measured
from sublod.stats.imputation.working import WorkingTable

# In the column's SDs. Heavy tails on a log scale would otherwise give fills with no finite mean.
_BEYOND_A_LIMIT, _BEYOND_THE_DATA = 6.0, 2.0
# Variances of the log of a fill's depth: one for a column, and one, over its detects, for a cell.
_COLUMN_DOUBT, _CELL_DOUBT, _MOST_CELL_DOUBT = 0.15, 20.0, 0.7
_ANALYSED_DOUBT = 0.07  # what real columns show beyond the posterior's own variance


class Reach:
    """How far each cell's fills may lie: to its own end, but not absurdly far beyond the data.

    An end beyond all data, such as a floor at zero, counts as open. In a column whose margin bends
    it would only squeeze the scores, so there the sampler does not see it, and fills bend away.
    """

    def __init__(self, table: WorkingTable, bending: Collection[int]) -> None:
        self.ends = np.array([table.lower, table.upper])
        self.is_open = np.zeros(self.ends.shape, dtype=bool)
        self.lowest: dict[int, float] = {}  # each measurement's lowest value or limit
        bends = np.zeros(len(table.lower), dtype=bool)
        for v, block in enumerate(table.blocks):
            if isinstance(block.variable, Measured):
                self._close(table, v)
                bends[block.cells] = v in bending
        self.sampled = np.where(self.is_open & bends, [[-np.inf], [np.inf]], self.ends)
        below, above = self.is_open
        self.limits = np.where(below == above, 0.0, np.where(below, table.upper, table.lower))
        self._bent = np.flatnonzero(bends & (below | above))
        room = np.abs(self.ends - self.limits).clip(min=1e-9)
        self._inverse_room = np.array([[-1], [1]]) * self.is_open / room

    def _close(self, table: WorkingTable, v: int) -> None:
        block = table.blocks[v]
        known = table.values[block.columns[0]][~block.variable.unknown]
        (a, b), (below, above) = self.ends[:, block.cells], self.is_open[:, block.cells]
        low = self.lowest[v] = min(known.min(initial=np.inf), b.min(initial=np.inf))
        high = max(known.max(initial=-np.inf), a.max(initial=-np.inf))
        below[:], above[:] = a < low, np.isinf(b)
        down = _BEYOND_A_LIMIT if (below & ~above).any() else _BEYOND_THE_DATA
        up = _BEYOND_A_LIMIT if (above & ~below).any() else _BEYOND_THE_DATA
        a[:], b[above] = a.clip(min=min(low, 0) - down), max(high, 0) + up

    def keep_inside(self, fills: Floats) -> None:
        cells = self._bent
        fills[cells] = self.inside(fills[cells] - self.limits[cells], cells)

    def inside(self, depths: Floats, cells: np.ndarray) -> Floats:
        """Fills at `depths` from their limits, which give way smoothly as they near an open end."""
        down, up = self._inverse_room
        share = np.maximum(depths * down[cells], depths * up[cells])
        eighth_power = np.square(np.square(np.square(share)))
        fills: Floats = self.limits[cells] + depths / np.sqrt(np.sqrt(np.sqrt(1 + eighth_power)))
        return fills


@dataclass(frozen=True)
class Doubted:
    """Variables. Those of an analysis are doubted only as a whole, or its slopes would weaken."""

    others: frozenset[int] = frozenset()
    analysed: frozenset[int] = frozenset()
    strength: float = 0.0  # for the analysed, up to 1


class Doubt:
    """Where the seen values fit no simple law, the unseen ones lie farther off than any model says.

    So each draw's distance from its limit is multiplied by a random factor with a mean of 1. The
    factor's size is what gives intervals their coverage on real tables with known values.
    """

    def __init__(self, table: WorkingTable, reach: Reach, doubted: Doubted) -> None:
        sizes = np.array([len(block.rows) for block in table.blocks])
        incomplete, sizes = np.flatnonzero(sizes), sizes[sizes > 0]
        others, analysed = (
            np.isin(incomplete, list(v)) for v in (doubted.others, doubted.analysed)
        )
        owners = np.arange(len(sizes)).repeat(sizes)
        self._reach, self.is_other = reach, others
        self._cells = np.flatnonzero((reach.is_open.sum(axis=0) == 1) & (others | analysed)[owners])
        self._owners = owners[self._cells]
        self._column_variance = (
            _COLUMN_DOUBT * others + _ANALYSED_DOUBT * doubted.strength * analysed
        )
        self._floored = (np.isfinite(table.lower) & (table.lower == reach.ends[0]))[self._cells]
        self._floored &= reach.is_open[0, self._cells]
        detects = table.values.shape[1] + 1 - sizes
        self._cell_variance = others * (_CELL_DOUBT / detects).clip(max=_MOST_CELL_DOUBT)

    def draw_stretches(self, rng: np.random.Generator) -> Floats:
        """A factor for each incomplete variable."""
        return _factors(self._column_variance, rng)

    def widen(self, fills: Floats, stretches: Floats, rng: np.random.Generator) -> Floats:
        cells, widened = self._cells, fills.copy()
        factors = stretches[self._owners] * _factors(self._cell_variance[self._owners], rng)
        widened[cells] = self._reach.inside((fills - self._reach.limits)[cells] * factors, cells)
        floored = cells[self._floored]  # their depth is in logs, or they would pile up on the floor
        floors, limits = self._reach.ends[:, floored]
        shares = ((fills[floored] - floors) / (limits - floors)).clip(min=0)
        widened[floored] = floors + (limits - floors) * shares ** factors[self._floored]
        return widened


def _factors(variances: Floats, rng: np.random.Generator) -> Floats:
    factors: Floats = np.exp(rng.standard_normal(len(variances)) * variances**0.5 - variances / 2)
    return factors
