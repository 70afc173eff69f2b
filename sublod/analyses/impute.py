"""The `impute` job: rounds of chains, until they have mixed and given enough imputations."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sublod.analyses import cautions
from sublod.analyses.estimates import analyse, failures
from sublod.analyses.methods import Sampler, choose_sampler
from sublod.analyses.model import ImputationModel
from sublod.analyses.plan import plan_imputation
from sublod.analyses.provenance import provenance
from sublod.analyses.stages import Done, Progress, Runner, Split
from sublod.codec import pack, unpack
from sublod.schemas.common import Notice
from sublod.schemas.jobs import ImputeOptions
from sublod.schemas.results import (
    AnalysisResult,
    ColumnDiagnostics,
    Diagnostics,
    ImputeResult,
    PooledRow,
)
from sublod.stats.arrays import Floats
from sublod.stats.imputation import schedule
from sublod.stats.imputation.mixing import Mixing, judge_mixing
from sublod.stats.imputation.twins import Twins, find_twins
from sublod.stats.imputation.variables import Run, Stretch
from sublod.tables.filled import Imputations
from sublod.tables.table import Table

_TWINS_FROM = 0.97  # the correlation from which two columns slow each other's mixing


@dataclass(frozen=True)
class _Task:
    round: int
    chain: int
    stretch: Stretch
    state: Floats | None


@dataclass(frozen=True)
class _Harvest:
    """What the accepted rounds have given, in working units."""

    kept: Floats  # (m, cells)
    total: Floats  # (cells,) summed over `draws` sweeps
    draws: int
    mixing: Mixing | None
    converged: bool


@dataclass(frozen=True)
class _State:
    round: int
    spacing: int
    sweeps: int
    harvest: _Harvest | None


class Impute(Runner):
    def __init__(self, options: ImputeOptions, table: Table) -> None:
        self.options, self.table = options, table
        self.plan = plan_imputation(options, table)

    @cached_property
    def model(self) -> ImputationModel:
        return ImputationModel(self.options, self.plan, self.table)

    @cached_property
    def twins(self) -> list[Twins]:
        return find_twins(self.model.working, _TWINS_FROM)

    @cached_property
    def _chosen(self) -> tuple[str, Sampler]:
        return choose_sampler(self.options, self.model, self.twins)

    @property
    def sampler(self) -> Sampler:
        return self._chosen[1]

    @cached_property
    def first_m(self) -> int:
        if self.options.m or self.options.analyses or not self.plan.unknown_cells:
            return self.options.m or schedule.FEWEST_IMPUTATIONS
        # With no analysis to go by, the share of unknown cells stands in for what they hide.
        share = max(float(column.unknown.mean()) for column in self.plan.columns)
        wanted = max(schedule.imputations_needed(share), self.sampler.pace.imputations)
        return schedule.affordable(wanted, self.plan.unknown_cells)

    def start(self) -> Split | Done:
        state = _State(round=0, spacing=0, sweeps=0, harvest=None)
        if not self.plan.unknown_cells:
            imputations = Imputations(self.first_m, [])
            return self._finish(state, imputations, self._analyse(imputations))
        first = schedule.first_round(self.first_m, self.options.iterations, self.sampler.pace)
        return self._split(state, first, [])

    def work(self, task: bytes, progress: Progress) -> bytes:
        todo = unpack(_Task, task)
        seed = np.random.SeedSequence(self.options.seed, spawn_key=(todo.round, todo.chain))
        rng = np.random.default_rng(seed)
        return pack(self.sampler.run(todo.state, todo.stretch, rng, progress, todo.chain))

    def merge(self, state: bytes, parts: list[bytes]) -> Split | Done:
        # Each part is let go as it is read, which saves a copy of all the fills.
        now, runs = unpack(_State, state), [unpack(Run, parts.pop(0)) for _ in range(len(parts))]
        harvest = now.harvest
        if harvest is None:
            pace, adapts = self.sampler.pace, not self.options.iterations
            mixing = judge_mixing([run.trace for run in runs], pace.models, pace.decisive)
            converged = mixing is not None and schedule.has_mixed(mixing, now.spacing)
            longer = mixing and schedule.longer_round(self.first_m, now.spacing, mixing, pace)
            if adapts and longer and not converged:
                return self._split(now, longer, runs)
            cells = self.plan.unknown_cells
            harvest = _Harvest(np.empty((0, cells)), np.zeros(cells), 0, mixing, converged)
        harvest = replace(
            harvest,
            kept=np.concatenate([harvest.kept, *(run.kept for run in runs)]),
            total=harvest.total + sum(run.mean * len(run.trace) for run in runs),
            draws=harvest.draws + sum(len(run.trace) for run in runs),
        )
        now = replace(now, harvest=harvest)
        imputations = self.model.imputations(harvest.kept, harvest.total / harvest.draws)
        results = self._analyse(imputations)
        spacing = self.options.iterations or schedule.further_spacing(now.spacing, harvest.mixing)
        lacking = self._m_wanted(results, spacing) - imputations.m
        if lacking <= 0:
            return self._finish(now, imputations, results)
        return self._split(now, schedule.share_out(lacking, spacing), runs)

    def _split(self, before: _State, stretches: list[Stretch], runs: list[Run]) -> Split:
        sweeps = sum(stretch.sweeps for stretch in stretches)
        state = _State(
            before.round + 1, stretches[0].spacing, before.sweeps + sweeps, before.harvest
        )
        tasks = [
            pack(_Task(state.round, chain, stretch, runs[chain].state if runs else None))
            for chain, stretch in enumerate(stretches)
        ]
        # How many rounds it will take is not known, so each is given a share of what is left.
        left = 0.05 if self.options.m and self.options.iterations else 0.55
        span = (1 - left**before.round, 1 - left**state.round)
        return Split(pack(state), tasks, sweeps * self.sampler.pace.sweep_seconds, span)

    def _analyse(self, imputations: Imputations) -> list[AnalysisResult]:
        return analyse(self.options.analyses, self.plan.formulas, self.table, imputations)

    def _m_wanted(self, results: list[AnalysisResult], spacing: int) -> int:
        rows = [row for result in results for row in result.pooled if isinstance(row, PooledRow)]
        if self.options.m or not rows:
            return self.first_m
        pace = self.sampler.pace
        needed = schedule.imputations_needed(max(row.riv / (1 + row.riv) for row in rows))
        in_time = self.first_m + int(pace.round_seconds / pace.sweep_seconds / spacing)
        return schedule.affordable(min(needed, in_time), self.plan.unknown_cells)

    def _finish(
        self, state: _State, imputations: Imputations, results: list[AnalysisResult]
    ) -> Done:
        diagnostics = self._diagnostics(state, imputations)
        method = self._chosen[0] if self.plan.unknown_cells else self.options.method
        method = "chained" if method == "auto" else method
        widened = self.sampler.widened if self.plan.unknown_cells else []
        settings = {
            "method": method,
            "m": imputations.m,
            "iterations": state.spacing,
            "columns": [column.name for column in self.plan.columns],
            "scales": self.model.scales if self.plan.columns else {},
            "widened": [self.plan.columns[v].name for v in widened],
            "adaptive": [key for key in ("m", "iterations") if not getattr(self.options, key)],
        }
        result = ImputeResult(
            method=method,
            m=imputations.m,
            diagnostics=diagnostics,
            analyses=results,
            notices=[
                *self.table.notices,
                *self.plan.notices,
                *self._cautions(diagnostics),
                *failures(results),
            ],
            provenance=provenance(self.options, self.table, **settings),
        )
        return Done.of(result, imputations=pack(imputations))

    def _diagnostics(self, state: _State, imputations: Imputations) -> Diagnostics:
        mixing = state.harvest.mixing if state.harvest else None
        columns = [
            ColumnDiagnostics(
                name=fills.name,
                scale=self.model.scales[fills.name],
                n_imputed=len(fills.best),
                r_hat=mixing.r_hat[index] if mixing else None,
                ess=mixing.ess[index] if mixing else None,
            )
            for index, fills in enumerate(imputations.columns)
        ]
        return Diagnostics(
            converged=state.harvest is None or state.harvest.converged,
            chains=min(self.first_m, schedule.CHAINS) if columns else 0,
            iterations=state.spacing,
            sweeps=state.sweeps,
            r_hat=mixing.worst_r_hat if mixing else None,
            ess=mixing.least_ess if mixing else None,
            columns=columns,
        )

    def _cautions(self, diagnostics: Diagnostics) -> Iterator[Notice]:
        if not diagnostics.columns:
            yield Notice(code="nothing_imputed", message="No cell could be, or had to be, imputed.")
            return
        model, formulas, names = self.model, self.plan.formulas, list(self.model.scales)
        yield from cautions.unproven_mixing(diagnostics, fixed=bool(self.options.iterations))
        yield from cautions.collinear_pairs(model, self.twins)
        yield from cautions.groups_without_detects(model)
        yield from cautions.floors_that_bind(model)
        yield from cautions.regularised(names, self.sampler)
        yield from cautions.unsupported_terms(
            self.options.analyses, formulas, model.scales, self.table, formulas
        )
