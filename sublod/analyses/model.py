"""The imputation model of a scope: its variables, and the way back from fills to the table."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Literal

import numpy as np

from sublod.analyses.formulas import formula_data
from sublod.analyses.grouping import codes_of
from sublod.analyses.linearity import is_linear, model_terms
from sublod.analyses.outcomes import build_outcome
from sublod.analyses.plan import Plan
from sublod.analyses.scales import choose_scales, clearly_lognormal, measured
from sublod.analyses.scopes import Scope
from sublod.stats.arrays import Floats
from sublod.stats.formula.design import build_design, read_response
from sublod.stats.formula.evaluate import Factor
from sublod.stats.formula.syntax import Call, Name, names_in
from sublod.stats.formula.terms import Formula, Term
from sublod.stats.groups import Groups
from sublod.stats.imputation.setting import Setting
from sublod.stats.imputation.variables import Categorical, Measured, Scale, Variable
from sublod.stats.imputation.working import working_table
from sublod.stats.regression.cox import nelson_aalen
from sublod.tables.filled import Correction, Fills, Imputations, complete
from sublod.tables.table import Column, NumberColumn, Table


class ImputationModel:
    """The first variables are the scope's columns. Any others are terms of its analyses."""

    def __init__(self, scope: Scope, plan: Plan, table: Table, fixed_groups: bool) -> None:
        """With `fixed_groups`, groups are factors like any other."""
        self.scope, self._plan, self._table = scope, plan, table
        self.open = plan.open.intersection(column.name for column in scope.columns)
        self.place = {column.name: index for index, column in enumerate(scope.columns)}
        self.levels: dict[str, Floats] = {}  # the value or text code behind each level code
        self._responses = {n for m in scope.models for n in names_in(m.formula.response)}
        self._counts = {
            model.formula.response.name
            for model in scope.models
            if model.analysis.family == "poisson" and isinstance(model.formula.response, Name)
        }
        scales = self._choose_scales()
        self.scales: dict[str, Scale | Literal["categorical"]] = {
            column.name: scales.get(column.name, "categorical") for column in scope.columns
        }
        self._variables = [self._variable(column, scales, fixed_groups) for column in scope.columns]
        self.terms: dict[Term, range] = {}  # the variables that were added for each
        self.analyses = [self._held_for(model.formula) for model in scope.models]
        self.analyses += [self._held_by(each.variables, each.by) for each in scope.quantities]
        if protected := [self.place[name] for name in plan.removal.protected]:
            self.analyses.append(protected)
        for grouping in scope.groupings if fixed_groups else ():
            own = self._add(Categorical(codes_of(grouping, table)))
            self.analyses = [[*variables, *own] for variables in self.analyses]
        self.working = working_table(self._variables)
        self.setting = self._setting() if not fixed_groups else Setting()

    def _choose_scales(self) -> dict[str, Scale]:
        """An outcome's model takes any function of a column, which so keeps its own scale."""
        scope, stated = self.scope, dict(self.scope.scales)
        numeric = [column for column in scope.columns if isinstance(column, NumberColumn)]
        continuous = [c for c in numeric if c.name not in self._plan.factors and not c.is_binary]
        for column in continuous if scope.family else ():
            free = column.name in self.open - self._responses and column.name in stated
            if free and stated[column.name] == "identity" and clearly_lognormal(column):
                stated[column.name] = "log"
        if scope.family == "poisson":
            stated |= dict.fromkeys(self._counts, "identity")
        return choose_scales(continuous, stated)

    def _variable(self, column: Column, scales: dict[str, Scale], fixed_groups: bool) -> Variable:
        """A factor's commonest level is its reference, as the logit then mixes best."""
        name, scope = column.name, self.scope
        if isinstance(column, NumberColumn) and name in scales:
            own_model = scope.family or (scope.groupings and not fixed_groups)
            modelled = (
                own_model and name in self._responses
            ) or name in self._plan.removal.corrected
            return measured(column, scales[name], name in self._counts, may_match=not modelled)
        seen = complete(column, None)[0, ~column.unknown]
        levels, place, counts = np.unique(seen, return_inverse=True, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        self.levels[name] = levels[order]
        codes = np.full(len(column.unknown), -1)
        codes[~column.unknown] = np.argsort(order)[place]
        return Categorical(codes)

    def _add(self, *variables: Variable) -> range:
        self._variables += variables
        return range(len(self._variables) - len(variables), len(self._variables))

    def _held_for(self, formula: Formula) -> list[int]:
        """An analysis's variables, with new ones for curves and products of complete columns."""
        held = [self.place[name] for name in formula.variables if name in self.place]
        terms, response = model_terms(formula), formula.response
        if isinstance(response, Name) and response.name in self._counts:
            terms.append((Call("log1p", response),))  # large counts predict as logs
        for term in terms:
            names = names_in(*term)
            straight = is_linear(term, self.scales)
            if term == (response,) and self.scope.family == "gaussian":  # it needs one of its own
                straight = straight and len(names) == 1 and self.scales[names[0]] != "categorical"
            if names and not straight and self._plan.open.isdisjoint(names):
                if term not in self.terms:
                    self.terms[term] = self._add(*_term_variables(formula, term, self._table))
                held += self.terms[term]
        return held

    def _held_by(self, names: list[str], by: list[str]) -> list[int]:
        """A derived quantity's variables, with a factor of its groups unless they are there."""
        held = [self.place[name] for name in dict.fromkeys([*names, *by]) if name in self.place]
        is_factor = (
            len(by) == 1 and self.scales.get(by[0]) == "categorical" and by[0] not in self.open
        )
        if by and not is_factor and tuple(by) not in self.scope.groupings:
            if (key := tuple(map(Name, ["", *by]))) not in self.terms:
                codes = codes_of(by, self._table)
                self.terms[key] = self._add(Categorical(codes)) if codes.any() else range(0)
            held += self.terms[key]
        return held

    def _setting(self) -> Setting:
        """With groups, complete analytes and responses are modelled too, to have effects."""
        scope, removal = self.scope, self._plan.removal
        groups = [Groups(codes_of(grouping, self._table)) for grouping in scope.groupings]
        modelled = {column.name for column in scope.columns if column.role == "analyte" and groups}
        modelled -= set(removal.protected)
        if len(groups) > len(removal.batches) and not scope.family:
            gaussian = (m.formula for m in scope.models if m.analysis.family == "gaussian")
            modelled.update(*(names_in(formula.response) for formula in gaussian))
        modelled -= {name for term in self.terms for name in names_in(*term)}
        modelled.update(name for name in removal.corrected if name in self.place)
        setting = Setting(
            groups,
            len(removal.batches),
            [self.place[name] for name in removal.corrected if name in self.place],
            frozenset(self.place[name] for name in modelled if name in self.place),
            frozenset(self.place[name] for name in removal.protected if name not in modelled),
        )
        return build_outcome(self, setting, self._table) if scope.family else setting

    def imputations(self, kept: Floats, mean: Floats) -> Imputations:
        """From what the chains drew (m, cells), and its mean over all sweeps (cells,)."""
        cells, blocks, setting = len(self.working.lower), self.working.blocks, self.setting
        draws, best = (self.working.to_input_units(each[..., :cells]) for each in (kept, mean))
        columns = [
            self._fills(column, draws[:, block.cells], best[block.cells])
            for column, block in zip(self.scope.columns, blocks, strict=False)
            if len(block.rows)
        ]
        removed, count = setting.groups[: setting.removed], len(setting.corrected)
        starts, corrections = list(accumulate(map(len, removed), initial=0)), []
        for index, v in enumerate(setting.corrected):
            spans = (
                cells + count * s + index * len(g) + np.arange(len(g))
                for s, g in zip(starts, removed, strict=False)
            )
            own, name, sd = np.concatenate(list(spans)), self.scope.columns[v].name, blocks[v].sd
            corrections.append(
                Correction(name, sd * kept[:, own], sd * mean[own], self.scales[name] == "log")
            )
        batches = [start + each.codes for start, each in zip(starts, removed, strict=False)]
        return Imputations(len(kept), columns, corrections, batches)

    def _fills(self, column: Column, draws: Floats, best: Floats) -> Fills:
        if (levels := self.levels.get(column.name)) is not None:
            votes = [(draws == code).sum(axis=0) for code in range(len(levels))]
            return Fills(column.name, levels[draws.astype(np.int64)], levels[np.argmax(votes, 0)])
        whole = self.scope.family == "poisson" and column.name in self._counts
        return Fills(column.name, draws.round() if whole else draws, best)


def _term_variables(formula: Formula, term: Term, table: Table) -> Iterator[Measured]:
    """A survival time stands as its event and its cumulative hazard (White and Royston 2009)."""
    if formula.is_survival and term == (formula.response,):
        alone = formula.only(response=formula.response)
        events, follow_up = read_response(alone, formula_data(alone, table))
        assert follow_up is not None
        assert not isinstance(events, Factor)
        columns = np.vstack([events, nelson_aalen(follow_up, events[0])])
    else:
        alone = formula.only(term)
        columns = build_design(alone, formula_data(alone, table), table.n_rows).x[0]
    for values in columns:
        if np.ptp(values) > 1e-12 * np.abs(values).max():
            yield Measured(values, values, "identity")
