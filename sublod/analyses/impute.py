"""The `impute` job: imputations for the questions that need their own, then for the whole table."""

from dataclasses import replace
from functools import cached_property

from sublod.analyses import cautions
from sublod.analyses.answers import in_order
from sublod.analyses.inputs import set_name
from sublod.analyses.plan import plan_imputation
from sublod.analyses.provenance import provenance
from sublod.analyses.rounds import Imputed, Rounds
from sublod.analyses.scopes import Scopes
from sublod.analyses.stages import Done, Items, TwoSteps, run_to_end
from sublod.codec import pack, unpack
from sublod.schemas.common import Notice
from sublod.schemas.jobs import ImputeOptions
from sublod.schemas.results import ImputeResult
from sublod.tables.filled import AS_READ
from sublod.tables.table import Table

_OF_ANY_SET = ("term_not_in_imputation", "group_without_detects", "tail_in_doubt")  # notices


class Impute(TwoSteps[list[Imputed], Imputed]):
    def __init__(self, options: ImputeOptions, table: Table) -> None:
        self.options, self.table = options, table
        self.plan = plan_imputation(options, table)
        self.scopes = Scopes(self.plan, table, plain=options.method == "chained")

    def rounds(self, number: int) -> Rounds:
        return Rounds(self.options, self.scopes[number], self.plan, self.table, number)

    @cached_property
    def first(self) -> "_FurtherSets | None":
        return _FurtherSets(self) if len(self.scopes) > 1 else None

    @cached_property
    def second(self) -> Rounds:
        return self.rounds(0)

    def carry(self, outcome: list[Imputed]) -> bytes:
        return pack(outcome)

    def finish(self, carried: bytes, outcome: Imputed) -> Done:
        options, plan, scope = self.options, self.plan, self.second.scope
        sets = [outcome, *(unpack(list[Imputed], carried) if carried else ())]
        answers, about_answers = in_order(
            [each.answers for each in sets], options, plan, self.table
        )
        converged = all(each.diagnostics.converged for each in sets)
        worst = min(
            (each.diagnostics for each in sets), key=lambda own: (own.converged, own.ess or 0)
        )
        settings = {
            "method": outcome.method,
            "m": outcome.imputations.m,
            "iterations": outcome.diagnostics.iterations,
            "columns": [column.name for column in scope.columns],
            "scales": outcome.scales,
            "widened": outcome.widened,
            "compatible_with": scope.models[0].analysis.formula if scope.family else None,
            "adaptive": [key for key in ("m", "iterations") if not getattr(options, key)],
        }
        further = [n for each in sets[1:] for n in each.notices if n.code in _OF_ANY_SET]
        result = ImputeResult(
            method=outcome.method,
            m=outcome.imputations.m,
            diagnostics=outcome.diagnostics.model_copy(update={"converged": converged}),
            **answers,
            notices=[
                *self.table.notices,
                *plan.notices,
                *cautions.unproven_mixing(worst, fixed=bool(options.iterations)),
                *_each_once([*outcome.notices, *further]),
                *about_answers,
            ],
            provenance=provenance(options, self.table, **settings),
        )
        stored = {0, *(each.imputation.set for each in result.analyses if each.imputation)}
        blobs = {set_name(n): pack(sets[n].imputations) for n in sorted(stored)}
        return Done.of(result, traces=pack(outcome.traces), **blobs)


class _FurtherSets(Items[Imputed, list[Imputed]]):
    """Each runs whole in one task. Its imputations are kept only if they serve an analysis."""

    item_type = Imputed

    def __init__(self, job: Impute) -> None:
        self._job, self.n_items = job, len(job.scopes) - 1
        self.item_seconds = 0.2 + 5e-4 * job.table.n_rows

    def item(self, index: int) -> Imputed:
        rounds = self._job.rounds(index + 1)
        imputed = run_to_end(rounds)
        if any(model.analyte is None for model in rounds.scope.models):
            return imputed
        return replace(imputed, imputations=AS_READ)

    def finish(self, items: list[Imputed]) -> list[Imputed]:
        return items


def _each_once(notices: list[Notice]) -> list[Notice]:
    return list({notice.message: notice for notice in notices}.values())
