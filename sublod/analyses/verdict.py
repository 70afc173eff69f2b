"""An `impute` job with a verdict: first a back-test, which is an imputation too, then the job."""

from dataclasses import replace
from functools import cached_property

from sublod.analyses.back_test import Trial, raise_limit, score
from sublod.analyses.grades import grade
from sublod.analyses.impute import Impute
from sublod.analyses.inputs import set_name, stored_sets
from sublod.analyses.rounds import Imputed, Rounds
from sublod.analyses.sensitivity import TAIL_FACTOR, sensitivity
from sublod.analyses.stages import Done, TwoSteps
from sublod.codec import pack, unpack
from sublod.schemas.jobs import ImputeOptions
from sublod.schemas.results import ImputeResult
from sublod.schemas.verdict import BackTest, SensitivityRow, Verdict
from sublod.stats.imputation.schedule import affordable
from sublod.tables.filled import Imputations
from sublod.tables.table import NumberColumn, Table

_TRIAL_DRAWS = 60


class ImputeWithVerdict(TwoSteps[Imputed, Done]):
    def __init__(self, options: ImputeOptions, table: Table) -> None:
        self.options, self.table, self.job = options, table, Impute(options, table)
        columns = self.job.plan.columns
        self.analytes = [c for c in columns if isinstance(c, NumberColumn) and c.is_censored]

    @cached_property
    def trials(self) -> dict[str, Trial]:
        return {c.name: trial for c in self.analytes if (trial := raise_limit(c))}

    @cached_property
    def first(self) -> Rounds | None:
        """The job's own imputation model, on a table with raised limits."""
        if not self.trials:
            return None
        columns = [
            self.trials[c.name].column if c.name in self.trials else c for c in self.table.columns
        ]
        table, scope = Table(columns, []), self.job.second.scope
        scope = replace(scope, columns=[table.by_name[column.name] for column in scope.columns])
        m = affordable(_TRIAL_DRAWS, sum(int(column.unknown.sum()) for column in columns))
        return Rounds(self.options.model_copy(update={"m": m}), scope, self.job.plan, table)

    @property
    def second(self) -> Impute:
        return self.job

    def carry(self, outcome: Imputed) -> bytes:
        fills, scales = outcome.imputations.by_name, outcome.scales
        trials = {name: trial for name, trial in self.trials.items() if name in fills}
        return pack({n: score(t, fills[n].draws, scales[n] == "log") for n, t in trials.items()})

    def finish(self, carried: bytes, outcome: Done) -> Done:
        outputs, tests = outcome.outputs, unpack(dict[str, BackTest], carried) if carried else {}
        result = ImputeResult.model_validate_json(outputs["result"])
        numbers = stored_sets(result)
        sets = {number: unpack(Imputations, outputs[set_name(number)]) for number in set(numbers)}
        result.verdict = self._verdict(result, [sets[number] for number in numbers], tests)
        return Done(outputs | Done.of(result).outputs)

    def _verdict(
        self, result: ImputeResult, sets: list[Imputations], tests: dict[str, BackTest]
    ) -> Verdict:
        def moving(names: set[str]) -> list[SensitivityRow]:
            analyses = zip(self.job.plan.analyses, result.analyses, sets, strict=True)
            return [
                row
                for model, own, imputations in analyses
                if not names.isdisjoint(model.variables)
                for row in sensitivity(model, own, self.table, imputations, names)
            ]

        return Verdict(
            analytes=[grade(c, tests.get(c.name), moving({c.name})) for c in self.analytes],
            tail_factor=TAIL_FACTOR,
            sensitivity=moving({column.name for column in self.analytes}),
        )
