"""The scale on which each numeric column is modelled, and which terms that model supports."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.special import ndtr

from sublod.stats.formula.evaluate import FACTORS, LOGS
from sublod.stats.formula.syntax import Call, Chain, Name, Node, children, names_in
from sublod.stats.formula.terms import Formula, Term
from sublod.stats.imputation.variables import Measured, Scale
from sublod.stats.likelihood.marginal import evidence_against_log, fit_marginal
from sublod.tables.table import NumberColumn

CLEAR = 2.0  # in log-likelihood: odds of about 7 to 1
FLOOR_MATTERS = 0.005  # of a normal's mass below zero, where cutting it off moves the mean 0.015 SD


def choose_scales(columns: Sequence[NumberColumn], formulas: Sequence[Formula]) -> dict[str, Scale]:
    """Log for positive data, unless the user, a formula or the likelihood clearly says otherwise.

    Censoring can hide a column's shape. Where its own evidence is not clear, that of the
    censored columns together decides.
    """
    scales = {column.name: _stated_scale(column, formulas) for column in columns}
    open_columns = [column for column in columns if scales[column.name] is None]
    evidence = {c.name: evidence_against_log(c.lower, c.upper) for c in open_columns}
    together = sum(evidence[column.name] for column in open_columns if column.censored.any())
    threshold = -CLEAR if together > CLEAR else CLEAR
    return {
        name: scale or ("identity" if evidence[name] > threshold else "log")
        for name, scale in scales.items()
    }


def _stated_scale(column: NumberColumn, formulas: Sequence[Formula]) -> Scale | None:
    if column.scale != "auto":
        return column.scale
    if not is_positive(column):
        return "identity"
    uses = {
        scale
        for formula in formulas
        for part in formula.parts
        for name, scale in _uses(part, "identity")
        if name == column.name
    }
    return uses.pop() if len(uses) == 1 else None


def measured(column: NumberColumn, scale: Scale, is_count: bool) -> Measured:
    """Under `auto`, a column with no negative value gets no negative fill.

    A nondetect then lies between zero and its limit. A missing value cannot just be cut off at
    zero where that matters, as the mean would rise: it is borrowed from a similar row.
    """
    if not has_floor(column):
        return Measured(column.lower, column.upper, scale)
    floored = np.maximum(column.lower, 0.0)
    can_match = scale == "identity" and column.missing.any() and len(column.detected) > 1
    if can_match and (is_count or mass_below_zero(column) > FLOOR_MATTERS):
        lower = np.where(column.missing, -np.inf, floored)
        return Measured(lower, column.upper, scale, match_gaps=True)
    return Measured(floored, column.upper, scale)


def has_floor(column: NumberColumn) -> bool:
    no_negatives = (column.detected >= 0).all() and (column.upper[column.unknown] > 0).all()
    return column.scale == "auto" and bool(no_negatives) and not _has_negative_bound(column)


def mass_below_zero(column: NumberColumn) -> float:
    fit = fit_marginal(column.lower, column.upper)
    return float(ndtr(-fit.mean / fit.sd))


def is_positive(column: NumberColumn) -> bool:
    return bool((column.upper > 0).all()) and not _has_negative_bound(column)


def _has_negative_bound(column: NumberColumn) -> bool:
    return bool((column.lower[np.isfinite(column.lower)] < 0).any())


def _uses(node: Node, scale: Scale | None) -> Iterator[tuple[str, Scale | None]]:
    """Each column under `node`, with the scale on which it enters. None is neither of the two."""
    if isinstance(node, Name):
        yield node.name, scale
    elif isinstance(node, Call) and node.function in LOGS:
        scale = "log" if scale == "identity" else None
    elif isinstance(node, Call):
        scale = scale if node.function in ("I", "(", "-", "offset") else None
    elif isinstance(node, Chain) and scale == "log":
        scale = scale if node.rest[0][0] in "*/^" else None
    for child in children(node):
        yield from _uses(child, scale)


def is_linear(term: Term, scales: Mapping[str, str]) -> bool:
    """Whether a term is a straight line in the working columns of the imputation model."""
    if len(term) > 1:
        return False
    return _linear(term[0], scales, "identity")


def _linear(node: Node, scales: Mapping[str, str], inside: Scale) -> bool:
    match node:
        case Name(name):
            return scales.get(name, inside) in (inside, "categorical")  # a constant has no scale
        case Call(function, Name(name)) if function in FACTORS:
            return scales.get(name) == "categorical"
        case Call(function, argument) if function in LOGS and inside == "identity":
            return _linear(argument, scales, "log")
        case Call(function, argument):
            return function in ("I", "(", "-") and _linear(argument, scales, inside)
        case Chain(first, rest):
            varying = [child for child in children(node) if names_in(child)]
            operator = rest[0][0]
            if inside == "log":
                allowed = operator in "*/" or (operator == "^" and varying == [first])
            else:
                divides = any(op == "/" and names_in(operand) for op, operand in rest)
                allowed = operator in "+-" or (
                    operator in "*/" and len(varying) == 1 and not divides
                )
            return allowed and all(_linear(child, scales, inside) for child in varying)
    return True


def model_terms(formula: Formula) -> list[Term]:
    return [(formula.response,), *formula.terms, *((offset,) for offset in formula.offsets)]
