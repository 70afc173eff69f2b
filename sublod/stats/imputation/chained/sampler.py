"""Starting and continuing a chain."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.imputation.chained.equations import choose_regressions, flatten
from sublod.stats.imputation.chained.sweep import UNSETTLED_SWEEPS, Chain, run_sweeps
from sublod.stats.imputation.schedule import Pace
from sublod.stats.imputation.twins import Twins
from sublod.stats.imputation.variables import Categorical, Run, Stretch
from sublod.stats.imputation.working import WorkingTable
from sublod.stats.normal import draw_truncated

_BATCH_SECONDS = 0.1  # between progress reports


class ChainedSampler:
    def __init__(
        self, table: WorkingTable, analyses: Sequence[Collection[int]], twins: Sequence[Twins]
    ) -> None:
        regressions = choose_regressions(table, analyses)
        self._table = table
        self._equations, self._first_parameters = flatten(table, regressions, twins)
        self.shrunk = [regression.variable for regression in regressions if regression.shrunk]
        self.thinned = [regression.variable for regression in regressions if regression.thinned]
        self.widened = list[int]()
        self.pace = Pace(sum(self._seconds(r.variable, len(r.predictors) + 2) for r in regressions))

    def _seconds(self, variable: int, size: int) -> float:
        """A rough cost of one update."""
        block, (width, n) = self._table.blocks[variable], self._table.values.shape
        per_row = 120 + 2 * size + size**2 / 15 + width
        rows = len(block.rows) + 3 * n * (len(block.columns) - 1)
        return 1e-9 * float(3000 + rows * per_row + size**3 / 2)

    def run(
        self,
        state: Floats | None,
        stretch: Stretch,
        rng: np.random.Generator,
        progress: Callable[[float], None],
        number: int = 0,
    ) -> Run:
        """Continue the chain that stopped at `state`, or start a new one."""
        chain = self._restore(self._start(rng) if state is None else state)
        age = 0 if state is None else UNSETTLED_SWEEPS
        trace = np.empty((stretch.sweeps, len(self._equations.targets), 2))
        kept, total = np.empty((stretch.keep, len(chain.fills))), np.zeros(len(chain.fills))
        batch = max(1, int(_BATCH_SECONDS / self.pace.sweep_seconds))

        def advance(start: int, stop: int, total: Floats) -> None:
            for first in range(start, stop, batch):
                last = min(first + batch, stop)
                run_sweeps(self._equations, chain, age + first, trace[first:last], total, rng)
                progress(last / stretch.sweeps)

        advance(0, stretch.burn_in, total.copy())
        for index, start in enumerate(range(stretch.burn_in, stretch.sweeps, stretch.spacing)):
            advance(start, start + stretch.spacing, total)
            kept[index] = chain.fills
        trace = trace[stretch.burn_in :]
        return Run(np.concatenate([chain.fills, chain.parameters]), kept, total / len(trace), trace)

    def _start(self, rng: np.random.Generator) -> Floats:
        """Fills from each variable's own distribution."""
        fills = draw_truncated(self._table.lower, self._table.upper, rng)
        for block in self._table.blocks:
            if isinstance(block.variable, Categorical):
                seen = block.variable.codes[~block.variable.unknown]
                fills[block.cells] = rng.choice(seen, len(block.rows))
        return np.concatenate([fills, self._first_parameters])

    def _restore(self, state: Floats) -> Chain:
        fills, parameters = np.split(state.copy(), [len(self._table.lower)])
        values = self._table.filled(fills)
        return Chain(values, values @ values.T, fills, parameters)
