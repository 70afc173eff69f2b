"""The scale on which each numeric column is modelled."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.special import ndtr

from sublod.stats.formula.evaluate import LOGS
from sublod.stats.formula.syntax import COMPARISONS, Call, Chain, Name, Node, children, names_in
from sublod.stats.formula.terms import Formula
from sublod.stats.imputation.variables import Measured, Scale
from sublod.stats.likelihood.marginal import evidence_against_log, fit_marginal
from sublod.tables.table import NumberColumn, Table

CLEAR = 2.0  # in log-likelihood: odds of about 7 to 1
FLOOR_MATTERS = 0.005  # of a normal's mass below zero, where cutting it off moves the mean 0.015 SD


def choose_scales(columns: Sequence[NumberColumn], stated: Mapping[str, Scale]) -> dict[str, Scale]:
    """Log for positive data, unless the user, a formula or the likelihood clearly says otherwise.

    Censoring can hide a column's shape. Where its own evidence is not clear, that of the
    censored columns together decides.
    """
    scales = {column.name: _forced_scale(column) or stated.get(column.name) for column in columns}
    open_columns = [column for column in columns if scales[column.name] is None]
    evidence = {c.name: evidence_against_log(c.lower, c.upper) for c in open_columns}
    together = sum(evidence[column.name] for column in open_columns if column.is_censored)
    threshold = -CLEAR if together > CLEAR else CLEAR
    return {
        name: scale or ("identity" if evidence[name] > threshold else "log")
        for name, scale in scales.items()
    }


def _forced_scale(column: NumberColumn) -> Scale | None:
    if column.scale != "auto":
        return column.scale
    return None if is_positive(column) else "identity"


def stated_scales(formula: Formula, table: Table) -> dict[str, Scale]:
    """Those of its numeric columns that are settled: by the user, their signs, or their one use.

    A sum as the response says nothing of how its parts are spread.
    """
    uses = [use for part in formula.parts[1:] for use in _uses(part, "identity")]
    is_sum = len(names_in(formula.response)) > 1
    uses += [use for use in _uses(formula.response, "identity") if use[1] == "log" or not is_sum]
    stated = {}
    for column in (table.by_name[name] for name in formula.variables):
        if isinstance(column, NumberColumn):
            own = {scale for name, scale in uses if name == column.name}
            if scale := _forced_scale(column) or (own.pop() if len(own) == 1 else None):
                stated[column.name] = scale
    return stated


def clearly_lognormal(column: NumberColumn) -> bool:
    free = _forced_scale(column) is None
    return free and evidence_against_log(column.lower, column.upper) < -2 * CLEAR


def measured(column: NumberColumn, scale: Scale, is_count: bool, may_match: bool) -> Measured:
    """Under `auto`, a column with no negative value gets no negative fill.

    A nondetect then lies between zero and its limit. A missing value cannot just be cut off at
    zero where that matters, as the mean would rise: it is borrowed from a similar row.
    """
    if not has_floor(column):
        return Measured(column.lower, column.upper, scale)
    floored = np.maximum(column.lower, 0.0)
    can_match = (
        may_match and scale == "identity" and column.missing.any() and len(column.detected) > 1
    )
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
    elif isinstance(node, Chain) and node.rest[0][0] in COMPARISONS:
        scale = None
    elif isinstance(node, Chain) and scale == "log":
        scale = scale if node.rest[0][0] in "*/^" else None
    for child in children(node):
        yield from _uses(child, scale)
