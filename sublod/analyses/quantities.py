"""Derived quantities as a request names them: sums, ratios and other functions of a row."""

from dataclasses import dataclass

import numpy as np

from sublod import limits
from sublod.analyses.formulas import data_of, refusing, stand_ins
from sublod.analyses.grouping import Group, split_rows
from sublod.analyses.usable import obstacle, require_declared
from sublod.errors import InputError
from sublod.schemas.analyses import Derived, Operand
from sublod.stats.arrays import Floats
from sublod.stats.formula.evaluate import as_numbers, evaluate
from sublod.stats.formula.syntax import (
    Call,
    Chain,
    Name,
    Node,
    Number,
    names_in,
    parse_expression,
    walk,
)
from sublod.stats.formula.terms import MOST_TERMS, rename
from sublod.tables.filled import Imputations
from sublod.tables.table import Column, NumberColumn, Table, match_name, resolve_name, resolve_names


@dataclass(frozen=True)
class Sum:
    """A row's value, as weighted terms."""

    terms: list[tuple[float, Node]]
    bounded: list[str]  # the columns that no model can fill, so that only their limits are known

    @property
    def names(self) -> list[str]:
        return names_in(*(node for _, node in self.terms))

    @property
    def variables(self) -> list[str]:
        return [name for name in self.names if name not in self.bounded]

    def values(self, table: Table, imputations: Imputations, which: slice) -> Floats:
        """(m, n), or (1, n) where the imputations agree."""
        total = np.zeros((1, table.n_rows))
        shares = ((np.arange(imputations.m) + 0.5) / imputations.m)[which, None]
        for weight, node in self.terms:
            data = data_of(names_in(node), table, imputations, which)
            data |= {
                name: _between(table.by_name[name], shares) for name in data.keys() & self.bounded
            }
            total = total + weight * as_numbers(node, evaluate(node, data))
        return total


def _between(column: Column, shares: Floats) -> Floats:
    """Over the imputations, all its cells go together from zero to their limits."""
    assert isinstance(column, NumberColumn)
    top = np.where(column.missing, np.median(column.upper[~column.missing]), column.upper)
    bottom = np.where(np.isinf(column.lower), 0.0, column.lower)
    values: Floats = bottom + shares * (top - bottom)
    return values


@dataclass(frozen=True, eq=False)
class Quantity:
    request: Derived
    sides: list[Sum]  # `of`, and any `against`
    by: list[str]
    groups: list[Group]
    field: str

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(name for side in self.sides for name in side.variables))

    def check(self, table: Table) -> None:
        filled = stand_ins(table.by_name[name] for name in self.variables)
        with refusing("bad_analysis", self.field):
            for side in self.sides:
                side.values(table, filled, slice(None))


def read_quantity(request: Derived, index: int, table: Table, batch: list[str]) -> Quantity:
    field = f"derived.{index}"
    given = {"of": request.of, "against": request.against}
    sides = [
        _read_sum(own, table, f"{field}.{k}", request.threshold)
        for k, own in given.items()
        if own is not None
    ]
    by = resolve_names(request.by, table, f"{field}.by")
    groups = split_rows(by, table, f"{field}.by")
    if len(groups) > MOST_TERMS and not (len(by) == 1 and by[0] in batch):
        message = (
            f"The imputation must know the groups, and {len(groups):,} are over its {MOST_TERMS}. "
            f"As a column under batch, there may be {limits.SUMMARIES:,}."
        )
        raise InputError("job_too_large", message, field=f"{field}.by")
    return Quantity(request, sides, by, groups, field)


def _read_sum(operand: Operand, table: Table, field: str, threshold: float | None) -> Sum:
    def resolve(name: str) -> str:
        return resolve_name(name, table.by_name, field)

    if not isinstance(operand, str):
        weights = operand if isinstance(operand, dict) else dict.fromkeys(operand, 1.0)
        terms: list[tuple[float, Node]] = [(w, Name(resolve(name))) for name, w in weights.items()]
        if len({node for _, node in terms}) < len(operand):
            raise InputError("bad_column", "A column stands twice in the sum.", field=field)
    elif name := match_name(operand, table.by_name):
        terms = [(1.0, Name(name))]
    else:
        with refusing("bad_formula", field):
            terms = _addends(rename(parse_expression(operand), resolve), 1.0)
    sums = [terms, *(_addends(part, 1.0) for _, node in terms for part in walk(node))]
    addends = {node for each in sums if len(each) > 1 for _, node in each}
    bounded = []
    for column in (table.by_name[resolve(name)] for name in names_in(*(n for _, n in terms))):
        if isinstance(column, NumberColumn) and column.is_censored and obstacle(column):
            tops = column.upper[column.censored]
            settled = (
                terms == [(1.0, Name(column.name))]
                and threshold is not None
                and tops.max() <= threshold
            )
            if (
                (Name(column.name) in addends or settled)
                and np.isfinite(tops).all()
                and (tops > 0).all()
            ):
                bounded.append(column.name)
    if not (own := Sum(terms, bounded)).names:
        raise InputError("bad_formula", "It names no column.", field=field)
    for column in (table.by_name[resolve(name)] for name in own.variables):
        if column.unknown.any() and (reason := obstacle(column)):
            message = f"{column.name} cannot be analysed: {reason}."
            raise InputError("not_estimable", message, field=field, column=column.name)
        require_declared(column, field)
    return own


def _addends(node: Node, weight: float) -> list[tuple[float, Node]]:
    match node:
        case Call("(", inside):
            return _addends(inside, weight)
        case Chain(Number(by), [("*", inside)]) | Chain(inside, [("*", Number(by))]):
            return _addends(inside, weight * by)
        case Chain(first, rest) if rest[0][0] in ("+", "-"):
            signed = [(weight, first), *((weight * float(f"{op}1"), each) for op, each in rest)]
            return [addend for own, each in signed for addend in _addends(each, own)]
    return [(weight, node)]
