"""Formulas applied to a table: their columns, and the checks that need no imputation."""

from collections.abc import Mapping, Sequence

import numpy as np

from sublod.errors import InputError
from sublod.schemas.jobs import Analysis
from sublod.stats.arrays import Floats
from sublod.stats.errors import ModelError
from sublod.stats.formula.design import build_design
from sublod.stats.formula.evaluate import FACTORS, LOGS, Data, Factor
from sublod.stats.formula.syntax import Call, Name, names_in, walk
from sublod.stats.formula.terms import Formula, read_formula
from sublod.stats.regression import require_estimable, response_values
from sublod.tables.filled import complete
from sublod.tables.table import Column, NumberColumn, Table, TextColumn, resolve_name
from sublod.tables.tokens import Kind, read_token


def formula_field(index: int) -> str:
    return f"analyses.{index}.formula"


def read_formula_of(text: str, table: Table, dot: Sequence[str], field: str) -> Formula:
    """`dot` lists the columns that `.` stands for."""
    try:
        return read_formula(text, lambda name: resolve_name(name, table.by_name, field), dot)
    except ModelError as error:
        raise InputError("bad_formula", str(error), field=field) from None


def read_formulas(analyses: Sequence[Analysis], table: Table, dot: Sequence[str]) -> list[Formula]:
    return [
        read_formula_of(a.formula, table, dot, formula_field(i)) for i, a in enumerate(analyses)
    ]


def factor_names(formulas: Sequence[Formula]) -> set[str]:
    """The columns that stand inside `factor()`."""
    nodes = (node for formula in formulas for part in formula.parts for node in walk(part))
    return set(names_in(*(n for n in nodes if isinstance(n, Call) and n.function in FACTORS)))


def formula_data(formula: Formula, table: Table, draws: Mapping[str, Floats]) -> Data:
    data: dict[str, Floats | Factor] = {}
    for name in formula.variables:
        column = table.by_name[name]
        values = complete(column, draws.get(name))
        data[name] = values if isinstance(column, NumberColumn) else as_factor(column, values)
    return data


def as_factor(column: TextColumn, codes: Floats) -> Factor:
    """Levels in R's order: numbers by value, and text by the alphabet whatever its case."""
    labels = column.levels
    if sorted(label.upper() for label in labels) == ["FALSE", "TRUE"]:
        labels = [label.upper() for label in labels]
    tokens = [read_token(label) for label in labels]
    numeric = all(token.kind == Kind.NUMBER and np.isfinite(token.by_point) for token in tokens)
    keys = [
        (token.by_point if numeric else 0, label.casefold(), label.swapcase())
        for token, label in zip(tokens, labels, strict=True)
    ]
    order = sorted(range(len(labels)), key=keys.__getitem__)
    return Factor(np.argsort(order)[codes.astype(np.int64)], [labels[i] for i in order])


def rehearse(analysis: Analysis, formula: Formula, table: Table, field: str) -> None:
    """Refuse an analysis that no imputation could make work, by trying it on stand-ins."""
    rng = np.random.default_rng(0)
    columns = [table.by_name[name] for name in formula.variables]
    draws = {c.name: _stand_ins(c, rng)[None] for c in columns if c.unknown.any()}
    try:
        for column in map(table.by_name.get, factor_names([formula])):
            if isinstance(column, NumberColumn) and column.censored.any():
                raise ModelError(f"{column.name} is censored, so it cannot be a factor.")
        for column in columns:
            unbounded = isinstance(column, NumberColumn) and column.scale == "identity"
            if unbounded and column.unknown.any() and _logged(column.name, formula):
                raise ModelError(f"{column.name} has scale 'identity', so a fill may have no log.")
        design = build_design(formula, formula_data(formula, table, draws))
        response_values(design, analysis.family)
        require_estimable(design)
    except ModelError as error:
        raise InputError("bad_analysis", f"{analysis.formula}: {error}", field=field) from None


def _logged(name: str, formula: Formula) -> bool:
    logs = {Call(function, Name(name)) for function in LOGS}
    return any(node in logs for part in formula.parts for node in walk(part))


def _stand_ins(column: Column, rng: np.random.Generator) -> Floats:
    count = int(column.unknown.sum())
    if isinstance(column, TextColumn):
        return rng.choice(column.codes[~column.unknown], count).astype(np.float64)
    lower, upper = column.lower[column.censored], column.upper[column.censored]
    values = column.lower.copy()
    reach = np.abs(np.where(np.isinf(lower), upper, lower)) * rng.uniform(0.01, 0.1, len(lower))
    reach = np.minimum(reach, (upper - lower) / 2)
    values[column.censored] = np.where(np.isinf(upper), lower + reach, upper - reach)
    values[column.missing] = rng.choice(values[~column.missing], int(column.missing.sum()))
    return values[column.unknown]
