"""The `pool` job: new analyses of the imputations that an earlier job stored."""

from functools import cached_property

from sublod.analyses.cautions import unsupported_terms
from sublod.analyses.estimates import analyse, failures
from sublod.analyses.impute import Impute
from sublod.analyses.inputs import load_inputs
from sublod.analyses.plan import plan_imputation, plan_pooling
from sublod.analyses.provenance import versions
from sublod.analyses.stages import Done, Load, Progress, Runner, Split
from sublod.codec import unpack
from sublod.schemas.common import Notice
from sublod.schemas.jobs import ImputeOptions, PoolRequest
from sublod.schemas.results import PooledResult, PoolResult
from sublod.tables.filled import Imputations

_ABOUT_ANALYSES = ("analysis_failed", "term_not_in_imputation")
_IMPUTED_AGAIN = Notice(
    code="imputed_again",
    message="The stored draws were widened to give each cell an interval, which would weaken these "
    "estimates. So the table was imputed again, for these analyses.",
)


class Pool(Runner):
    def __init__(self, request: PoolRequest, load: Load) -> None:
        self.request = request
        self.options, self.table = load_inputs(ImputeOptions, request.imputation, load)
        self.imputations = unpack(Imputations, load(request.imputation, "imputations"))
        self.source = PooledResult.model_validate_json(load(request.imputation, "result"))

    @cached_property
    def again(self) -> Impute:
        options = self.options.model_copy(update={"analyses": self.request.analyses})
        return Impute(options, self.table)

    def work(self, task: bytes, progress: Progress) -> bytes:
        return self.again.work(task, progress)

    def merge(self, state: bytes, parts: list[bytes]) -> Split | Done:
        return self._as_pooled(self.again.merge(state, parts))

    def _as_pooled(self, outcome: Split | Done) -> Split | Done:
        if isinstance(outcome, Split):
            return outcome
        fresh = PooledResult.model_validate_json(outcome.outputs["result"])
        fresh.notices.append(_IMPUTED_AGAIN)
        fresh.provenance.settings["imputation"] = self.request.imputation
        return Done.of(PoolResult(**dict(fresh)))

    def start(self) -> Split | Done:
        analyses, source, table = self.request.analyses, self.source, self.table
        plan = plan_imputation(self.options, table)
        formulas, proper = plan_pooling(analyses, plan, table), not self.options.is_selective
        widened = set(source.provenance.settings.get("widened", ()))
        if any(widened.intersection(formula.variables) for formula in formulas):
            return self._as_pooled(self.again.start())
        results = analyse(analyses, formulas, table, self.imputations, proper)
        own = self.request.model_dump(include={"imputation", "analyses"})
        settings = source.provenance.settings | own
        unsupported = unsupported_terms(
            analyses, formulas, settings["scales"], table, plan.formulas
        )
        notices = [
            *(notice for notice in source.notices if notice.code not in _ABOUT_ANALYSES),
            *(unsupported if proper else []),
            *failures(results),
        ]
        used = source.provenance.model_copy(update={"settings": settings, "versions": versions()})
        result = PoolResult(
            method=source.method, m=source.m, analyses=results, notices=notices, provenance=used
        )
        return Done.of(result)
