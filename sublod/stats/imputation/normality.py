"""Whether the columns of a working table are normal, given its covariates."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import chdtrc

from sublod.stats.arrays import Floats
from sublod.stats.groups import Groups
from sublod.stats.imputation.working import Block, WorkingTable
from sublod.stats.likelihood.normality import SKEW, TAILS, chi_squared, shape_scores, tested_rows

_MOST_COLUMNS = 60


class Normality:
    """Tests on one table. Of many rows or columns, an even sample is used."""

    def __init__(
        self, table: WorkingTable, covariates: Sequence[int], groups: Sequence[Groups]
    ) -> None:
        n = table.values.shape[1]
        rows = np.arange(n)[tested_rows(n)]
        given = [c for v in covariates for c in table.blocks[v].columns]
        x = table.values[[0, *(given if 5 * len(given) < len(rows) else [])]][:, rows]
        for each in (each for each in groups if 5 * (len(x) + len(each)) < len(rows)):
            x = np.vstack([x, each.codes[rows] == np.arange(len(each))[:, None]])
        self._table, self._rows, self._x = table, rows, x
        self._scores = cache(self._scores_of)

    def p_value(self, variables: Sequence[int], faults: list[int]) -> float:
        """Of the `variables` together, against SKEW, TAILS or both."""
        found = self._statistics(variables, faults)
        return float(chdtrc(len(faults) * len(found), sum(found))) if found else 1.0

    def misfit(self, variables: Sequence[int]) -> float:
        """The size of both faults: a variable's chi-squared, beyond chance, for each row."""
        return (float(np.mean(self._statistics(variables, [SKEW, TAILS]))) - 2) / len(self._rows)

    def _statistics(self, variables: Sequence[int], faults: list[int]) -> list[float]:
        sampled = variables[:: max(1, -(-len(variables) // _MOST_COLUMNS))]
        return [
            chi_squared(own[:, faults]) for own in map(self._scores, sampled) if own is not None
        ]

    def _scores_of(self, variable: int) -> Floats | None:
        block = self._table.blocks[variable]
        lower, upper = (ends[self._rows] for ends in _intervals(self._table, block))
        return shape_scores(self._x, lower, upper)


def _intervals(table: WorkingTable, block: Block) -> tuple[Floats, Floats]:
    lower, upper = table.values[[block.columns[0]] * 2]
    lower[block.rows], upper[block.rows] = table.lower[block.cells], table.upper[block.cells]
    return lower, upper
