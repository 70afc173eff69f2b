"""The imputation model of a plan: its variables, and the way back from fills to the table."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from sublod.analyses.formulas import factor_names, formula_data
from sublod.analyses.plan import Plan
from sublod.analyses.scales import choose_scales, is_linear, measured, model_terms
from sublod.schemas.jobs import ImputeOptions
from sublod.stats.arrays import Floats
from sublod.stats.formula.design import build_design
from sublod.stats.formula.syntax import Call, Name, names_in
from sublod.stats.formula.terms import Formula, Term
from sublod.stats.imputation.variables import Categorical, Measured, Scale, Variable
from sublod.stats.imputation.working import working_table
from sublod.tables.filled import Fills, Imputations, complete
from sublod.tables.table import Column, NumberColumn, Table


class ImputationModel:
    """The first variables are the plan's columns. Any others are terms of its analyses."""

    def __init__(self, options: ImputeOptions, plan: Plan, table: Table) -> None:
        self.plan = plan
        self._levels: dict[str, Floats] = {}  # the value or text code behind each level code
        self._counts = {
            formula.response.name
            for analysis, formula in zip(options.analyses, plan.formulas, strict=True)
            if analysis.family == "poisson" and isinstance(formula.response, Name)
        }
        factors = factor_names(plan.formulas)
        numeric = [column for column in plan.columns if isinstance(column, NumberColumn)]
        continuous = [c for c in numeric if c.name not in factors and not c.is_binary]
        scales = choose_scales(continuous, plan.formulas)
        self.scales: dict[str, Scale | Literal["categorical"]] = {
            column.name: scales.get(column.name, "categorical") for column in plan.columns
        }
        variables: list[Variable] = [
            measured(column, scales[column.name], column.name in self._counts)
            if isinstance(column, NumberColumn) and column.name in scales
            else self._categorical(column)
            for column in plan.columns
        ]
        self.analyses = self._add_terms(variables, table)
        self.working = working_table(variables)

    def _categorical(self, column: Column) -> Categorical:
        """The commonest level is the reference, as the logit then mixes best."""
        seen = complete(column, None)[0, ~column.unknown]
        levels, place, counts = np.unique(seen, return_inverse=True, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        self._levels[column.name] = levels[order]
        codes = np.full(len(column.unknown), -1)
        codes[~column.unknown] = np.argsort(order)[place]
        return Categorical(codes)

    def _add_terms(self, variables: list[Variable], table: Table) -> list[list[int]]:
        """Add curves and interactions of complete columns. Returns each analysis's variables."""
        place = {name: index for index, name in enumerate(self.scales)}
        added: dict[Term, range] = {}
        analyses = []
        for formula in self.plan.formulas:
            analyses.append([place[name] for name in formula.variables if name in place])
            for term in [*model_terms(formula), *self._count_terms(formula)]:
                incomplete = any(table.by_name[name].unknown.any() for name in names_in(*term))
                if incomplete or is_linear(term, self.scales) or not names_in(*term):
                    continue
                if term not in added:
                    first = len(variables)
                    variables.extend(_term_variables(formula, term, table))
                    added[term] = range(first, len(variables))
                analyses[-1].extend(added[term])
        return analyses

    def _count_terms(self, formula: Formula) -> list[Term]:
        """A Poisson model is linear in the log of its mean, so large counts predict as logs."""
        counts = isinstance(formula.response, Name) and formula.response.name in self._counts
        return [(Call("log1p", formula.response),)] if counts else []

    def imputations(self, kept: Floats, mean: Floats) -> Imputations:
        """From working fills (m, cells) and their mean over all sweeps (cells,)."""
        draws, best = self.working.to_input_units(kept), self.working.to_input_units(mean)
        columns = [
            self._fills(column, draws[:, block.cells], best[block.cells])
            for column, block in zip(self.plan.columns, self.working.blocks, strict=False)
            if len(block.rows)
        ]
        return Imputations(len(kept), columns)

    def _fills(self, column: Column, draws: Floats, best: Floats) -> Fills:
        if (levels := self._levels.get(column.name)) is not None:
            votes = [(draws == code).sum(axis=0) for code in range(len(levels))]
            return Fills(column.name, levels[draws.astype(np.int64)], levels[np.argmax(votes, 0)])
        return Fills(column.name, draws, best)


def _term_variables(formula: Formula, term: Term, table: Table) -> Iterator[Measured]:
    alone = replace(formula, response=term[0], terms=[term], intercept=True, offsets=[])
    for values in build_design(alone, formula_data(alone, table, {})).x[0]:
        if np.ptp(values) > 1e-12 * np.abs(values).max():
            yield Measured(values, values, "identity")
