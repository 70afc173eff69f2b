"""The `pool` job: new analyses of the imputations that an earlier job stored, if they will do."""

from functools import cached_property

from sublod.analyses.answers import answer, in_order
from sublod.analyses.impute import Impute
from sublod.analyses.inputs import load_inputs
from sublod.analyses.plan import with_questions
from sublod.analyses.provenance import versions
from sublod.analyses.stages import Done, Load, Progress, Runner, Split
from sublod.analyses.support import Stored
from sublod.codec import unpack
from sublod.schemas.common import Notice
from sublod.schemas.jobs import ImputeOptions, PoolOptions
from sublod.schemas.results import ImputationUsed, PooledResult, PoolResult
from sublod.tables.filled import Imputations

_ABOUT_ANSWERS = (
    "analysis_failed",
    "batch_not_in_analysis",
    "bounded_in_sum",
    "few_batches",
    "limit_above_threshold",
    "term_not_in_imputation",
)


class Pool(Runner):
    def __init__(self, request: PoolOptions, load: Load) -> None:
        self.request, self._load = request, load
        self.options, self.table = load_inputs(ImputeOptions, request.imputation, load)
        self.again = Impute(with_questions(self.options, request), self.table)

    @cached_property
    def source(self) -> PooledResult:
        return PooledResult.model_validate_json(self._load(self.request.imputation, "result"))

    @cached_property
    def stored(self) -> Stored:
        return Stored(Impute(self.options, self.table), self.source)

    @cached_property
    def objection(self) -> str | None:
        return None if self.options.is_selective else self.stored.objection(self.again)

    def start(self) -> Split | Done:
        return self._as_pooled(self.again.start()) if self.objection else self._from_stored()

    def work(self, task: bytes, progress: Progress) -> bytes:
        return self.again.work(task, progress)

    def merge(self, state: bytes, parts: list[bytes]) -> Split | Done:
        return self._as_pooled(self.again.merge(state, parts))

    def _as_pooled(self, outcome: Split | Done) -> Split | Done:
        if isinstance(outcome, Split):
            return outcome
        fresh = PooledResult.model_validate_json(outcome.outputs["result"])
        message = f"{self.objection} So the table was imputed again, for what this job asks."
        fresh.notices.append(Notice(code="imputed_again", message=message))
        fresh.provenance.settings["imputation"] = self.request.imputation
        return Done.of(PoolResult(**dict(fresh)))

    def _from_stored(self) -> Done:
        source, plan, proper = self.source, self.again.plan, not self.options.is_selective
        imputations = unpack(Imputations, self._load(self.request.imputation, "imputations"))
        answers = answer(plan.models, plan.quantities, plan, self.table, imputations, proper)
        settings = source.provenance.settings | self.request.model_dump(exclude={"kind", "seed"})
        if proper:
            mixed = all(notice.code != "not_mixed" for notice in source.notices)
            own = ImputationUsed(
                set=0, method=source.method, m=source.m, compatible=False, converged=mixed
            )
            answers.credit(own)
            for model in filter(self.stored.is_compatible_with, plan.models):
                compatible = own.model_copy(update={"compatible": True})
                answers.analyses[plan.places[model]].imputation = compatible
        fields, notices = in_order([answers], self.request, plan, self.table)
        kept = [notice for notice in source.notices if notice.code not in _ABOUT_ANSWERS]
        used = source.provenance.model_copy(update={"settings": settings, "versions": versions()})
        return Done.of(
            PoolResult(
                method=source.method,
                m=source.m,
                **fields,
                notices=[*kept, *notices],
                provenance=used,
            )
        )
