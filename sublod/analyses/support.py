"""Whether the imputations that a job stored are valid for other questions."""

from collections.abc import Iterator

from sublod.analyses.impute import Impute
from sublod.analyses.linearity import is_linear, model_terms
from sublod.analyses.models import Model
from sublod.analyses.plan import absent_from
from sublod.analyses.quantities import Quantity
from sublod.schemas.results import PooledResult
from sublod.stats.formula.syntax import names_in
from sublod.stats.imputation.schedule import MOST_IMPUTATIONS
from sublod.tables.table import name_list

_WEAKENED = ("shrinkage", "predictors_selected")  # notices


class Stored:
    def __init__(self, job: Impute, result: PooledResult) -> None:
        self._job, self._scope, self._settings = job, job.second.scope, result.provenance.settings
        self._weakened = {c for n in result.notices if n.code in _WEAKENED for c in n.columns}
        self._held = {frozenset(t) for m in self._scope.models for t in model_terms(m.formula)}

    def objection(self, asking: Impute) -> str | None:
        """The first reason why they are not, for the questions of another job."""
        questions: list[Model | Quantity] = [*asking.plan.models, *asking.plan.quantities]
        return next((why for each in questions for why in self._objections(each, asking)), None)

    def is_compatible_with(self, model: Model) -> bool:
        """Whether the likelihood of its response was part of the imputations."""
        own = self._scope.models[0].formula if self._settings.get("compatible_with") else None
        return own is not None and own.response == model.formula.response

    def _objections(self, question: Model | Quantity, asking: Impute) -> Iterator[str]:
        scope, names = self._scope, set(question.variables)
        if not (changing := asking.plan.open & names):
            return
        if isinstance(question, Model):
            absent = absent_from(self._job.plan, question, asking.table)
            lacking = [*absent, *self._lacking_terms(question, asking)]
        else:
            lacking = self._lacking_columns(question, asking)
            if (
                question.request.statistic == "per_sample"
                and self._settings["m"] < MOST_IMPUTATIONS
                and "m" in self._settings["adaptive"]
            ):
                yield "The stored imputations are too few to give each sample an interval."
        if lacking:
            yield f"The stored imputations' model did not hold {name_list(lacking)}."
        if changing.intersection(self._settings.get("widened", ())):
            yield "The stored draws were widened to give each cell an interval."
        protected = [{*each.variables} for each in scope.models] + [
            {*q.variables, *q.by} for q in scope.quantities
        ]
        if changing & self._weakened and not any(names <= each for each in protected):
            yield "The stored imputations' model shrank the relations that are asked for."

    def _lacking_terms(self, model: Model, asking: Impute) -> list[str]:
        scope, formula, scales = self._scope, model.formula, self._settings["scales"]
        groupings = [] if self._job.options.method == "chained" else scope.groupings
        needed = asking.scopes.groupings(model)
        lacking = [f"(1 | {':'.join(each)})" for each in needed if each not in groupings]
        lacking += [
            name
            for name in formula.variables
            if name in asking.plan.open | set(asking.plan.batch) and name not in scales
        ]
        lacking += [
            n for each in groupings if each not in needed for n in each if n in formula.variables
        ]
        family = asking.scopes.outcome_family(model, scales)
        own = scope.models[0].formula if self._settings.get("compatible_with") else None
        if self.is_compatible_with(model) and family in (None, scope.family):
            held = self._held
        elif family or (own and {*names_in(own.response)} & {*formula.variables}):
            return [*lacking, model.analysis.formula]
        else:
            held = {term for term in self._held if asking.plan.open.isdisjoint(names_in(*term))}
        if needed and not any(m.formula.response == formula.response for m in scope.models):
            lacking += [name for name in names_in(formula.response) if name not in asking.plan.open]
        terms = (
            t for t in model_terms(formula) if frozenset(t) not in held and not is_linear(t, scales)
        )
        return [*lacking, *(":".join(map(str, term)) for term in terms)]

    def _lacking_columns(self, quantity: Quantity, asking: Impute) -> list[str]:
        """A scale that a formula chose may not suit the column itself."""
        scope, scales, by = self._scope, self._settings["scales"], quantity.by
        lacking = [
            name
            for name in quantity.variables
            if name not in scales and name in {c.name for c in asking.plan.columns}
        ]
        suited = asking.scopes.suited_scales(quantity)
        lacking += [
            f"{name} on its own scale"
            for name, scale in suited.items()
            if scales.get(name, scale) != scale
        ]
        is_factor = len(by) == 1 and scales.get(by[0]) == "categorical"
        if by and not (
            is_factor or tuple(by) in scope.groupings or by in (q.by for q in scope.quantities)
        ):
            lacking.append(f"the groups of {':'.join(by)}")
        return lacking
