"""Columns that read without fault, and may still not hold what they seem to."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from sublod.schemas.common import Notice
from sublod.tables.cells import Cells
from sublod.tables.grid import LIMITS
from sublod.tables.layouts.labels import meaning
from sublod.tables.table import Column, NumberColumn, TextColumn, name_list
from sublod.tables.tokens import Kind

_CODES_FOR_GAPS = (-999, -9999, -99999, -999999, -999.9, -999.99, -9999.9, -9999.99)
_QUALITY_CONTROL = (
    r"(?i)(^|[^a-z])(blank|blanc|blanco|spike|spiked|qc|dup|dupl|duplicate|lcs|crm|calibrator"
    r"|control.sample)([^a-z]|$)"
)
_FEWEST_TIES = 3


def refuse_codes_for_gaps(cells: Cells) -> None:
    lowest = np.fmin.reduce(cells.value)
    if (
        lowest in _CODES_FOR_GAPS
        and not ((cells.value > lowest) & (cells.value < lowest / 2)).any()
    ):
        cells.refuse(
            cells.of(Kind.NUMBER) & (cells.value == lowest),
            "looks_like_a_code",
            "{} looks like a code. List it under missing_codes, or list the column under roles.",
        )


def looks_substituted(column: NumberColumn) -> str | None:
    """For a column with no marks or limits: far more ties at its minimum than anywhere else."""
    if "depth" in column.name.casefold() or meaning(column.name) in ("sample", "occasion"):
        return None
    lowest = np.fmin.reduce(np.where(column.unknown, np.nan, column.lower))
    ties = int((column.lower == lowest).sum())
    if ties < max(_FEWEST_TIES, len(column.lower) / 50):
        return None
    values, counts = np.unique(column.detected, return_counts=True)
    are_counts = lowest in (0, 1) and not (values % 1).any() and values[1:2] == lowest + 1
    if len(values) < 4 or ties < 2 * counts[1:].max() or are_counts:
        return None
    return (
        f"{ties} values tie at its minimum, {lowest:.6g}, as if that stood in for nondetects. "
        "If it does, give the column its lod."
    )


def about_columns(columns: Sequence[Column], declared: set[str]) -> Iterator[Notice]:
    for column in columns:
        if isinstance(column, TextColumn) and column.role in ("identifier", "factor"):
            levels = pl.Series(column.levels, dtype=pl.String)
            found = levels.filter(levels.str.contains(_QUALITY_CONTROL))
            if 0 < len(found) < len(levels):
                message = (
                    f"{column.name}: {name_list(found.to_list())} may be quality control, and "
                    "were read as samples. To leave them out, list them under drop."
                )
                yield Notice(code="looks_like_qc", message=message, columns=[column.name])
        elif column.role == "covariate" and column.name not in declared and len(column.name) > 2:
            if meaning(column.name) not in LIMITS:
                continue
            message = (
                f"{column.name}: it was read as a measurement. If it holds limits, name it under "
                'analytes, as in "*": {"lod": {"column": ...}}.'
            )
            yield Notice(code="limits_unused", message=message, columns=[column.name])
