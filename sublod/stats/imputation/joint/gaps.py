"""Gaps in the joint model's covariates, which chained equations fill between its sweeps."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.imputation.chained.sampler import ChainedSampler
from sublod.stats.imputation.chained.sweep import UNSETTLED_SWEEPS
from sublod.stats.imputation.joint.chain import Chain
from sublod.stats.imputation.joint.outcome import CompatibleChain, rejected
from sublod.stats.imputation.joint.structure import Roles
from sublod.stats.imputation.variables import Stretch
from sublod.stats.imputation.working import WorkingTable

_MOST_PREDICTORS = 30  # among the measurements outside the analyses
_FEW = 0.1  # of a column: such gaps mix at once, and need not be redrawn in every sweep


class Gaps:
    """The equations see a narrower table, in which the joint model's fills count as known.

    Before an outcome they only propose. It and the other measurements then accept a row or not.
    """

    def __init__(
        self, table: WorkingTable, roles: Roles, analyses: Sequence[Collection[int]], proposes: bool
    ) -> None:
        self._gappy = [table.blocks[v] for v in roles.covariates if len(table.blocks[v].rows)]
        self.are_few = max(len(each.rows) for each in self._gappy) <= _FEW * table.values.shape[1]
        centred = table.values - table.values.mean(axis=1, keepdims=True)
        products = centred[np.concatenate([block.columns for block in self._gappy])] @ centred.T
        closeness = np.abs(products).max(axis=0).round(6)
        closest = sorted(roles.others, key=lambda v: -closeness[table.blocks[v].columns[0]])
        closest = [] if proposes else closest
        self._measured = [table.blocks[v] for v in (*roles.analysed, *closest[:_MOST_PREDICTORS])]
        variables = [*roles.covariates, *roles.analysed, *closest[:_MOST_PREDICTORS]]

        blocks, columns, cells = [], [0], list[int]()
        for place, block in enumerate(table.blocks[v] for v in variables):
            rows = block.rows if place < len(roles.covariates) else block.rows[:0]
            own = len(columns) + np.arange(len(block.columns))
            span = slice(len(cells), len(cells) + len(rows))
            blocks.append(replace(block, columns=own, rows=rows, cells=span))
            columns += block.columns.tolist()
            cells += range(block.cells.start, block.cells.start + len(rows))
        self._cells, self._given = cells, len(columns) - len(self._measured)
        self._table = WorkingTable(
            table.values[columns], blocks, table.lower[cells], table.upper[cells]
        )
        kept = [[variables.index(v) for v in analysis if v in variables] for analysis in analyses]
        self.sampler = ChainedSampler(self._table, kept, [], proposes)

    def redraw(self, chain: Chain, state: Floats | None, rng: np.random.Generator) -> Floats:
        """One sweep of the equations, from their `state` to the next, which is returned."""
        for values, block in zip(self._table.values[self._given :], self._measured, strict=True):
            values[block.rows] = chain.cells.fills[block.cells]
        stretch = Stretch(UNSETTLED_SWEEPS if state is None else 0, 1, 1)
        new = self.sampler.run(state, stretch, rng, lambda done: None).state
        if state is not None and isinstance(chain, CompatibleChain):
            before = chain.row_log_likelihoods()
            self.restore(chain, new)
            stays = rejected(chain.row_log_likelihoods() - before, rng)[
                chain.cells.rows[self._cells]
            ]
            np.copyto(new[: len(stays)], state[: len(stays)], where=stays)
        self.restore(chain, new)
        return new

    def restore(self, chain: Chain, state: Floats) -> None:
        fills = state[: len(self._cells)]
        chain.cells.fills[self._cells] = fills
        chain.values[: self._given] = self._table.filled(fills)[: self._given]
