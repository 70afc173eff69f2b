"""An `impute` job with a verdict: first a back-test, which is an imputation too, then the job."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sublod.analyses.back_test import Trial, raise_limit, score
from sublod.analyses.grades import grade
from sublod.analyses.impute import Impute
from sublod.analyses.sensitivity import TAIL_FACTOR, sensitivity
from sublod.analyses.stages import Done, Progress, Runner, Split
from sublod.codec import pack, unpack
from sublod.schemas.jobs import ImputeOptions
from sublod.schemas.results import ImputeResult
from sublod.schemas.verdict import BackTest, SensitivityRow, Verdict
from sublod.stats.imputation.schedule import affordable
from sublod.tables.filled import Imputations
from sublod.tables.table import NumberColumn, Table

_TRIAL_DRAWS = 60


@dataclass(frozen=True)
class _Wrapped:
    """A state or a task of one of the two imputations."""

    tests: dict[str, BackTest] | None  # None while the back-test runs
    inner: np.ndarray  # bytes


class ImputeWithVerdict(Runner):
    def __init__(self, options: ImputeOptions, table: Table) -> None:
        self.options, self.table, self.job = options, table, Impute(options, table)
        columns = self.job.plan.columns
        self.analytes = [c for c in columns if isinstance(c, NumberColumn) and c.censored.any()]

    @cached_property
    def trials(self) -> dict[str, Trial]:
        return {c.name: trial for c in self.analytes if (trial := raise_limit(c))}

    @cached_property
    def back_test(self) -> Impute:
        columns = [
            self.trials[c.name].column if c.name in self.trials else c for c in self.table.columns
        ]
        m = affordable(_TRIAL_DRAWS, sum(int(column.unknown.sum()) for column in columns))
        return Impute(self.options.model_copy(update={"m": m}), Table(columns, []))

    def start(self) -> Split | Done:
        if self.trials:
            return self._next(self.back_test.start(), None)
        return self._next(self.job.start(), {})

    def work(self, task: bytes, progress: Progress) -> bytes:
        todo = unpack(_Wrapped, task)
        runner = self.back_test if todo.tests is None else self.job
        return runner.work(todo.inner.tobytes(), progress)

    def merge(self, state: bytes, parts: list[bytes]) -> Split | Done:
        now = unpack(_Wrapped, state)
        runner = self.back_test if now.tests is None else self.job
        return self._next(runner.merge(now.inner.tobytes(), parts), now.tests)

    def _next(self, outcome: Split | Done, tests: dict[str, BackTest] | None) -> Split | Done:
        if isinstance(outcome, Split):
            state, *tasks = (
                pack(_Wrapped(tests, np.frombuffer(inner, np.uint8)))
                for inner in (outcome.state, *outcome.tasks)
            )
            before, after = ((end + (tests is not None)) / 2 for end in outcome.span)
            return Split(state, tasks, outcome.seconds, (before, after))
        imputations = unpack(Imputations, outcome.outputs["imputations"])
        if tests is None:
            scales = self.back_test.model.scales
            tests = {
                name: score(trial, imputations.by_name[name].draws, scales[name] == "log")
                for name, trial in self.trials.items()
                if name in imputations.by_name
            }
            return self._next(self.job.start(), tests)
        result = ImputeResult.model_validate_json(outcome.outputs["result"])
        result.verdict = self._verdict(result, imputations, tests)
        return replace(outcome, outputs=outcome.outputs | Done.of(result).outputs)

    def _verdict(
        self, result: ImputeResult, imputations: Imputations, tests: dict[str, BackTest]
    ) -> Verdict:
        def moving(names: set[str]) -> list[SensitivityRow]:
            analyses = zip(
                self.options.analyses, self.job.plan.formulas, result.analyses, strict=True
            )
            return [
                row
                for analysis, formula, own in analyses
                if not names.isdisjoint(formula.variables)
                for row in sensitivity(analysis, formula, own, self.table, imputations, names)
            ]

        return Verdict(
            analytes=[grade(c, tests.get(c.name), moving({c.name})) for c in self.analytes],
            tail_factor=TAIL_FACTOR,
            sensitivity=moving({column.name for column in self.analytes}),
        )
