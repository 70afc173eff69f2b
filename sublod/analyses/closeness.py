"""How closely columns go with some values, by a measure that needs no imputation."""

from collections.abc import Sequence

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.groups import Groups
from sublod.stats.ranks import mid_ranks, unit_length
from sublod.tables.table import Column, NumberColumn, TextColumn


def crude(columns: Sequence[Column]) -> Floats:
    """(p, n), with a censored cell at its limit and a gap at the median."""
    rows = []
    for column in columns:
        if isinstance(column, TextColumn):
            values = np.where(column.unknown, np.inf, column.codes)
        else:
            values = np.where(np.isinf(column.upper), column.lower, column.upper)
        rows.append(np.where(np.isinf(values), np.median(values[np.isfinite(values)]), values))
    return np.array(rows)


class Closeness:
    def __init__(self, columns: Sequence[Column]) -> None:
        numeric = [column for column in columns if isinstance(column, NumberColumn)]
        self._names = [column.name for column in numeric]
        self._ranks = unit_length(mid_ranks(crude(numeric))) if numeric else None
        self._factors = {
            column.name: Groups.of(column.codes)
            for column in columns
            if isinstance(column, TextColumn)
        }

    def to(self, targets: Floats) -> dict[str, float]:
        """The largest share that each column explains of the ranks of any of `targets` (t, n)."""
        ranks = unit_length(mid_ranks(targets))
        shares = [] if self._ranks is None else ((self._ranks @ ranks.T) ** 2).max(axis=1).round(9)
        found = dict(zip(self._names, shares, strict=True))
        for name, groups in self._factors.items():
            by_chance = (len(groups) - 1) / len(groups.codes)
            found[name] = 1 - groups.within_share(ranks).min() - by_chance
        return found
