"""One set of imputations: rounds of chains, until they have mixed and given enough."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sublod.analyses import cautions
from sublod.analyses.answers import Answers, answer
from sublod.analyses.methods import Sampler, choose_sampler
from sublod.analyses.model import ImputationModel
from sublod.analyses.plan import Plan
from sublod.analyses.scopes import Scope
from sublod.analyses.stages import Progress, Split, Stages
from sublod.codec import pack, unpack
from sublod.schemas.common import Notice
from sublod.schemas.jobs import ImputeOptions
from sublod.schemas.results import ColumnDiagnostics, Diagnostics, ImputationUsed
from sublod.stats.arrays import Floats
from sublod.stats.imputation import schedule
from sublod.stats.imputation.mixing import Mixing, judge_mixing
from sublod.stats.imputation.twins import Twins, find_twins
from sublod.stats.imputation.variables import Run, Stretch
from sublod.tables.filled import Imputations
from sublod.tables.table import Table

_TRACED, _POINTS = 6, 150
_NEAR_ENOUGH = 0.15  # of the imputations: their number is no better known, and a round has a cost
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
    mixing: Mixing | None
    converged: bool
    traces: Floats  # (variables, chains, points) of the mean fill, thinned


@dataclass(frozen=True)
class _Sweeps:
    """Those after the burn-in."""

    count: int
    total: Floats  # (cells,) of their fills
    traces: list[Floats]  # by chain, until they have been accepted

    def extended(self, runs: list[Run]) -> Self:
        count = self.count + sum(len(run.trace) for run in runs)
        total = self.total + sum(run.mean * len(run.trace) for run in runs)
        traces = [run.trace for run in runs]
        traces[: len(self.traces)] = map(np.concatenate, zip(self.traces, traces, strict=False))
        return type(self)(count, total, traces)


_NO_SWEEPS = _Sweeps(0, np.zeros(1), [])


@dataclass(frozen=True)
class _State:
    round: int
    spacing: int
    sweeps: int
    counted: _Sweeps
    harvest: _Harvest | None


@dataclass(frozen=True)
class Imputed:
    imputations: Imputations
    answers: Answers
    method: str
    diagnostics: Diagnostics
    notices: list[Notice]
    scales: dict[str, str]
    widened: list[str]
    traces: dict[str, Floats]  # (chains, points) of the columns that mixed worst


class Rounds(Stages[Imputed]):
    def __init__(
        self, options: ImputeOptions, scope: Scope, plan: Plan, table: Table, number: int = 0
    ) -> None:
        """Each `number` within a job has seeds of its own."""
        self.options, self.scope, self.plan, self.table = options, scope, plan, table
        self._number, self._key = number, (number,) if number else ()
        self._is_idle = plan.open.isdisjoint(column.name for column in scope.columns)

    @cached_property
    def model(self) -> ImputationModel:
        return ImputationModel(self.scope, self.plan, self.table, self.options.method == "chained")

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
    def _cells(self) -> int:
        """What one imputation stores."""
        setting = self.model.setting
        effects = len(setting.corrected) * sum(map(len, setting.groups[: setting.removed]))
        return len(self.model.working.lower) + effects

    @cached_property
    def first_m(self) -> int:
        scope = self.scope
        if self.options.m or self._is_idle:
            return self.options.m or schedule.FEWEST_IMPUTATIONS
        if any(each.request.statistic == "per_sample" for each in scope.quantities):
            return schedule.affordable(schedule.MOST_IMPUTATIONS, self._cells)
        if scope.models or scope.quantities:
            return schedule.FEWEST_IMPUTATIONS
        # With no analysis to go by, the share of unknown cells stands in for what they hide.
        share = max(float(column.unknown.mean()) for column in scope.columns)
        wanted = max(schedule.imputations_needed(share), self.sampler.pace.imputations)
        return schedule.affordable(wanted, self._cells)

    def start(self) -> Split | Imputed:
        state = _State(round=0, spacing=0, sweeps=0, counted=_NO_SWEEPS, harvest=None)
        if self._is_idle:
            imputations = Imputations(self.first_m, [])
            return self._finish(state, imputations, self._answer(imputations))
        first = schedule.first_round(self.first_m, self.options.iterations, self.sampler.pace)
        return self._split(state, first, [])

    def work(self, task: bytes, progress: Progress) -> bytes:
        todo = unpack(_Task, task)
        seed = np.random.SeedSequence(
            self.options.seed, spawn_key=(todo.round, todo.chain, *self._key)
        )
        rng = np.random.default_rng(seed)
        return pack(self.sampler.run(todo.state, todo.stretch, rng, progress, todo.chain))

    def merge(self, state: bytes, parts: list[bytes]) -> Split | Imputed:
        # Each part is let go as it is read, which saves a copy of all the fills.
        now, runs = unpack(_State, state), [unpack(Run, parts.pop(0)) for _ in range(len(parts))]
        harvest, counted = now.harvest, now.counted.extended(runs)
        if harvest is None:
            pace, adapts = self.sampler.pace, not self.options.iterations
            mixing = judge_mixing(counted.traces, pace.models, pace.decisive)
            converged = mixing is not None and schedule.has_mixed(mixing, self.first_m, now.spacing)
            more = mixing and schedule.next_round(self.first_m, now.spacing, mixing, pace)
            if adapts and more and not converged:
                stretches, afresh = more
                now = replace(now, counted=_NO_SWEEPS if afresh else counted)
                return self._split(now, stretches, runs)
            none = np.empty((0, self._cells))
            harvest = _Harvest(none, mixing, converged, _thinned(counted.traces))
        harvest = replace(harvest, kept=np.concatenate([harvest.kept, *(r.kept for r in runs)]))
        now = replace(now, counted=replace(counted, traces=[]), harvest=harvest)
        imputations = self.model.imputations(harvest.kept, counted.total / counted.count)
        answers = self._answer(imputations)
        spacing = self.options.iterations or schedule.further_spacing(now.spacing, harvest.mixing)
        lacking = self._m_wanted(answers, spacing) - imputations.m
        if lacking <= _NEAR_ENOUGH * imputations.m:
            return self._finish(now, imputations, answers)
        return self._split(now, schedule.share_out(lacking, spacing), runs)

    def _split(self, before: _State, stretches: list[Stretch], runs: list[Run]) -> Split:
        sweeps = sum(stretch.sweeps for stretch in stretches)
        state = replace(
            before,
            round=before.round + 1,
            spacing=stretches[0].spacing,
            sweeps=before.sweeps + sweeps,
        )
        tasks = [
            pack(_Task(state.round, chain, stretch, runs[chain].state if runs else None))
            for chain, stretch in enumerate(stretches)
        ]
        # How many rounds it will take is not known, so each is given a share of what is left.
        left = 0.05 if self.options.m and self.options.iterations else 0.55
        span = (1 - left**before.round, 1 - left**state.round)
        return Split(pack(state), tasks, sweeps * self.sampler.pace.sweep_seconds, span)

    def _answer(self, imputations: Imputations) -> Answers:
        return answer(self.scope.models, self.scope.quantities, self.plan, self.table, imputations)

    def _m_wanted(self, answers: Answers, spacing: int) -> int:
        if self.options.m or (share := answers.missing_information) is None:
            return self.first_m
        pace = self.sampler.pace
        in_time = self.first_m + int(pace.most_seconds / pace.sweep_seconds / spacing)
        return schedule.affordable(min(schedule.imputations_needed(share), in_time), self._cells)

    def _finish(self, state: _State, imputations: Imputations, answers: Answers) -> Imputed:
        diagnostics, columns = self._diagnostics(state, imputations), self.scope.columns
        method = self.options.method if self._is_idle else self._chosen[0]
        method = "chained" if method == "auto" else method
        used = ImputationUsed(
            set=self._number,
            method=method,
            m=imputations.m,
            compatible=bool(self.scope.family),
            converged=diagnostics.converged,
        )
        answers.credit(used)
        scales: dict[str, str] = dict(self.model.scales) if columns else {}
        widened = [] if self._is_idle else [columns[v].name for v in self.sampler.widened]
        return Imputed(
            imputations,
            answers,
            method,
            diagnostics,
            list(self._cautions()),
            scales,
            widened,
            _worst(state, diagnostics),
        )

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
            chains=min(self.first_m, schedule.CHAINS) if state.harvest else 0,
            iterations=state.spacing,
            sweeps=state.sweeps,
            r_hat=mixing.worst_r_hat if mixing else None,
            ess=mixing.least_ess if mixing else None,
            columns=columns,
        )

    def _cautions(self) -> Iterator[Notice]:
        if self._is_idle:
            yield Notice(code="nothing_imputed", message="No cell could be, or had to be, imputed.")
            return
        model = self.model
        yield from cautions.collinear_pairs(model, self.twins)
        yield from cautions.groups_without_detects(model)
        yield from cautions.batches_without_detects(model, self.table)
        yield from cautions.floors_that_bind(model)
        yield from cautions.about_sampler(list(model.scales), self.sampler)
        yield from cautions.unsupported_terms(model)


def _thinned(traces: list[Floats]) -> Floats:
    n = min(map(len, traces))
    means = [trace[: n : 1 + n // _POINTS, :, 0].T for trace in traces]
    return np.stack(means, axis=1).astype("f4")


def _worst(state: _State, diagnostics: Diagnostics) -> dict[str, Floats]:
    order = sorted(enumerate(diagnostics.columns), key=lambda each: -(each[1].r_hat or 0))
    harvest = state.harvest
    return {own.name: harvest.traces[place] for place, own in order[:_TRACED]} if harvest else {}
