"""The joint model of one measurement in one kind of group: a censored random-intercept regression.

Its whole sweep fits in a kernel, which makes it some thirty times quicker on a small table.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sublod.stats.arrays import Floats, Ints
from sublod.stats.imputation.intercepts import draw_both, draw_stretch, draw_variance
from sublod.stats.imputation.schedule import Pace, run_stretch
from sublod.stats.imputation.setting import Setting
from sublod.stats.imputation.variables import Run, Stretch
from sublod.stats.imputation.working import WorkingTable
from sublod.stats.kernel import kernel
from sublod.stats.linalg import assign, combine, dot, moved
from sublod.stats.normal import draw_truncated

_MOST_ROWS = 5000  # beyond that the general sampler is as quick, and better at large empty groups
MEAN_FILL, LOG_RESIDUAL_VARIANCE, LOG_GROUP_VARIANCE, COEFFICIENTS = range(4)  # of a trace
_WEAK_SD = 5.0  # of a coefficient, in SDs


class _Data(NamedTuple):
    x: Floats  # (k, n)
    gram: Floats
    sums: Floats  # (k, groups) of `x`, whose first row is the intercept
    codes: Ints
    rows: Ints  # of the unknown cells
    lower: Floats
    upper: Floats


@kernel
def _draw_parameters(
    data: _Data, y: Floats, variances: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """The coefficients, the intercepts and the residuals. `variances` (2,) are drawn in place."""
    sd, sizes, gram = math.sqrt(variances[0]), data.sums[0], data.gram.copy()
    by_term, by_group, precisions = np.empty(len(gram)), np.zeros(len(sizes)), sizes.copy()
    for k in range(len(gram)):
        by_term[k], gram[k, k] = dot(data.x[k], y) / sd, gram[k, k] + (sd / _WEAK_SD) ** 2
    for i in range(len(y)):
        by_group[np.uint64(data.codes[i])] += y[i] * (1 / sd)
    for g in range(len(sizes)):
        precisions[g] += variances[0] / variances[1]
    coefficients, intercepts = draw_both(gram, data.sums, precisions, by_term, by_group, rng)

    left = moved(by_group, combine(data.sums, coefficients), -1.0)
    precision = 0.0
    for g in range(len(sizes)):
        precision += sizes[g] * intercepts[g] ** 2
    factor = draw_stretch(variances[1], dot(left, intercepts), precision, rng)
    for g in range(len(sizes)):
        intercepts[g] *= factor * sd
    for k in range(len(gram)):
        coefficients[k] *= sd
    residuals = moved(y, combine(data.x, coefficients), -1.0)
    for i in range(len(y)):
        residuals[i] -= intercepts[np.uint64(data.codes[i])]
    variances[0] = (dot(residuals, residuals) + 1e-3) / (2 * rng.standard_gamma((len(y) + 1) / 2))
    variances[1] = draw_variance(intercepts, variances[1] * factor**2, rng)
    return coefficients, intercepts, residuals


@kernel
def _run_sweeps(
    data: _Data, y: Floats, state: Floats, trace: Floats, total: Floats, rng: np.random.Generator
) -> None:
    """`state` has the fills, the intercepts less their mean, and the two variances."""
    cells, variances = len(data.rows), state[-2:]
    a, b = np.empty(cells), np.empty(cells)
    for sweep in range(len(trace)):
        coefficients, intercepts, residuals = _draw_parameters(data, y, variances, rng)
        sd, own, summed = math.sqrt(variances[0]), trace[sweep, 0], 0.0
        for c in range(cells):
            state[c] = y[data.rows[c]] - residuals[data.rows[c]]
            a[c], b[c] = (data.lower[c] - state[c]) / sd, (data.upper[c] - state[c]) / sd
        drawn = draw_truncated(a, b, rng)
        for c in range(cells):
            y[data.rows[c]] = state[c] = state[c] + sd * drawn[c]
            summed += state[c]
        level = dot(intercepts, data.sums[0]) / len(y)
        for g in range(len(intercepts)):
            state[cells + g] = intercepts[g] - level
        for c in range(len(total)):
            total[c] += state[c]
        own[MEAN_FILL], own[LOG_RESIDUAL_VARIANCE] = summed / max(cells, 1), math.log(variances[0])
        own[LOG_GROUP_VARIANCE] = math.log(variances[1])
        assign(own[COEFFICIENTS:], coefficients)


class OneAnalyteSampler:
    @staticmethod
    def suits(table: WorkingTable, modelled: list[int], setting: Setting) -> bool:
        """It shrinks no coefficient, and fills no covariate."""
        width, n = table.values.shape
        if len(modelled) != 1 or len(setting.groups) != 1 or setting.outcome:
            return False
        return (
            len(table.blocks[modelled[0]].rows) == len(table.lower)
            and 10 * width <= n <= _MOST_ROWS
        )

    def __init__(self, table: WorkingTable, variable: int, setting: Setting) -> None:
        (groups,), block = setting.groups, table.blocks[variable]
        x, self._y = np.delete(table.values, block.columns, axis=0), table.values[block.columns[0]]
        self._data = _Data(
            x, x @ x.T, groups.sums(x), groups.codes, block.rows, table.lower, table.upper
        )
        self._drawn = len(block.rows) + setting.removed * len(groups)
        self.shrunk, self.thinned, self.widened, self.doubted = (list[int]() for _ in range(4))
        k, n = x.shape
        work = 3000 + n * (5 + k) + len(groups) * (20 + k**2 / 8) + 50 * len(block.rows) + k**3 / 6
        self.pace = Pace(1e-9 * work, burn_in=100, first_sweeps=250, always_burns_in=True)

    def run(
        self,
        state: Floats | None,
        stretch: Stretch,
        rng: np.random.Generator,
        progress: Callable[[float], None],
        number: int = 0,
    ) -> Run:
        data, y = self._data, self._y.copy()
        if state is None:
            fills = draw_truncated(data.lower, data.upper, rng)
            state = np.concatenate([fills, 0 * data.sums[0], rng.uniform(0.1, 1, 2)])
        now = state.copy()
        y[data.rows] = now[: len(data.rows)]

        def advance(first: int, trace: Floats, total: Floats) -> None:
            _run_sweeps(data, y, now, trace, total, rng)

        shape = (1, COEFFICIENTS + len(data.x))
        return Run(
            now, *run_stretch(stretch, self.pace, now[: self._drawn], shape, advance, progress)
        )
