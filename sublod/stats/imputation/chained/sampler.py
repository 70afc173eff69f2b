"""Starting and continuing a chain."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.imputation.chained.equations import choose_regressions, flatten
from sublod.stats.imputation.chained.sweep import UNSETTLED_SWEEPS, Chain, run_sweeps
from sublod.stats.imputation.schedule import Pace, run_stretch
from sublod.stats.imputation.twins import Twins
from sublod.stats.imputation.variables import Run, Stretch
from sublod.stats.imputation.working import WorkingTable


class ChainedSampler:
    def __init__(
        self,
        table: WorkingTable,
        analyses: Sequence[Collection[int]],
        twins: Sequence[Twins],
        completed: bool = False,
    ) -> None:
        regressions = choose_regressions(table, analyses)
        self._table = table
        self._equations, self._first_parameters = flatten(table, regressions, twins, completed)
        self.shrunk = [regression.variable for regression in regressions if regression.shrunk]
        self.thinned = [regression.variable for regression in regressions if regression.thinned]
        self.widened, self.doubted = list[int](), list[int]()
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
        age = 0 if state is None else UNSETTLED_SWEEPS
        if state is None:
            state = np.concatenate([self._table.draw_marginals(rng), self._first_parameters])
        chain, shape = self._restore(state), (len(self._equations.targets), 2)

        def advance(first: int, trace: Floats, total: Floats) -> None:
            run_sweeps(self._equations, chain, age + first, trace, total, rng)

        drawn = run_stretch(stretch, self.pace, chain.fills, shape, advance, progress)
        return Run(np.concatenate([chain.fills, chain.parameters]), *drawn)

    def _restore(self, state: Floats) -> Chain:
        fills, parameters = np.split(state.copy(), [len(self._table.lower)])
        values = self._table.filled(fills)
        return Chain(values, values @ values.T, fills, parameters)
