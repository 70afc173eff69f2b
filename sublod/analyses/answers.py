"""The answers to a job's questions, put together in the request's order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sublod.analyses.derived import derive, derived_notices
from sublod.analyses.estimates import analyse, failures
from sublod.analyses.models import Model
from sublod.analyses.panels import panel_failures, panel_result
from sublod.analyses.plan import Plan
from sublod.analyses.quantities import Quantity
from sublod.schemas.analyses import Questions
from sublod.schemas.common import Notice
from sublod.schemas.results import AnalysisResult, DerivedResult, ImputationUsed, PooledRow
from sublod.tables.filled import Imputations
from sublod.tables.table import Table, name_list


@dataclass(frozen=True)
class Answers:
    """Those from one set of imputations, by their places among the plan's models and quantities."""

    analyses: dict[int, AnalysisResult]
    derived: dict[int, DerivedResult]

    @property
    def missing_information(self) -> float | None:
        """The largest share of any estimate's variance that comes from the unknown cells."""
        rows = [row for each in self.analyses.values() for row in each.pooled]
        increases = [row.riv for row in rows if isinstance(row, PooledRow)]
        increases += [
            r.riv for each in self.derived.values() for r in each.pooled if r.riv is not None
        ]
        return max((riv / (1 + riv) for riv in increases), default=None)

    def credit(self, used: ImputationUsed) -> None:
        for analysis in self.analyses.values():
            analysis.imputation = used
        for quantity in self.derived.values():
            quantity.imputation = used


def answer(
    models: Sequence[Model],
    quantities: Sequence[Quantity],
    plan: Plan,
    table: Table,
    imputations: Imputations,
    proper: bool = True,
) -> Answers:
    return Answers(
        {plan.places[model]: analyse(model, table, imputations, proper) for model in models},
        {plan.places[each]: derive(each, plan, table, imputations) for each in quantities},
    )


def in_order(
    parts: Sequence[Answers], asked: Questions, plan: Plan, table: Table
) -> tuple[dict[str, Any], list[Notice]]:
    """The fields of a result that hold the answers, and the notices about them."""
    results = {plan.models[i]: each for part in parts for i, each in part.analyses.items()}
    derived = {i: each for part in parts for i, each in part.derived.items()}
    analyses = [results[model] for model in plan.analyses]
    panels = [panel_result(*pair, results) for pair in zip(asked.panels, plan.panels, strict=True)]
    notices = [*_ignored_batches(plan), *failures(analyses)]
    notices += [notice for panel in panels for notice in panel_failures(panel)]
    for index, quantity in enumerate(plan.quantities):
        notices += [each for each in derived_notices(quantity, plan, table) if each not in notices]
        if error := derived[index].error:
            notices.append(Notice(code="analysis_failed", message=f"{quantity.field}: {error}"))
    fields = {
        "analyses": analyses,
        "panels": panels,
        "derived": [derived[i] for i in sorted(derived)],
    }
    return fields, notices


def _ignored_batches(plan: Plan) -> Iterator[Notice]:
    for model in {model.field: model for model in plan.models}.values():
        used = {*model.variables, *plan.removal.batches}.union(*model.formula.grouped_by)
        if ignored := [name for name in plan.batch if name not in used]:
            term = "strata({})" if model.formula.is_survival else "(1 | {})"
            message = (
                f"{model.analysis.formula} takes the rows as independent, though "
                f"{name_list(ignored)} groups them. For intervals that allow for that, add "
                f"{term.format(ignored[0])}."
            )
            yield Notice(code="batch_not_in_analysis", message=message, columns=ignored)
