"""Whether censored columns are normal given the covariates: a smooth test in Neyman's manner."""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial.legendre import leggauss, legvander
from scipy.special import chdtrc, ndtr

from sublod.stats.arrays import Floats
from sublod.stats.groups import Groups
from sublod.stats.imputation.working import Block, WorkingTable
from sublod.stats.likelihood.tobit import Tobit, find_mode
from sublod.stats.normal import truncated_moments, truncated_quantiles

SKEW, TAILS = 3, 4  # the degree of the polynomial that shows each

_MOST_ROWS, _MOST_COLUMNS = 3000, 60
_FEWEST_KNOWN = 10
_NODES, _WEIGHTS = leggauss(3)  # exact for the polynomials' means over an unknown cell


def normality_p(
    table: WorkingTable,
    covariates: Sequence[int],
    groups: Sequence[Groups],
    variables: Sequence[int],
    degrees: list[int],
) -> float:
    """The p-value of the `variables` together. Of many rows or columns, an even sample is used."""
    n = table.values.shape[1]
    rows = np.arange(0, n, -(-n // _MOST_ROWS))
    given = [c for v in covariates for c in table.blocks[v].columns]
    x = table.values[[0, *(given if 5 * len(given) < len(rows) else [])]][:, rows]
    for each in (each for each in groups if 5 * (len(x) + len(each)) < len(rows)):
        x = np.vstack([x, each.codes[rows] == np.arange(len(each))[:, None]])
    statistics = []
    for v in variables[:: max(1, -(-len(variables) // _MOST_COLUMNS))]:
        lower, upper = (ends[rows] for ends in _intervals(table, table.blocks[v]))
        if (lower == upper).sum() >= _FEWEST_KNOWN + len(x) and np.ptp(lower[lower == upper]):
            statistics.append(_score_statistic(x, lower, upper, degrees))
    return float(chdtrc(len(degrees) * len(statistics), sum(statistics))) if statistics else 1.0


def _intervals(table: WorkingTable, block: Block) -> tuple[Floats, Floats]:
    lower, upper = table.values[[block.columns[0]] * 2]
    lower[block.rows], upper[block.rows] = table.lower[block.cells], table.upper[block.cells]
    return lower, upper


def _score_statistic(x: Floats, lower: Floats, upper: Floats, degrees: list[int]) -> float:
    """For polynomials of the residuals' ranks, after a tobit fit on `x` (k, n)."""
    unknown = lower < upper
    values = np.vstack([x, np.where(unknown, 0.0, lower)])
    gram = values @ values.T + 1e-2 * np.eye(len(values))
    hidden = np.ascontiguousarray(values[:, unknown])
    tobit = Tobit(gram, hidden, lower[unknown], upper[unknown], float((~unknown).sum()))
    theta, _ = find_mode(tobit, np.append(np.zeros(len(x)), 1.0), 1e-6)

    a, b = (theta[:-1] @ x + theta[-1] * end for end in (lower, upper))
    mean, variance = truncated_moments(a, b)
    points = truncated_quantiles(a.repeat(3), b.repeat(3), np.tile((_NODES + 1) / 2, len(a)))[1]
    shape = _WEIGHTS @ legvander(2 * ndtr(points.reshape(-1, 3)) - 1, max(degrees))[..., degrees]

    # What fitting the mean and the variance has used up is taken out of the other two.
    fitted = np.column_stack([(x * mean).T, mean**2 + variance - 1])
    shape -= fitted @ np.linalg.lstsq(fitted, shape)[0]
    total = shape.sum(axis=0)
    return float(total @ np.linalg.pinv(shape.T @ shape) @ total)
