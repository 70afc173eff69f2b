"""The `train` job: judge the candidates on held-out rows, then fit the chosen ones to all rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import cast, get_args

import numpy as np

from sublod.analyses.encoding import Levels
from sublod.analyses.learning import FOLDS, SLOW_FOLDS, plan_learning, settings_of
from sublod.analyses.predict import Model
from sublod.analyses.provenance import provenance
from sublod.analyses.selective import acceptance_rates, none_chosen
from sublod.analyses.stages import Done, Progress, Runner, Split
from sublod.analyses.training_set import training_set
from sublod.codec import pack, unpack
from sublod.schemas.common import Notice
from sublod.schemas.jobs import TrainOptions
from sublod.schemas.learning import CandidateResult, TrainResult
from sublod.stats.arrays import Floats
from sublod.stats.prediction.candidates import CANDIDATES
from sublod.stats.prediction.censored_response import squared_error
from sublod.stats.prediction.contest import Contest, deal_folds
from sublod.stats.prediction.intervals import calibrate
from sublod.stats.prediction.predictor import Part, fit_panel, member_predictions, plausible
from sublod.stats.selective.predictor import SelectivePredictor, train_selective
from sublod.stats.selective.settings import IMPUTATIONS, Variant, tree_seconds
from sublod.tables.table import NumberColumn, Table, TextColumn, TrainedColumns

_VARIANTS: tuple[str, ...] = get_args(Variant)
_ALL_ROWS = FOLDS  # the fold that holds nothing out
_JUDGING_ROWS = 4000  # further folds would hardly sharpen the errors
_TRIAL_ROWS = 50  # on which a slow candidate must show promise, and then on three times as many
_SLOWEST_TRIAL = 120.0  # seconds of estimated work


@dataclass(frozen=True)
class _Task:
    names: list[str]  # one of the paper's variants, or any of the other candidates
    fold: int


@dataclass(frozen=True)
class _Outcome:
    task: _Task
    predictions: list[Floats]  # for the fold
    part: Part | None  # if it was fitted to all rows


class Train(Runner):
    def __init__(self, options: TrainOptions, table: Table) -> None:
        self.options, self.table, self.learning = options, table, plan_learning(options, table)
        self.auto = options.method == "auto"
        self.m = options.m or (1 if self.auto else IMPUTATIONS)
        self.n_folds = FOLDS if options.method in ("auto", "ni") else SLOW_FOLDS
        self.data = training_set(self.learning, table, options.fixed_value)
        self.x, self.y = self.data.x, self.data.y
        self.folds = deal_folds(self.y, self.n_folds, self._rng(0))

    def _rng(self, *key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.options.seed, spawn_key=key))

    def _folds_holding(self, rows: int) -> range:
        return range(min(self.n_folds, -(-rows * self.n_folds // len(self.folds))))

    def _seconds(self, names: list[str]) -> float:
        shape = self.x.fixed.shape
        if names[0] not in _VARIANTS:
            return 100 * len(names) * tree_seconds(*shape)
        iterations = 1 if names == ["ni"] else self.options.burn_in + self.m
        settings = settings_of(self.options, cast(Variant, names[0]))
        return iterations * settings.iteration_seconds(*shape)

    @cached_property
    def _slow(self) -> list[str]:
        """The variants that `auto` must try out. With nothing to impute they equal ni."""
        return [name for name in _VARIANTS if name != "ni" and self.auto and self.x.unknown.any()]

    def start(self) -> Split:
        judging = self._folds_holding(_JUDGING_ROWS)
        if not self.auto:
            tasks = [_Task([self.options.method], fold) for fold in (_ALL_ROWS, *judging)]
            return self._split({}, tasks, (0.0, 0.98))
        quick = [
            name for name, c in CANDIDATES.items() if c.suits(self.x, self.y, self.data.skewed)
        ]
        tried = [name for name in self._slow if self._seconds([name]) < _SLOWEST_TRIAL]
        tasks = [_Task([name], fold) for name in tried for fold in self._folds_holding(_TRIAL_ROWS)]
        tasks += [_Task(names, fold) for names in (quick, ["ni"]) for fold in judging]
        return self._split({}, tasks, (0.0, 0.8))

    def _split(
        self, held: dict[str, Floats], tasks: list[_Task], span: tuple[float, float]
    ) -> Split:
        seconds = sum(self._seconds(task.names) for task in tasks)
        return Split(pack(held), [pack(task) for task in tasks], seconds, span)

    def work(self, task: bytes, progress: Progress) -> bytes:
        todo = unpack(_Task, task)
        name, rows = todo.names[0], np.flatnonzero(self.folds != todo.fold)
        x, y, rng = self.x.take(rows), self.y.take(rows), self._rng(1, todo.fold, *name.encode())
        part: Part
        if name in _VARIANTS:
            settings = settings_of(self.options, cast(Variant, name))
            part = train_selective(x, y, settings, self.m, rng, progress)
        else:
            part = fit_panel(todo.names, x, y, self.data.skewed, rng, progress)
        if todo.fold == _ALL_ROWS:
            return pack(_Outcome(todo, [], part))
        held = self.x.take(np.flatnonzero(self.folds == todo.fold))  # without its response
        predictions = [
            plausible(each, self.data.floor) for each, _ in member_predictions(part, held)
        ]
        return pack(_Outcome(todo, predictions, None))

    def merge(self, state: bytes, parts: list[bytes]) -> Split | Done:
        held, outcomes = unpack(dict[str, Floats], state), [unpack(_Outcome, p) for p in parts]
        for outcome in outcomes:
            for name, predicted in zip(outcome.task.names, outcome.predictions, strict=False):
                own = held.setdefault(name, np.full(self.y.fixed.shape, np.nan))
                own[self.folds == outcome.task.fold] = predicted
        contest = Contest(held, self.y)
        if fitted := {tuple(each.task.names): each.part for each in outcomes if each.part}:
            return self._finish(contest, fitted)
        judging, tasks = self._folds_holding(_JUDGING_ROWS), []
        for name in contest.contenders():
            done = 1 + int(self.folds[~np.isnan(held[name][:, 0])].max())
            tasks += [_Task([name], fold) for fold in judging[done : 3 * done]]
        if tasks:
            return self._split(held, tasks, (0.85, 0.85))
        chosen = list(contest.weights)
        groups = [[n for n in chosen if n in CANDIDATES], *([n] for n in chosen if n in _VARIANTS)]
        return self._split(
            held, [_Task(names, _ALL_ROWS) for names in groups if names], (0.9, 0.98)
        )

    def _finish(self, contest: Contest, fitted: dict[tuple[str, ...], Part]) -> Done:
        names, rows = [name for names in fitted for name in names], contest.rows
        x, y, parts = self.x.take(rows), self.y.take(rows), list(fitted.values())
        bands = calibrate(contest.blended, x.fixed, y, self._rng(2))
        weights = [contest.weights[name] for name in names]
        model = Model(
            self.data.encoder, parts, weights, bands, self.data.floor, self.options.seed or 0
        )

        covariates = self.learning.covariates
        trained = TrainedColumns(
            reading=self.table.reading,
            response=self.learning.response.name,
            units={c.name: c.unit for c in covariates if isinstance(c, NumberColumn)},
            habits={c.name: c.habits for c in covariates if isinstance(c, NumberColumn)},
            levels={c.name: c.levels for c in covariates if isinstance(c, TextColumn)},
            calibrated_on=len(rows),
        )
        variants = [part for part in parts if isinstance(part, SelectivePredictor)]
        shares = [part.chosen_share for part in variants]
        shares += [1.0 for name in names if name in CANDIDATES and CANDIDATES[name].imputes]
        error, expected = squared_error(contest.blended, y)
        baseline = squared_error(np.broadcast_to(expected.mean(axis=0), expected.shape), y)[0]
        iterated = [part for part in variants if part.acceptances]
        coding = self.data.encoder.response
        result = TrainResult(
            method=names[0] if len(names) == 1 else "blend",
            response=trained.response,
            classes=coding.labels if isinstance(coding, Levels) else None,
            columns=[column.name for column in covariates],
            held_out_mse=error * self.data.unit**2,
            held_out_rows=len(rows),
            baseline_mse=baseline * self.data.unit**2,
            chosen_share=max(shares, default=0.0) * self.x.unknown.any(),
            candidates=list(self._candidates(contest)),
            diagnostics=acceptance_rates(iterated[0].acceptances) if iterated else None,
            notices=[
                *self.table.notices,
                *self.learning.plan.notices,
                *none_chosen(names in (["smi_knn"], ["smi_ld"]) and shares == [0]),
                *self._cautions(error >= baseline),
            ],
            provenance=provenance(
                self.options, self.table, m=self.m, scales=self.data.encoder.scales
            ),
        )
        return Done.of(result, model=pack(model), layout=pack(trained))

    def _candidates(self, contest: Contest) -> Iterator[CandidateResult]:
        for name, (error, rows) in sorted(contest.errors().items(), key=lambda item: item[1]):
            weight = contest.weights.get(name, 0.0)
            yield CandidateResult(
                method=name,
                held_out_mse=error * self.data.unit**2,
                held_out_rows=rows,
                weight=weight,
            )
        for name in self._slow:
            if name not in contest.held:
                yield CandidateResult(method=name, held_out_mse=None, held_out_rows=0, weight=0)

    def _cautions(self, useless: bool) -> Iterator[Notice]:
        name = self.learning.response.name
        if dropped := self.table.n_rows - len(self.folds):
            message = f"{dropped} rows have no {name}, and were left out."
            yield Notice(code="rows_without_response", message=message, columns=[name])
        if censored := int(self.y.unknown.sum()):
            message = (
                f"{name} is censored in {censored} rows. Their errors are estimated, on the "
                "assumption that errors are normal."
            )
            yield Notice(code="censored_response", message=message, columns=[name])
        if useless:
            message = f"On held-out rows the model predicts {name} no better than a constant does."
            yield Notice(code="no_predictive_gain", message=message, columns=[name])
