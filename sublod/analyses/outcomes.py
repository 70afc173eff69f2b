"""An analysis's own model of its outcome, as the sampler needs it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from sublod.analyses.closeness import Closeness
from sublod.analyses.formulas import as_factor, data_of, formula_data
from sublod.analyses.linearity import is_linear, right_terms
from sublod.analyses.scopes import Scope
from sublod.stats.arrays import Floats
from sublod.stats.formula.design import FollowUp, read_response, term_value
from sublod.stats.formula.evaluate import FACTORS, Factor, evaluate
from sublod.stats.formula.syntax import Call, Name, Node, names_in
from sublod.stats.formula.terms import Formula, Term
from sublod.stats.imputation.setting import Curves, Outcome, Reader, Setting
from sublod.stats.imputation.variables import Categorical
from sublod.stats.imputation.working import WorkingTable
from sublod.tables.table import Table, TextColumn

_FOLLOWS = (
    0.3  # the share of the outcome that a column explains, from which it is taken as its effect
)


class Variables(Protocol):
    """Where an imputation model keeps its columns."""

    scope: Scope
    open: set[str]
    place: dict[str, int]
    levels: dict[str, Floats]
    terms: dict[Term, range]
    working: WorkingTable

    @property
    def scales(self) -> Mapping[str, str]: ...


def build_outcome(model: Variables, setting: Setting, table: Table) -> Setting:
    scope, formula = model.scope, model.scope.models[0].formula
    assert scope.family is not None
    own = [name for name in names_in(formula.response) if name in model.place]
    variables = [model.place[name] for name in own if name in model.open]
    added = (
        model.terms.get((node,), ()) for node in (formula.response, Call("log1p", formula.response))
    )
    later = {v for each in added for v in each}
    if not variables:
        later.update(model.place[name] for name in own if name not in formula.predictors)
    if scope.family == "gaussian" and not variables:
        variables = [*model.terms.get((formula.response,), [model.place[own[0]]])]
    y, follow_up = _response(model, variables, table)
    varying = [
        groups
        for grouping, groups in zip(scope.groupings, setting.groups, strict=True)
        if grouping != formula.sets
        if grouping in formula.groupings
        or (groups not in setting.groups[: setting.removed] and groups.within_share(y) > 0)
    ]

    # Given a column that follows from it, the outcome would not keep the analysis's form.
    complete = [c for c in scope.columns if c.name not in model.open.union(formula.variables)]
    following = [
        name for name, share in Closeness(complete).to(y[None]).items() if share > _FOLLOWS
    ]
    modelled = {model.place[name] for name in following if model.scales[name] != "categorical"}
    modelled -= setting.protected
    later |= {model.place[name] for name in following} - modelled
    curves = _curves(model, formula, table)
    outcome = Outcome(
        scope.family, variables, y, frozenset(later - {*variables}), curves, varying, follow_up
    )
    return replace(setting, modelled=setting.modelled | modelled, outcome=outcome)


def _response(
    model: Variables, variables: list[int], table: Table
) -> tuple[Floats, FollowUp | None]:
    """For a gaussian response, or in a gap, the values are only a crude stand-in."""
    formula = model.scope.models[0].formula
    if not variables:
        closed = replace(formula, terms=[], offsets=[])
        y, follow_up = read_response(closed, formula_data(closed, table))
        return 1.0 * (y.codes if isinstance(y, Factor) else y)[0], follow_up
    block = model.working.blocks[variables[0]]
    if isinstance(block.variable, Categorical):
        return 1.0 * block.variable.codes.clip(min=0), None
    if model.scope.family == "poisson":
        return block.variable.lower.clip(min=0), None
    return model.working.values[block.columns[0]], None


def _curves(model: Variables, formula: Formula, table: Table) -> Curves | None:
    changing = (term for term in right_terms(formula) if model.open.intersection(names_in(*term)))
    curved = formula.only(*(term for term in changing if not is_linear(term, model.scales)))
    if not curved.terms:
        return None
    data = data_of((name for name in curved.variables if name not in model.open), table)
    fixed: dict[Node, Floats | Factor] = {Name(name): values for name, values in data.items()}
    changing_parts = [part for part in curved.parts if model.open.intersection(names_in(part))]
    fixed |= {p: term_value(p, curved, data) for p in curved.parts[1:] if p not in changing_parts}
    factors = [p for p in changing_parts if isinstance(p, Call) and p.function in FACTORS]
    nodes: list[Node] = [
        *map(Name, (name for name in curved.variables if name in model.open)),
        *factors,
    ]
    return Curves(curved, fixed, {node: _reader(model, node, table) for node in nodes})


def _reader(model: Variables, node: Node, table: Table) -> tuple[int, Reader]:
    (name,) = names_in(node)
    column, v = table.by_name[name], model.place[name]
    if (levels := model.levels.get(name)) is None:
        return v, model.working.blocks[v].unscaled
    values = as_factor(column, levels) if isinstance(column, TextColumn) else levels
    return v, partial(_at_levels, evaluate(node, {name: values}))


def _at_levels(values: Floats | Factor, codes: Floats) -> Floats | Factor:
    places = codes.astype(np.int64)
    return (
        Factor(values.codes[places], values.levels)
        if isinstance(values, Factor)
        else values[places]
    )
