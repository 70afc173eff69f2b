"""Starting and continuing the chains of the joint model."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.imputation.joint import structure
from sublod.stats.imputation.joint.chain import Chain, Shape
from sublod.stats.imputation.joint.freedom import Freedom, choose_freedom
from sublod.stats.imputation.joint.gaps import Gaps
from sublod.stats.imputation.joint.outcome import CompatibleChain
from sublod.stats.imputation.joint.unseen import Doubt
from sublod.stats.imputation.schedule import CHAINS, Pace
from sublod.stats.imputation.setting import Setting
from sublod.stats.imputation.twins import Twins
from sublod.stats.imputation.variables import Run, Stretch
from sublod.stats.imputation.working import WorkingTable

_FOR_CELL_INTERVALS = 200  # imputations
_FEWEST_FOR_FACTORS = 3
_FIRST_SECONDS, _ROUND_SECONDS = 3.0, 4.0  # of estimated work
_SWEEPS, _ANALYSED_SWEEPS = 2400, 8000  # that a round may have, even where they take longer
_ROWS_PER_COLUMN = 5  # with fewer detects than this, a column leans on the shrinkage


class JointSampler:
    """For a table that is clearly not normal, two models take turns from chain to chain.

    In one, each column's margin bends. In the other, common factors are mixtures. They differ most
    in the unseen tail, which no data can decide, so their average errs less than either.
    """

    BURN_IN = 60

    def __init__(
        self,
        table: WorkingTable,
        analyses: Sequence[Collection[int]],
        twins: Sequence[Twins],
        setting: Setting,
        normal: bool = False,
    ) -> None:
        self._table, self._analyses, self._twins = table, analyses, twins
        self._setting = setting
        self.roles = roles = structure.assign_roles(table, analyses, twins, setting)
        self._incomplete = [v for v, block in enumerate(table.blocks) if len(block.rows)]
        self._freedom = (
            Freedom() if normal else choose_freedom(table, roles, analyses, twins, setting)
        )
        width, n = table.values.shape
        scarce = n - _ROWS_PER_COLUMN * (width - 2)
        modelled = [*roles.analysed, *roles.others] if roles.others else []
        self.shrunk = [v for v in sorted(modelled) if len(table.blocks[v].rows) > max(scarce, 0)]
        self.thinned, self.widened = list[int](), sorted(self._freedom.doubted.others)
        self.doubted = sorted(self._freedom.doubted.analysed)
        self.is_flexible = self._freedom != Freedom()
        self.pace = self._pace()

    def _pace(self) -> Pace:
        roles, (width, n) = self.roles, self._table.values.shape
        p, setting = len(roles.analysed) + len(roles.responses) + len(roles.others), self._setting
        per_cell = 8 + 0.35 * min(p, structure.ONE_BLOCK) + 0.3 * (width - p)
        seconds = 1e-9 * (1e5 + p * (4000 + n * per_cell) + 25 * len(self._table.lower))
        seconds += 1e-9 * (width - p) ** 2 * (0.1 * n + 0.05 * (width - p))
        seconds += self._gaps.sampler.pace.sweep_seconds if self._gaps else 0
        seconds *= 1 + 1.5 * len(setting.groups)
        analysed = {v for analysis in self._analyses for v in analysis}
        traced = [*self._incomplete, *setting.corrected * setting.removed]
        decisive = [place for place, v in enumerate(traced) if v in analysed]
        if setting.outcome:
            seconds += 1e-9 * (1e5 + 100 * n + len(roles.analysed) * (5e4 + 100 * n))
            decisive.append(len(traced))
        mixes = self._freedom.irregular and not setting.groups
        models = 2 if mixes and len(roles.others) >= _FEWEST_FOR_FACTORS else 1
        always = bool(setting.groups or setting.outcome)
        # A mixture wanders slowly among its modes, and the best estimates gain from seeing many.
        longest = 1000 if models > 1 else 300 if always else 200
        sweeps = min(max(_FIRST_SECONDS / CHAINS / seconds, 100), longest)
        most = min(
            max(_ROUND_SECONDS, seconds * (_ANALYSED_SWEEPS if decisive else _SWEEPS)),
            Pace.most_seconds,
        )
        m = _FOR_CELL_INTERVALS if self._freedom.irregular else Pace.imputations
        return Pace(seconds, self.BURN_IN, int(sweeps), most, models, decisive or None, m, always)

    @cached_property
    def _gaps(self) -> Gaps | None:
        gappy = any(len(self._table.blocks[v].rows) for v in self.roles.covariates)
        proposes = bool(self._setting.outcome)
        return Gaps(self._table, self.roles, self._analyses, proposes) if gappy else None

    def _shape(self, mixtures: bool) -> Shape:
        others, heavy = self.roles.others, self._freedom.heavy_tails
        bending = self._freedom.bending - set(others if mixtures else ()).difference(
            *self._analyses
        )
        if len(others) <= structure.ONE_BLOCK and not mixtures:
            return Shape([others] if others else [], self._table.values[:0], False, bending, heavy)
        unit = structure.unit_rows(self._table, others, self._setting.groups)
        pairs = [(pair.first, pair.second) for pair in self._twins]
        pairs += [] if mixtures else structure.closest_pairs(unit, others)
        blocks = structure.join_blocks(others, pairs)
        return Shape(blocks, structure.principal_scores(unit), mixtures, bending, heavy)

    def run(
        self,
        state: Floats | None,
        stretch: Stretch,
        rng: np.random.Generator,
        progress: Callable[[float], None],
        number: int,
    ) -> Run:
        """Continue the chain that stopped at `state`, or start a new one."""
        protected = {v for analysis in self._analyses for v in analysis}
        shape = self._shape(mixtures=number % self.pace.models == 1)
        kind = CompatibleChain if self._setting.outcome else Chain
        chain = kind(self._table, self.roles, shape, protected, self._twins, self._setting)
        gaps, of_gaps, fills = self._gaps, None, chain.cells.fills
        if state is None:
            chain.start(rng)
        else:
            *parts, of_gaps = np.split(state, np.cumsum([array.size for array in chain.state]))
            for array, part in zip(chain.state, parts, strict=True):
                array[:] = part.reshape(array.shape)
            if gaps:
                gaps.restore(chain, of_gaps)

        firsts = np.array([self._table.blocks[v].cells.start for v in self._incomplete], dtype=int)
        doubt = Doubt(self._table, chain.reach, self._freedom.doubted)
        trace, kept, total = [], [], np.zeros(1)
        for sweep in range(-stretch.burn_in, stretch.sweeps - stretch.burn_in):
            chain.sweep(rng)
            keeps = (sweep + 1) % stretch.spacing == 0
            if gaps and (keeps or sweep % 2 == 0 or not gaps.are_few):
                of_gaps = gaps.redraw(chain, of_gaps, rng)
            if sweep >= 0:
                removed, stretches = chain.removed(), doubt.draw_stretches(rng)
                effects, depths = [each.ravel() for each in removed], fills - chain.reach.limits
                total = total + (np.concatenate([fills, *effects]) if effects else fills)
                # Where an analysis rests on a column, the noise must not hide slow mixing.
                shown = np.where(doubt.is_other, stretches, 1.0)
                sums = [np.add.reduceat(depths**k, firsts) * shown**k for k in (1, 2)]
                traced = [np.transpose(sums), *(each[:, [0, -1]] for each in removed)]
                trace.append(np.concatenate([*traced, chain.summary()]))
                if keeps:
                    kept.append(np.concatenate([doubt.widen(fills, stretches, rng), *effects]))
            progress((stretch.burn_in + sweep + 1) / stretch.sweeps)
        arrays = [*chain.state, *([] if of_gaps is None else [of_gaps])]
        state = np.concatenate([array.ravel() for array in arrays])
        return Run(state, np.array(kept), total / len(trace), np.array(trace))
