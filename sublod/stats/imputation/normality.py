"""Whether censored columns are normal given the covariates: a smooth test in Neyman's manner."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.polynomial.legendre import leggauss, legvander
from scipy.special import chdtrc, ndtr

from sublod.stats.arrays import Floats
from sublod.stats.groups import Groups
from sublod.stats.imputation.working import Block, WorkingTable
from sublod.stats.likelihood.tobit import Tobit, find_mode
from sublod.stats.normal import truncated_moments, truncated_quantiles

SKEW, TAILS = range(2)  # shown by the polynomials of degree 3 and 4

_MOST_ROWS, _MOST_COLUMNS = 3000, 60
_FEWEST_KNOWN = 10
_NODES, _WEIGHTS = leggauss(3)  # exact for the polynomials' means over an unknown cell


class Normality:
    """Tests on one table. Of many rows or columns, an even sample is used."""

    def __init__(
        self, table: WorkingTable, covariates: Sequence[int], groups: Sequence[Groups]
    ) -> None:
        n = table.values.shape[1]
        rows = np.arange(0, n, -(-n // _MOST_ROWS))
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
        tested = (own[:, faults] for own in map(self._scores, sampled) if own is not None)
        return [float(own.sum(0) @ np.linalg.pinv(own.T @ own) @ own.sum(0)) for own in tested]

    def _scores_of(self, variable: int) -> Floats | None:
        block = self._table.blocks[variable]
        lower, upper = (ends[self._rows] for ends in _intervals(self._table, block))
        known = lower[lower == upper]
        if len(known) < _FEWEST_KNOWN + len(self._x) or not np.ptp(known):
            return None
        return _scores(self._x, lower, upper)


def _intervals(table: WorkingTable, block: Block) -> tuple[Floats, Floats]:
    lower, upper = table.values[[block.columns[0]] * 2]
    lower[block.rows], upper[block.rows] = table.lower[block.cells], table.upper[block.cells]
    return lower, upper


def _scores(x: Floats, lower: Floats, upper: Floats) -> Floats:
    """Polynomials (n, 2) of the residuals' ranks, after a tobit fit on `x` (k, n)."""
    unknown = lower < upper
    values = np.vstack([x, np.where(unknown, 0.0, lower)])
    gram = values @ values.T + 1e-2 * np.eye(len(values))
    hidden = np.ascontiguousarray(values[:, unknown])
    tobit = Tobit(gram, hidden, lower[unknown], upper[unknown], float((~unknown).sum()))
    theta, _ = find_mode(tobit, np.append(np.zeros(len(x)), 1.0), 1e-6)

    a, b = (theta[:-1] @ x + theta[-1] * end for end in (lower, upper))
    mean, variance = truncated_moments(a, b)
    points = truncated_quantiles(a.repeat(3), b.repeat(3), np.tile((_NODES + 1) / 2, len(a)))[1]
    shape = _WEIGHTS @ legvander(2 * ndtr(points.reshape(-1, 3)) - 1, 4)[..., 3:]

    # What fitting the mean and the variance has used up is taken out of the other two.
    fitted = np.column_stack([(x * mean).T, mean**2 + variance - 1])
    scores: Floats = shape - fitted @ np.linalg.lstsq(fitted, shape)[0]
    return scores
