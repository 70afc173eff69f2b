"""Columns that only repeat which cells of an analyte are censored.

Exports often carry them: a `detected` column, or the result again with the limit substituted. As
predictors they would explain the censoring perfectly, and push the fills onto their limit
or far under it.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from sublod.tables.filled import complete
from sublod.tables.table import Column, NumberColumn, TextColumn

_MOST_CODES = 6  # a numeric column with so few values may be a flag
_GLANCE = 12  # rows that rule out nearly every column as a copy


def find_mirrors(columns: Sequence[Column]) -> dict[str, str]:
    """Each such column's name, with that of its analyte."""
    analytes = [c for c in columns if isinstance(c, NumberColumn) and c.is_censored]
    censored = {analyte.name for analyte in analytes}
    others = [column for column in columns if column.name not in censored]
    if not analytes or not others:
        return {}
    numeric = [column for column in others if isinstance(column, NumberColumn)]
    return dict(_flags(analytes, others)) | dict(_copies(analytes, numeric))


def _flags(analytes: list[NumberColumn], others: list[Column]) -> Iterator[tuple[str, str]]:
    """No value of the column, a gap included, occurs with both detects and nondetects."""
    below = np.stack([np.isinf(a.lower) & a.censored for a in analytes], axis=1)
    hidden = np.stack([a.censored for a in analytes], axis=1)
    sides = np.where(below.any(axis=0), below, hidden).astype(np.float32)
    detected = np.stack([~a.unknown for a in analytes], axis=1).astype(np.float32)
    for column in others:
        levels, codes = np.unique(complete(column, None)[0], return_inverse=True)
        if isinstance(column, TextColumn) or len(levels) <= _MOST_CODES:
            members = (codes == np.arange(len(levels))[:, None]).astype(np.float32)
            mixed = ((members @ sides > 0) & (members @ detected > 0)).any(axis=0)
            for index in np.flatnonzero(~mixed & detected.any(axis=0))[:1]:
                if 2 * len(levels) <= len(codes):  # or any column of different values would pass
                    yield column.name, analytes[index].name


def _copies(analytes: list[NumberColumn], others: list[NumberColumn]) -> Iterator[tuple[str, str]]:
    """The column rises with the detects, and is constant among the cells at one limit."""
    values = np.array([column.lower for column in others]).reshape(-1, len(analytes[0].lower))
    for analyte in analytes:
        rows = np.flatnonzero(analyte.censored)
        alike = (analyte.upper[rows] == analyte.upper[rows[0]]) & (
            analyte.lower[rows] == analyte.lower[rows[0]]
        )
        glance = values[:, rows[alike][:_GLANCE]]
        for index in np.flatnonzero((glance == glance[:, :1]).all(axis=1)):
            both = ~analyte.unknown & ~others[index].unknown
            rising = values[index, both][np.argsort(analyte.lower[both], kind="stable")]
            steps = np.diff(rising)
            if (steps >= 0).all() and (steps > 0).sum() >= max(
                2, len(np.unique(analyte.lower[both])) // 2
            ):
                yield others[index].name, analyte.name
