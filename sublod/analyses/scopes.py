"""Which questions of a request can share imputations, and what each set of them must hold."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeGuard

import numpy as np

from sublod.analyses.closeness import Closeness, crude
from sublod.analyses.grouping import codes_of, distinct
from sublod.analyses.linearity import is_linear, right_terms
from sublod.analyses.models import Model
from sublod.analyses.plan import Plan
from sublod.analyses.quantities import Quantity
from sublod.analyses.scales import choose_scales, stated_scales
from sublod.stats.formula.syntax import Name, names_in
from sublod.stats.formula.terms import Grouping
from sublod.stats.imputation.variables import Scale
from sublod.stats.regression.fits import Family
from sublod.tables.filled import complete
from sublod.tables.table import Column, NumberColumn, Table

_AUXILIARIES = 10  # in imputations that serve only their own questions


@dataclass
class Scope:
    """One set of imputations. With a `family`, that is the model of its one analysis's outcome."""

    groupings: list[Grouping]  # those that are removed come first
    family: Family | None = None
    models: list[Model] = field(default_factory=list)
    quantities: list[Quantity] = field(default_factory=list)
    scales: dict[str, Scale] = field(default_factory=dict)  # that the formulas state
    columns: list[Column] = field(default_factory=list)

    @property
    def variables(self) -> set[str]:
        questions: list[Model | Quantity] = [*self.models, *self.quantities]
        return {name for each in questions for name in each.variables}


class Scopes:
    """The first is the job's own, and fills the whole table. It serves the first analysis."""

    def __init__(self, plan: Plan, table: Table, plain: bool) -> None:
        """Where all must be `plain`, no outcome gets a model of its own."""
        self._plan, self._table, self._scopes = plan, table, list[Scope]()
        self._distinct: dict[tuple[Grouping, ...], list[Grouping]] = {}
        self._shared: list[Scope] = []
        for model in plan.models:
            scales, groupings = stated_scales(model.formula, table), self.groupings(model)
            family = None if plain else self.outcome_family(model, scales)
            if family:
                self._scopes.append(Scope(groupings, family, [model], scales=scales))
                continue
            own = plan.open.union(names_in(model.formula.response)) if groupings else plan.open
            scope = self._sharing(groupings, {k: v for k, v in scales.items() if k in own})
            scope.models.append(model)
            scope.scales = scales | scope.scales | {k: v for k, v in scales.items() if k in own}
        for quantity in plan.quantities:
            stated = any(
                name in each.scales for each in self._shared for name in quantity.variables
            )
            scales = self.suited_scales(quantity) if stated else {}
            self._sharing(self.groupings(None), scales).quantities.append(quantity)
        if not plan.analyses:
            first = self._shared[0] if self._shared else self._sharing(self.groupings(None), {})
            self._scopes.sort(key=lambda scope: scope is not first)

    def __len__(self) -> int:
        return len(self._scopes)

    def __getitem__(self, index: int) -> Scope:
        scope = self._scopes[index]
        needed = scope.variables.union(
            self._plan.removal.protected, *(q.by for q in scope.quantities)
        )
        grouped = {name for grouping in scope.groupings for name in grouping}
        others = [c.name for c in self._plan.columns if c.name not in needed | grouped]
        others = [name for name in others if not self._repeats(name, scope.groupings)]
        changing = [c for c in self._plan.columns if c.name in needed and c.name in self._plan.open]
        if index and not changing:
            others = []
        elif index and len(others) > _AUXILIARIES:
            closeness = self._closeness.to(crude(changing))
            others = sorted(others, key=lambda name: -closeness[name])[:_AUXILIARIES]
        kept = (needed - grouped).union(scope.variables, others)
        return replace(scope, columns=[c for c in self._plan.columns if c.name in kept])

    @cached_property
    def _closeness(self) -> Closeness:
        return Closeness(self._plan.columns)

    def _sharing(self, groupings: list[Grouping], scales: Mapping[str, Scale]) -> Scope:
        for scope in self._shared:
            agrees = all(scope.scales.get(name, scale) == scale for name, scale in scales.items())
            if agrees and set(scope.groupings) == set(groupings):
                return scope
        self._shared.append(scope := Scope(groupings))
        self._scopes.append(scope)
        return scope

    def _measured(self, column: Column) -> TypeGuard[NumberColumn]:
        numeric = isinstance(column, NumberColumn) and not column.is_binary
        return numeric and column.name not in self._plan.factors

    def _repeats(self, name: str, groupings: Collection[Grouping]) -> bool:
        """A factor that nearly names the groups, as a run date does, would take their place."""
        if not groupings or self._measured(self._table.by_name[name]):
            return False
        levels = len(np.unique(complete(self._table.by_name[name], None)))
        counts = (
            (codes_of(g, self._table).max(), codes_of([*g, name], self._table).max())
            for g in groupings
        )
        return any(alone == together and 2 * levels > alone + 1 > 2 for alone, together in counts)

    def suited_scales(self, quantity: Quantity) -> dict[str, Scale]:
        """Those that its columns would get if no formula had a say."""
        columns = (
            self._table.by_name[name] for name in quantity.variables if name in self._plan.open
        )
        return choose_scales([column for column in columns if self._measured(column)], {})

    def groupings(self, model: Model | None) -> list[Grouping]:
        """The random effects that an analysis needs. A batch that is its factor stays one."""
        plan, own = self._plan, model.formula.grouped_by if model else []
        fixed = (
            {n for n in model.variables if not self._measured(self._table.by_name[n])}
            if model
            else set()
        )
        batches = [*plan.removal.batches, *(name for name in plan.batch if name not in fixed)]
        named = (*((name,) for name in batches), *own)
        if named not in self._distinct:
            self._distinct[named] = distinct(named, self._table)
        return self._distinct[named]

    def outcome_family(self, model: Model, scales: Mapping[str, str]) -> Family | None:
        """The model that its outcome needs, unless normal columns on `scales` will do."""
        formula, table, changing = model.formula, self._table, self._plan.open
        scales = {
            name: scales.get(name, "") if self._measured(table.by_name[name]) else "categorical"
            for name in formula.variables
        }
        family = self._response_family(model)
        if changing.isdisjoint(formula.variables) or family is None:
            return None
        curved = any(
            changing.intersection(names_in(*t)) and not is_linear(t, scales)
            for t in right_terms(formula)
        )
        # Unless it is a measurement of the model, a complete response would get no random effect.
        own = [scales[name] for name in names_in(formula.response)]
        plain = is_linear((formula.response,), scales) and "categorical" not in own
        apart = changing.isdisjoint(names_in(formula.response)) and not plain
        return (
            family if family != "gaussian" or curved or (apart and self.groupings(model)) else None
        )

    def _response_family(self, model: Model) -> Family | None:
        """A censored column is gaussian on its scale, whatever an analysis makes of it."""
        response, family = model.formula.response, model.analysis.family
        changing = [self._table.by_name[n] for n in names_in(response) if n in self._plan.open]
        if not changing:
            return family
        first = changing[0]
        if all(map(self._measured, changing)):
            only_gaps = isinstance(first, NumberColumn) and not first.is_censored
            counts = family == "poisson" and isinstance(response, Name) and only_gaps
            return (
                "poisson"
                if counts and first.name not in self._plan.removal.corrected
                else "gaussian"
            )
        two_levels = len(np.unique(complete(first, None)[0, ~first.unknown])) == 2
        return "binomial" if len(changing) == 1 and two_levels else None
