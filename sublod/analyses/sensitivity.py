"""How the pooled estimates move if the unseen tail lies lower or higher than the model says."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from sublod.analyses.estimates import analyse
from sublod.analyses.models import Model
from sublod.schemas.results import AnalysisResult, PooledRow
from sublod.schemas.verdict import SensitivityRow, Shifted
from sublod.tables.filled import Fills, Imputations
from sublod.tables.table import NumberColumn, Table

TAIL_FACTOR = 1.5  # a little over one SD of how far real tails lie from a model's


def shift_tail(column: NumberColumn, fills: Fills, factor: float) -> Fills:
    """Above 1, `factor` lowers the fills: those under a limit go deeper, and those over one less.

    Distances are in logs where all values are positive, which they then stay.
    """
    lower, upper = column.lower[column.unknown], column.upper[column.unknown]
    below, above = np.isinf(lower) & np.isfinite(upper), np.isfinite(lower) & np.isinf(upper)
    draws, cells = fills.draws.copy(), below | above
    limits, by = np.where(below, upper, lower)[cells], np.where(below, factor, 1 / factor)[cells]
    if (draws > 0).all() and (limits > 0).all() and column.scale != "identity":
        draws[:, cells] = limits * (draws[:, cells] / limits) ** by
    else:
        draws[:, cells] = limits + (draws[:, cells] - limits) * by
    return replace(fills, draws=draws)


def sensitivity(
    model: Model,
    result: AnalysisResult,
    table: Table,
    imputations: Imputations,
    names: Collection[str],
) -> Iterator[SensitivityRow]:
    """With the tails of the columns `names` moved together."""

    def moved(factor: float) -> Sequence[object]:
        columns = [
            shift_tail(column, fills, factor)
            if fills.name in names and isinstance(column := table.by_name[fills.name], NumberColumn)
            else fills
            for fills in imputations.columns
            if fills.name in model.variables
        ]
        return analyse(model, table, replace(imputations, columns=columns)).pooled

    for rows in zip(result.pooled, moved(TAIL_FACTOR), moved(1 / TAIL_FACTOR), strict=False):
        row, *others = (PooledRow.model_validate(each) for each in rows)
        lower, higher = (Shifted.model_validate(each, from_attributes=True) for each in others)
        yield SensitivityRow(
            formula=result.formula,
            term=row.term,
            estimate=row.estimate,
            tail_lower=lower,
            tail_higher=higher,
            largest_shift=max(abs(each.estimate - row.estimate) for each in others) / row.std_error,
            conclusion_changes=any(_side(each) != _side(row) for each in others),
        )


def _side(row: PooledRow) -> int:
    return (row.ci_low > 0) - (row.ci_high < 0)
