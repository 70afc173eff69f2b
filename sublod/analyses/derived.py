"""A derived quantity of all imputations: its statistic in each group, pooled."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sublod.analyses.estimates import CELLS_AT_ONCE
from sublod.analyses.grouping import Group, codes_of
from sublod.analyses.plan import Plan
from sublod.analyses.quantities import Quantity, Sum
from sublod.schemas.analyses import Derived
from sublod.schemas.common import Notice
from sublod.schemas.results import DerivedResult, DerivedRow, SampleRow
from sublod.stats import derived
from sublod.stats.arrays import Floats, Ints
from sublod.stats.derived import Estimated, Sample
from sublod.stats.errors import ModelError
from sublod.stats.formula.syntax import Name
from sublod.stats.pooling.rubin import pool, t_inference
from sublod.tables.filled import Imputations
from sublod.tables.table import NumberColumn, Table, name_list

# Barnard and Rubin's df fall to zero where nearly all variance lies between the imputations.
_LEAST_DF = 5.0
_TESTED = ("ratio_of_means", "correlation", "rank_correlation")


def derive(quantity: Quantity, plan: Plan, table: Table, imputations: Imputations) -> DerivedResult:
    """Batches that stay in the values are clusters."""
    request, result = quantity.request, DerivedResult(**quantity.request.model_dump())
    try:
        sides = [_values(side, table, imputations) for side in quantity.sides]
    except ModelError as error:
        return result.model_copy(update={"error": str(error)})
    if request.statistic == "per_sample":
        tail = (1 - request.confidence) / 2
        ends = np.quantile(sides[0], [0.5, tail, 1 - tail], axis=0, method="weibull").T.tolist()
        result.samples = [
            SampleRow(row=row, estimate=middle, ci_low=low, ci_high=high)
            for row, (middle, low, high) in enumerate(ends, 1)
        ]
    else:
        clusters = [codes_of([n], table) for n in plan.batch if n not in plan.removal.batches]
        positive = bool((sides[0] > 0).all())
        result.pooled = [
            _row(request, group, sides, clusters, positive, imputations.m)
            for group in quantity.groups
        ]
    return result


def _values(side: Sum, table: Table, imputations: Imputations) -> Floats:
    if not side.bounded and not any(map(imputations.changes, side.variables)):
        return side.values(table, imputations, slice(1))
    step = max(1, CELLS_AT_ONCE // table.n_rows)
    spans = (slice(first, first + step) for first in range(0, imputations.m, step))
    return np.concatenate([side.values(table, imputations, span) for span in spans])


def _row(
    request: Derived,
    group: Group,
    sides: Sequence[Floats],
    clusters: Sequence[Ints],
    positive: bool,
    m: int,
) -> DerivedRow:
    label, rows = group
    row, sample = (
        DerivedRow(group=label, n=len(rows)),
        Sample(len(rows), [c[rows] for c in clusters]),
    )
    try:
        found = _estimate(request, [side[:, rows] for side in sides], sample, positive)
    except ModelError as error:
        return row.model_copy(update={"error": str(error)})
    row.scale = found.scale
    row.estimate, slope = derived.to_own_units(found.scale, float(found.estimates.mean()))
    if found.variances is None:
        return row.model_copy(update={"error": "There are too few rows for an interval."})
    # Values that do not vary have no variance, and Rubin's rules divide by it.
    least = 1e-12 * found.estimates.var() + 1e-100
    each = (
        np.broadcast_to(own[:, None], (m, 1)) for own in (found.estimates, found.variances + least)
    )
    pooled = pool(next(each), next(each), sample.df)
    pooled = replace(pooled, df=pooled.df.clip(min=min(_LEAST_DF, sample.df)))
    row.ci_low, row.ci_high = derived.interval(found.scale, pooled, sample, request.confidence)
    row.std_error, row.mc_error = slope * pooled.std_error.item(), slope * pooled.mc_error.item()
    row.df, row.fmi, row.riv = pooled.df.item(), pooled.fmi.item(), pooled.riv.item()
    if request.statistic in _TESTED:
        row.p_value = t_inference(pooled.estimate, pooled.std_error, pooled.df, 0.95)[2].item()
    return row


def _estimate(
    request: Derived, sides: Sequence[Floats], sample: Sample, positive: bool
) -> Estimated:
    x, y = sides[0], sides[-1]
    if request.probability is not None:
        return derived.quantile(x, request.probability, sample, positive)
    if request.threshold is not None:
        return derived.exceedance(x, request.threshold, sample)
    match request.statistic:
        case "mean":
            return derived.mean(x, sample, positive)
        case "geometric_mean":
            return derived.geometric_mean(x, sample)
        case "ratio_of_means":
            return derived.ratio_of_means(x, y, sample)
    return derived.correlation(x, y, sample, ranked=request.statistic == "rank_correlation")


def derived_notices(quantity: Quantity, plan: Plan, table: Table) -> Iterator[Notice]:
    request, side = quantity.request, quantity.sides[0]
    for name in (name for name in plan.batch if name not in plan.removal.batches):
        if (count := codes_of([name], table).max() + 1) <= _LEAST_DF and name not in quantity.by:
            message = (
                f"{name} has only {count} groups, whose effects cannot be told from the overall "
                "level, so derived intervals are wide. With remove_batch they hold for these alone."
            )
            yield Notice(code="few_batches", message=message, columns=[name])
    if names := [name for each in quantity.sides if len(each.names) > 1 for name in each.bounded]:
        message = (
            f"{name_list(names)}: no model can fill these parts of a sum, so their nondetects "
            "count as anything from zero to their limits. The interval takes that in."
        )
        yield Notice(code="bounded_in_sum", message=message, columns=names)
    if request.threshold is not None and len(side.terms) == 1:
        weight, node = side.terms[0]
        if (
            isinstance(node, Name)
            and isinstance(column := table.by_name[node.name], NumberColumn)
            and weight
        ):
            level = request.threshold / weight
            if count := int(
                (column.censored & (column.lower <= level) & (level < column.upper)).sum()
            ):
                message = (
                    f"{column.name}: the limits of {count} cells do not tell on which side of "
                    f"{level:g} they lie. Each counts as its probability of lying above."
                )
                yield Notice(code="limit_above_threshold", message=message, columns=[column.name])
